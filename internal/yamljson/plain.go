package yamljson

import (
	"bytes"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// atPlain reports whether a scalar with no quotes starts here.
func (c *converter) atPlain(inFlow bool) bool {
	switch b := c.peek(); b {
	case '-', '?', ':':
		return !isBlank(c.byteAt(c.at+1)) && (b == '-' || !inFlow)
	case ',', '[', ']', '{', '}', '#', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return false
	default:
		return !isBlank(b)
	}
}

var mayEndPlain = [256]bool{'\n': true, '\t': true, ':': true, '#': true, ',': true, '?': true, '[': true, ']': true, '{': true, '}': true}

// plainLine reads as much of a plain scalar as is on this line.
func (c *converter) plainLine(inFlow bool) []byte {
	text, start, i := c.text, c.at, c.at
	for ; i < len(text); i++ {
		b := text[i]
		if mayEndPlain[b] && (isBlank(b) || b == ':' && isBlank(c.byteAt(i+1)) || b == '#' && (i == start || text[i-1] == ' ') ||
			inFlow && b != ':' && b != '#') {
			break
		}
	}
	for c.at = i; i > start && text[i-1] == ' '; {
		i--
	}
	return text[start:i]
}

// plain reads a plain scalar, which goes on in the lines that are indented beyond parent.
func (c *converter) plain(parent int, inFlow bool) []byte {
	if !c.atPlain(inFlow) {
		c.giveUp()
	}
	value := c.plainLine(inFlow)
	for folded := false; c.peek() == '\n'; folded = true {
		from, breaks := c.place, 0
		for ; c.peek() == '\n'; breaks++ {
			c.nextLine()
			c.skipSpaces()
		}
		var more []byte
		if c.refuseMarker(); c.column() > parent {
			more = c.plainLine(inFlow)
		}
		if c.failed {
			break
		}
		if len(more) == 0 {
			c.place = from
			break
		}
		if !folded {
			value = append(c.scratch[:0], value...)
		}
		value = append(fold(value, breaks), more...)
		c.scratch = value
	}
	return value
}

// fold appends what some line breaks within a scalar stand for.
func fold(value []byte, breaks int) []byte {
	if breaks == 1 {
		return append(value, ' ')
	}
	return appendBreaks(value, breaks-1)
}

func appendBreaks(value []byte, n int) []byte {
	for range n {
		value = append(value, '\n')
	}
	return value
}

func (c *converter) writePlain(value []byte) {
	switch constant := constantOf(value); {
	case constant != "":
		c.out = append(c.out, constant...)
	case isSmallInteger(value):
		c.out = append(c.out, value...)
	case !mayBeNumber(value):
		c.writeString(value)
	default:
		data, err := yaml.YAMLToJSONStrict(value)
		if c.out = append(c.out, data...); err != nil {
			c.giveUp()
		}
	}
}

func isSurelyString(plain []byte) bool { return constantOf(plain) == "" && !mayBeNumber(plain) }

// constantOf returns what YAML 1.1 makes of a word, or "".
func constantOf(plain []byte) string {
	switch string(plain) {
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return "true"
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "false"
	case "", "~", "null", "Null", "NULL":
		return "null"
	}
	return ""
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func isSmallInteger(plain []byte) bool {
	for _, b := range plain {
		if !isDigit(b) {
			return false
		}
	}
	return len(plain) == 1 || len(plain) <= 18 && plain[0] != '0'
}

// number matches every spelling of one, once its underscores are gone, and a few other words.
var number = regexp.MustCompile(`^[-+]?(0[xXoObB][-+]?[[:xdigit:]]+|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\.(?i:inf|nan))$`)

func mayBeNumber(plain []byte) bool {
	if !isDigit(plain[0]) && (len(plain) == 1 || strings.IndexByte("+-.", plain[0]) < 0) {
		return false
	}
	if bytes.IndexByte(plain, '_') >= 0 {
		plain = bytes.ReplaceAll(plain, []byte("_"), nil)
	}
	return number.Match(plain)
}
