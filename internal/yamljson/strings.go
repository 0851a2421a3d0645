package yamljson

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

func (c *converter) writeString(value []byte) {
	var err error
	if c.out, err = jsontext.AppendQuote(c.out, value); err != nil {
		c.giveUp()
	}
}

// quoted reads a scalar in single or double quotes.
func (c *converter) quoted() []byte {
	quote, value := c.peek(), c.scratch[:0]
	for c.at++; ; {
		text, end := c.text, c.at
		for end < len(text) && text[end] != quote && text[end] != '\n' && (text[end] != '\\' || quote == '\'') {
			end++
		}
		run := text[c.at:end]
		c.at = end
		switch b := c.peek(); {
		case c.atEnd():
			c.giveUp()
			return nil
		case b == '\n':
			value = fold(append(value, bytes.TrimRight(run, " \t")...), c.skipBreaks())
		case b == '\\':
			value = c.escape(append(value, run...))
		case b == '\'' && c.byteAt(c.at+1) == '\'':
			value = append(append(value, run...), '\'')
			c.at += 2
		default:
			c.at++
			value = append(value, run...)
			c.scratch = value
			return value
		}
	}
}

// skipBreaks passes the line breaks and the indentation within quotes, and counts the breaks.
func (c *converter) skipBreaks() (breaks int) {
	for ; c.peek() == '\n'; breaks++ {
		c.nextLine()
		for c.refuseMarker(); c.peek() == ' ' || c.peek() == '\t'; {
			c.at++
		}
	}
	return breaks
}

var (
	escapes = map[byte]rune{
		'0': 0, 'a': '\a', 'b': '\b', 't': '\t', 'n': '\n', 'v': '\v', 'f': '\f', 'r': '\r', 'e': 0x1b,
		' ': ' ', '"': '"', '\\': '\\', 'N': 0x85, '_': 0xa0, 'L': 0x2028, 'P': 0x2029,
	}
	escapeDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}
)

// escape reads a backslash and what follows, and appends what they stand for.
func (c *converter) escape(value []byte) []byte {
	c.at++
	if c.peek() == '\n' {
		return appendBreaks(value, c.skipBreaks()-1)
	}
	if r, ok := escapes[c.peek()]; ok {
		c.at++
		return utf8.AppendRune(value, r)
	}
	if end := c.at + 1 + escapeDigits[c.peek()]; end <= len(c.text) {
		if code, err := strconv.ParseUint(string(c.text[c.at+1:end]), 16, 31); err == nil && utf8.ValidRune(rune(code)) {
			c.at = end
			return utf8.AppendRune(value, rune(code))
		}
	}
	c.giveUp()
	return value
}

// blockScalar reads a scalar that starts with | or >, and stops at the start of the line after it.
func (c *converter) blockScalar(parent int) []byte {
	folds := c.peek() == '>'
	indent, chomping := c.blockHeader(parent)
	breaks, deepest := c.skipIndentation(indent)
	if indent == 0 {
		indent = max(deepest, parent+1, 1)
	}
	value := c.scratch[:0]
	ended, mayFold := false, false // the line before
	for c.column() == indent && !c.atEnd() {
		line := c.text[c.at:c.endOfLine()]
		switch isText := !isBlank(c.peek()); {
		case mayFold && isText:
			value = fold(value, breaks+1)
		case ended:
			value = appendBreaks(value, breaks+1)
		default:
			value = appendBreaks(value, breaks)
		}
		mayFold = folds && !isBlank(c.peek())
		value = append(value, line...)
		c.at += len(line)
		if ended = !c.atEnd(); ended {
			c.nextLine()
		}
		breaks, _ = c.skipIndentation(indent)
	}
	if ended && chomping != '-' {
		value = append(value, '\n')
	}
	if chomping == '+' {
		value = appendBreaks(value, breaks)
	}
	if !c.atEnd() {
		c.at = c.lineStart
	}
	c.scratch = value
	return value
}

// blockHeader reads the first line of a block scalar. What that does not say is 0.
func (c *converter) blockHeader(parent int) (indent int, chomping byte) {
	for c.at++; !isBlank(c.peek()); c.at++ {
		switch b := c.peek(); {
		case chomping == 0 && (b == '-' || b == '+'):
			chomping = b
		case indent == 0 && b >= '1' && b <= '9':
			indent = max(parent, 0) + int(b-'0')
		default:
			c.giveUp()
			return 0, 0
		}
	}
	if c.skipSpaces(); c.peek() == '#' {
		c.at = c.endOfLine()
	}
	if c.peek() != '\n' {
		c.giveUp()
		return 0, 0
	}
	c.nextLine()
	return indent, chomping
}

// skipIndentation passes empty lines and then spaces, up to the column indent unless that is 0.
func (c *converter) skipIndentation(indent int) (breaks, deepest int) {
	for ; !c.atEnd(); breaks++ {
		if c.skipSpaces(); indent > 0 && c.column() >= indent {
			c.at = c.lineStart + indent
		} else if c.peek() == '\t' {
			c.giveUp()
		}
		deepest = max(deepest, c.column())
		if c.peek() != '\n' {
			break
		}
		c.nextLine()
	}
	return breaks, deepest
}
