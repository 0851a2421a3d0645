package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// batchBytes is how much of a list is parsed at once. Parsing takes some 25 times the text's size. It is more than
// etcd lets one object have, so whatever has this many items is a list, though kubectl says so only after them.
const batchBytes = 2 << 20

var (
	separator = regexp.MustCompile(`^---(\s|$)`)
	itemsKey  = regexp.MustCompile(`^(items:|[ \t]+"items": \[)\s*$`)
	itemStart = regexp.MustCompile(`^[ \t]*(- |\{)`)
	anchor    = regexp.MustCompile(`[:,\[{-]\s+&[\w-]|[\[{,]&[\w-]`)
)

// stream reads a file into a dump line by line. It holds one document at a time, and of a long list only the last few items.
type stream struct {
	dump      *Dump
	file      string
	documents int // that were not empty
	// otherData is the error of the first document that is no object, and others counts them. With maySkip, a file of only those is skipped.
	otherData error
	others    int
	maySkip   bool
	line      int // the one that is being read

	text      []byte // of the document so far
	startLine int
	firstKey  []byte // its first line that is not blank or a comment
	list      openList
}

// openList is the items of the document that is being read.
type openList struct {
	begun  bool
	prefix []byte // of each item's first line
	// start is where in the text the items that are still to be added begin.
	start int
	added int
	// whole says that the rest cannot be parsed in parts.
	whole bool
}

func (d *Dump) readStream(file string, r io.Reader, maySkip bool) (documents int, err error) {
	s := &stream{dump: d, file: file, startLine: 1, maySkip: maySkip}
	lines := bufio.NewReaderSize(yamldoc.Decode(r), 64<<10)
	for s.line = 1; ; s.line++ {
		line, readErr := lines.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return 0, fmt.Errorf("%s: %w", file, readErr)
		}
		// Joining files leaves their byte order marks at the start of a line.
		if err := s.take(bytes.TrimPrefix(line, []byte("\uFEFF"))); err != nil {
			return 0, err
		}
		if readErr != nil {
			return s.end()
		}
	}
}

func (s *stream) end() (documents int, err error) {
	err = s.endDocument()
	if err == nil && s.others > 0 && s.others == s.documents {
		s.dump.skipped = append(s.dump.skipped, skippedFile{s.file, s.otherData})
		return 0, nil
	}
	return s.documents, cmp.Or(s.otherData, err)
}

// take also splits what >> has joined with no "---": JSON values, and YAML that kubectl printed, which always starts with apiVersion.
func (s *stream) take(line []byte) (err error) {
	apiVersion := []byte("apiVersion:")
	switch {
	case len(line) == 0:
		return nil
	case bytes.IndexByte(line, 0) >= 0:
		return fmt.Errorf("%s: it is not UTF-8 text; unpack an archive and give its folder, or save the file as UTF-8", s.file)
	case line[0] == '-' && separator.Match(line):
		err = s.endDocument()
		s.text = append(s.text, line[len("---"):]...)
		return err
	case bytes.HasPrefix(s.firstKey, apiVersion) && (bytes.HasPrefix(line, apiVersion) || line[0] == '{'),
		line[0] == '{' && s.hasWholeJSON():
		err = s.endDocument()
	}
	if s.firstKey == nil && line[0] != '#' && len(bytes.TrimSpace(line)) > 0 {
		s.firstKey = line
	}
	s.followList(line)
	s.text = append(s.text, line...)
	return err
}

// hasWholeJSON reports whether the text is one JSON object that ends with a line of its own, as kubectl's and jq's do.
func (s *stream) hasWholeJSON() bool {
	return bytes.HasSuffix(bytes.TrimRight(s.text, "\r\n"), []byte("\n}")) && json.Valid(s.text)
}

// followList comes before a line is added to the text.
func (s *stream) followList(line []byte) {
	switch l := &s.list; {
	case l.whole:
	case !l.begun:
		l.begun = bytes.Contains(line, []byte("items")) && itemsKey.Match(line)
	case l.prefix == nil:
		l.prefix, l.start = itemStart.Find(line), len(s.text)
		l.whole = l.prefix == nil
	case len(s.text)-l.start > batchBytes && bytes.HasPrefix(line, l.prefix):
		l.whole = !s.addBatch()
	}
}

// addBatch adds the items that the text has, and leaves blank lines in their place. If they do not stand alone it reports false:
// reading the document whole will then do better, or give the error with its line. Adding an object twice changes nothing.
func (s *stream) addBatch() bool {
	text := s.text[s.list.start:]
	batch := document{text: text}
	if bytes.HasSuffix(s.list.prefix, []byte("{")) {
		batch = document{text: slices.Concat([]byte("["), bytes.TrimRight(text, ", \t\r\n"), []byte("]")), isJSON: true}
	} else if bytes.IndexByte(text, '&') >= 0 && anchor.Match(text) {
		return false // A later item may refer to it.
	}
	var items []json.RawMessage
	if data, _, err := batch.toJSON(); err != nil || json.Unmarshal(data, &items) != nil {
		return false
	}
	for _, item := range items {
		if s.dump.Add(item) != nil {
			return false
		}
	}
	s.text = append(s.text[:s.list.start], bytes.Repeat([]byte("\n"), bytes.Count(text, []byte("\n")))...)
	s.list.start, s.list.added = len(s.text), s.list.added+len(items)
	return true
}

func (s *stream) endDocument() error {
	for _, document := range splitJSON(document{text: s.text, line: s.startLine}) {
		data, line, err := document.toJSON()
		if err == nil && string(data) != "null" {
			s.documents++
			err = s.dump.Add(data)
			line = document.lineOf(err)
		}
		if item, ok := errors.AsType[*itemError](err); ok {
			item.index += s.list.added
		}
		if err == nil {
			continue
		}
		if err = fmt.Errorf("%s:%d: %w", s.file, line, err); !s.maySkip || s.list.added > 0 || !errors.As(err, &otherDataError{}) {
			return err
		}
		s.otherData, s.others = cmp.Or(s.otherData, err), s.others+1
	}
	s.text, s.startLine, s.firstKey, s.list = s.text[:0], s.line, nil, openList{}
	return nil
}
