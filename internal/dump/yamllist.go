package dump

import (
	"bytes"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/yamljson"
)

var (
	itemsKey  = regexp.MustCompile(`^items:\s*$`)
	itemStart = regexp.MustCompile(`^[ \t]*- `)
	// anchor matches the last character before an ampersand, any one space between them, and the first after.
	anchor = regexp.MustCompile(`^([:,\[{-] |[\[{,])&[\w-]`)
)

// yamlList is the items of a document in block style. It goes by lines.
type yamlList struct {
	begun  bool
	prefix []byte // of each item's first line
	// start is where in the text the items that are still to be added begin.
	start int
	added int
	// whole says that the rest cannot be parsed in parts.
	whole bool
}

// follow comes before a line is added to the text. It returns the text with only line breaks in place of the items that it has added.
func (l *yamlList) follow(d *Dump, text, line []byte) []byte {
	switch {
	case l.whole:
	case !l.begun:
		l.begun = line[0] == 'i' && itemsKey.Match(line)
	case l.prefix == nil:
		l.prefix, l.start = bytes.Clone(itemStart.Find(line)), len(text)
		l.whole = l.prefix == nil
	case len(text)-l.start > d.batchBytes && bytes.HasPrefix(line, l.prefix):
		if l.whole = !l.addBatch(d, text[l.start:]); !l.whole {
			text = blankOut(text, l.start, len(text))
			l.start = len(text)
		}
	}
	return text
}

// addBatch reports false if the items do not stand alone: reading the document whole will then do better, or give the
// error with its line. Adding an object twice changes nothing.
func (l *yamlList) addBatch(d *Dump, batch []byte) bool {
	if mayHaveAnchor(batch) { // A later item may refer to it.
		return false
	}
	// Without their key, the parser would stop at a line that is indented too little, and report nothing.
	data, err := yamljson.Convert(append([]byte("items:\n"), batch...))
	if err != nil {
		return false
	}
	list, ok := compact(data)
	fields := members(list)
	items := fields["items"]
	if !ok || len(fields) > 1 || !items.IsArray() || d.addItems(items, schema.GroupVersionKind{}) != nil {
		return false
	}
	l.added += int(items.Get("#").Int())
	return true
}

// mayHaveAnchor looks only at the ampersands, since a search of the whole text would take longer than its parse.
func mayHaveAnchor(text []byte) bool {
	for {
		before, after, found := bytes.Cut(text, []byte("&"))
		if !found || len(after) == 0 {
			return false
		}
		if token := bytes.TrimRight(before, jsonSpace); len(token) > 0 {
			space := " "[:min(len(before)-len(token), 1)]
			if anchor.MatchString(string(token[len(token)-1:]) + space + "&" + string(after[:1])) {
				return true
			}
		}
		text = after
	}
}
