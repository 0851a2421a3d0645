package yamljson

import (
	"bytes"

	"sigs.k8s.io/yaml"
)

// blockNode writes what follows a dash or a key's colon in the column parent, and goes to the token after it.
func (c *converter) blockNode(parent int, afterKey bool) {
	c.skip()
	// On the line of a key or an anchor, no block mapping or sequence may begin.
	mayNest, anchor, start := !afterKey, "", len(c.out)
	if c.peek() == '&' && (!c.startsLine() || c.column() > parent) {
		anchor, mayNest = c.openAnchor(), false
	}
	mayNest = mayNest || c.startsLine()
	isEntry := c.atIndicator('-')
	switch {
	case c.atEnd(), c.startsLine() && (c.column() < parent || c.column() == parent && (!afterKey || !isEntry)):
		c.out = append(c.out, "null"...)
	case mayNest && isEntry:
		c.blockSequence()
	case mayNest && c.atKey():
		c.blockMapping()
	case c.peek() == '|', c.peek() == '>':
		c.writeString(c.blockScalar(parent))
		c.skip()
	default:
		c.inlineNode(parent, false)
		if c.skip(); !c.startsLine() && !c.atEnd() {
			c.giveUp()
		}
	}
	c.closeAnchor(anchor, start)
}

// goesOn reports whether the block mapping or sequence in a column may have another entry.
func (c *converter) goesOn(column int) bool {
	if !c.atEnd() && c.column() > column {
		c.giveUp()
	}
	return !c.atEnd() && c.column() == column
}

func (c *converter) blockMapping() {
	column, firstKey := c.column(), len(c.keys)
	for c.open('{'); c.goesOn(column); {
		c.member(false, func() { c.blockNode(column, true) })
	}
	c.closeMapping(firstKey)
}

func (c *converter) blockSequence() {
	column := c.column()
	for c.open('['); c.goesOn(column) && c.atIndicator('-'); c.write(',') {
		from, written := c.place, len(c.out)
		c.at++
		c.blockNode(column, false)
		if c.failed && c.depth <= 2 && from.at == from.firstToken {
			c.place, c.out, c.failed = from, c.out[:written], false
			c.leaveEntry()
		}
	}
	c.close(']')
}

// leaveEntry has the library convert the lines of one entry of a block sequence.
func (c *converter) leaveEntry() {
	column, start := c.column(), c.lineStart
	for first := true; !c.atEnd() && (first || c.column() > column); first = false {
		c.at = c.endOfLine()
		c.skip()
	}
	entry := c.text[start:]
	if !c.atEnd() {
		entry = c.text[start:c.lineStart]
	}
	c.forgetAnchors(entry)
	data, err := yaml.YAMLToJSONStrict(entry)
	if err != nil {
		c.giveUp()
		return
	}
	c.out = append(c.out, bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("[")), []byte("]"))...)
}

// inlineNode writes a node that may be within brackets, and stops just after it.
func (c *converter) inlineNode(parent int, inFlow bool) {
	switch c.peek() {
	case '{':
		firstKey := len(c.keys)
		c.flowEntries('{', '}', func() { c.member(true, c.flowNode) })
		c.closeMapping(firstKey)
	case '[':
		c.flowEntries('[', ']', func() {
			c.flowNode()
			c.write(',')
		})
		c.close(']')
	case '*':
		c.alias()
	case '"', '\'':
		c.writeString(c.quoted())
	default:
		c.writePlain(c.plain(parent, inFlow))
	}
}

func (c *converter) flowNode() {
	c.skip()
	anchor, start := "", len(c.out)
	if c.peek() == '&' {
		anchor = c.openAnchor()
	}
	c.inlineNode(-1, true)
	c.closeAnchor(anchor, start)
}

func (c *converter) flowEntries(opening, closing byte, entry func()) {
	c.at++
	c.open(opening)
	for c.skip(); c.peek() != closing && !c.atEnd(); c.skip() {
		entry()
		if c.skip(); c.peek() != ',' {
			break
		}
		c.at++
	}
	if c.peek() != closing {
		c.giveUp()
		return
	}
	c.at++
}

// atKey reports whether a scalar and a colon come next.
func (c *converter) atKey() bool {
	from, failed := c.place, c.failed
	_, _, ok := c.key(false)
	c.place, c.failed = from, failed
	return ok
}

// key reads a key and its colon.
func (c *converter) key(inFlow bool) (name []byte, isPlain, ok bool) {
	from := c.place
	if isPlain = c.peek() != '"' && c.peek() != '\''; !isPlain {
		name = c.quoted()
	} else if c.atPlain(inFlow) {
		name = c.plainLine(inFlow)
	}
	if c.at == from.at || c.peek() != ':' || !inFlow && !c.atIndicator(':') || c.lineStart != from.lineStart || c.at-from.at > maxKeyBytes {
		return nil, false, false
	}
	c.at++
	return name, isPlain, true
}

// member writes a key, its value and a comma.
func (c *converter) member(inFlow bool, value func()) {
	name, isPlain, ok := c.key(inFlow)
	start := len(c.out)
	switch {
	case !ok, isPlain && !isSurelyString(name):
		c.giveUp()
	case isPlain && string(name) == "<<":
		if c.skipSpaces(); c.peek() != '*' {
			c.giveUp()
		}
		value()
		c.merge(start)
	default:
		c.writeString(name)
		c.keys = append(c.keys, span{start, len(c.out)})
		c.write(':')
		value()
		c.write(',')
	}
}
