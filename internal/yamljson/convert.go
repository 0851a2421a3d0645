// Package yamljson turns YAML into JSON as sigs.k8s.io/yaml does, but with no tree in between, so in a small part of the
// time and memory.
//
// It knows the YAML that programs print: block and flow style, every kind of scalar, and anchors. Whatever else it meets, such
// as a tag, a key that is not a string, or any fault, it leaves to that library: one entry of a long list if it can, and
// otherwise the document. So every error is the library's. Only the order of keys and the spelling of escapes differ.
package yamljson

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

const (
	// maxDepth is well below the library's, and maxKeyBytes below how far it looks for a key's colon.
	maxDepth    = 500
	maxKeyBytes = 1000
	// maxGrowth is how many times the text's size its aliases may expand to. Beyond that the library judges whether they are a bomb.
	maxGrowth = 8
)

// Convert is YAMLToJSONStrict. Its error may quote the text.
func Convert(text []byte) ([]byte, error) {
	if data, ok := convert(text); ok {
		return data, nil
	}
	return yaml.YAMLToJSONStrict(text)
}

func convert(text []byte) (data []byte, ok bool) {
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	if !isOrdinary(text) {
		return nil, false
	}
	c := &converter{text: text, out: make([]byte, 0, len(text)), anchors: map[string]span{}}
	c.blockNode(-1, false)
	return c.out, !c.failed && c.atEnd()
}

// isOrdinary reports whether YAML allows every character, and takes none but \n for a line break.
func isOrdinary(text []byte) bool {
	for i := 0; i < len(text); i++ {
		if b := text[i]; b >= ' ' && b <= '~' || b == '\n' || b == '\t' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if size == 1 || r < 0xa0 || slices.Contains([]rune{0x2028, 0x2029, 0xfeff, 0xfffe, 0xffff}, r) {
			return false
		}
		i += size - 1
	}
	return true
}

// converter is one pass over a document. A method that writes a node starts at its first character.
type converter struct {
	text []byte
	place
	failed bool
	depth  int

	out     []byte
	keys    []span // of the mappings that are open
	anchors map[string]span
	scratch []byte // for the value of a scalar that is not as typed
}

// place is a position in the text.
type place struct {
	at         int
	lineStart  int
	firstToken int // of the latest line that has one
}

// span is a part of the output.
type span struct{ start, end int }

// giveUp goes to the end of the text, where every loop stops.
func (c *converter) giveUp() { c.failed, c.at = true, len(c.text) }

func (c *converter) atEnd() bool      { return c.at >= len(c.text) }
func (c *converter) column() int      { return c.at - c.lineStart }
func (c *converter) startsLine() bool { return c.at == c.firstToken }
func (c *converter) peek() byte       { return c.byteAt(c.at) }
func (c *converter) write(b byte)     { c.out = append(c.out, b) }

// byteAt returns 0 beyond the end.
func (c *converter) byteAt(i int) byte {
	if i < len(c.text) {
		return c.text[i]
	}
	return 0
}

func isBlank(b byte) bool { return b <= ' ' }

// atIndicator reports whether the next character is this one, and stands alone.
func (c *converter) atIndicator(b byte) bool { return c.peek() == b && isBlank(c.byteAt(c.at+1)) }

func (c *converter) endOfLine() int {
	if n := bytes.IndexByte(c.text[c.at:], '\n'); n >= 0 {
		return c.at + n
	}
	return len(c.text)
}

func (c *converter) skipSpaces() {
	text, i := c.text, c.at
	for i < len(text) && text[i] == ' ' {
		i++
	}
	c.at = i
}

// nextLine passes a line break.
func (c *converter) nextLine() {
	c.at++
	c.lineStart = c.at
}

// skip goes to the next token.
func (c *converter) skip() {
	for first := c.at == c.lineStart; ; {
		c.skipSpaces()
		switch c.peek() {
		case '\n':
			c.nextLine()
			first = true
		case '#':
			c.at = c.endOfLine()
		default:
			if first {
				c.firstToken = c.at
			}
			c.refuseMarker()
			return
		}
	}
}

// refuseMarker gives up at what may start or end a document.
func (c *converter) refuseMarker() {
	if c.column() == 0 && (bytes.HasPrefix(c.text[c.at:], []byte("---")) || bytes.HasPrefix(c.text[c.at:], []byte("..."))) {
		c.giveUp()
	}
}

// open starts a mapping or a sequence.
func (c *converter) open(bracket byte) {
	c.write(bracket)
	if c.depth++; c.depth > maxDepth {
		c.giveUp()
	}
}

// close takes the place of the comma that follows each entry.
func (c *converter) close(bracket byte) {
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), bracket)
	c.depth--
}

// closeMapping gives up if a key is repeated. Its own are those from firstKey on.
func (c *converter) closeMapping(firstKey int) {
	c.close('}')
	keys := c.keys[firstKey:]
	compare := func(a, b span) int { return bytes.Compare(c.out[a.start:a.end], c.out[b.start:b.end]) }
	slices.SortFunc(keys, compare)
	for i := 1; i < len(keys); i++ {
		if compare(keys[i-1], keys[i]) == 0 {
			c.giveUp()
		}
	}
	c.keys = c.keys[:firstKey]
}
