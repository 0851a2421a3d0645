package yamljson

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// anchorName returns the name at the start of a text.
func anchorName(text []byte) []byte {
	for i, b := range text {
		if isLetter := b|0x20 >= 'a' && b|0x20 <= 'z'; !isLetter && !isDigit(b) && b != '_' && b != '-' {
			return text[:i]
		}
	}
	return text
}

// openAnchor reads an anchor, and goes to the token after it.
func (c *converter) openAnchor() string {
	name := string(anchorName(c.text[c.at+1:]))
	c.at += 1 + len(name)
	if name == "" || !isBlank(c.peek()) {
		c.giveUp()
	}
	delete(c.anchors, name)
	if c.skip(); c.peek() == '*' {
		c.giveUp()
	}
	return name
}

// closeAnchor gives a name, unless it is "", to what has been written since start. A node within that keeps the name if it took it too.
func (c *converter) closeAnchor(name string, start int) {
	if name == "" {
		return
	}
	if _, taken := c.anchors[name]; !taken {
		c.anchors[name] = span{start, len(c.out)}
	}
}

// forgetAnchors leaves to the library any alias of an anchor that may be in this text.
func (c *converter) forgetAnchors(text []byte) {
	for _, after := range bytes.Split(text, []byte("&"))[1:] {
		c.anchors[string(anchorName(after))] = span{}
	}
}

func (c *converter) alias() {
	name := anchorName(c.text[c.at+1:])
	c.at += 1 + len(name)
	node := c.anchors[string(name)]
	if next := c.peek(); node == (span{}) || !isBlank(next) && next != ',' && next != ']' && next != '}' ||
		len(c.out)+node.end-node.start > maxGrowth*len(c.text) {
		c.giveUp()
		return
	}
	c.out = append(c.out, c.out[node.start:node.end]...)
}

// merge makes members of the mapping that has been written since start.
func (c *converter) merge(start int) {
	mapping := gjson.ParseBytes(c.out[start:])
	c.out = c.out[:start]
	if c.failed || !mapping.IsObject() {
		c.giveUp()
		return
	}
	for name, value := range mapping.ForEach {
		start := len(c.out)
		c.writeString([]byte(name.Str))
		c.keys = append(c.keys, span{start, len(c.out)})
		c.out = append(append(append(c.out, ':'), value.Raw...), ',')
	}
}
