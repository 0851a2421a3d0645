package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// batchBytes is how much of a list is parsed at once. It is more than etcd lets one object have,
// so whatever has this many items is a list, though kubectl says so only after them.
const batchBytes = 2 << 20

var separator = regexp.MustCompile(`^---(\s|$)`)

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
	// begun says that it has a line that is not blank or a comment, and fromKubectl that the first such has the key apiVersion.
	begun, fromKubectl bool
	yaml               yamlList
	json               jsonList
	unparsed           int // how long the text was after the last look for JSON
}

func (d *Dump) readStream(file string, r io.Reader, maySkip bool) (documents int, err error) {
	s := &stream{dump: d, file: file, line: 1, startLine: 1, maySkip: maySkip}
	lines := bufio.NewReaderSize(yamldoc.Decode(r), 64<<10)
	for startsLine := true; ; {
		part, readErr := lines.ReadSlice('\n')
		isLong := errors.Is(readErr, bufio.ErrBufferFull)
		if readErr != nil && !isLong && !errors.Is(readErr, io.EOF) {
			return 0, fmt.Errorf("%s: %w", file, readErr)
		}
		if err := s.take(part, startsLine); err != nil {
			return 0, err
		}
		if startsLine = !isLong; readErr == nil {
			s.line++
		} else if !isLong {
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

// take takes a line, or a part of a long one.
func (s *stream) take(part []byte, startsLine bool) (err error) {
	if bytes.IndexByte(part, 0) >= 0 {
		return fmt.Errorf("%s: it is not UTF-8 text; unpack an archive and give its folder, or save the file as UTF-8", s.file)
	}
	if startsLine {
		// Joining files leaves their byte order marks at the start of a line.
		err = s.startLineWith(bytes.TrimPrefix(part, []byte("\uFEFF")))
	} else {
		s.text = append(s.text, part...)
	}
	// The more text is left over, the less often it is looked at, so that the time stays linear.
	if err == nil && !s.yaml.begun && len(s.text) > s.unparsed+max(s.dump.batchBytes, s.unparsed/2) {
		if err = s.addWholeJSON(); err == nil {
			s.text = s.json.addItems(s.dump, s.text)
		}
		s.unparsed = len(s.text)
	}
	return err
}

// startLineWith also splits what >> has joined with no "---": JSON values, and YAML that kubectl printed, which always starts with apiVersion.
func (s *stream) startLineWith(line []byte) (err error) {
	isAPIVersion := bytes.HasPrefix(line, []byte("apiVersion:"))
	switch {
	case len(line) == 0:
		return nil
	case line[0] == '-' && separator.Match(line):
		err = s.endDocument()
		s.text = append(s.text, line[len("---"):]...)
		return err
	case s.fromKubectl && (isAPIVersion || line[0] == '{'), line[0] == '{' && s.hasWholeJSON():
		err = s.endDocument()
	}
	if !s.begun && line[0] != '#' && len(bytes.TrimSpace(line)) > 0 {
		s.begun, s.fromKubectl = true, isAPIVersion
	}
	s.text = append(s.yaml.follow(s.dump, s.text, line), line...)
	return err
}

// hasWholeJSON reports whether the text is one JSON object that ends with a line of its own, as kubectl's and jq's do.
func (s *stream) hasWholeJSON() bool {
	return bytes.HasSuffix(bytes.TrimRight(s.text, "\r\n"), []byte("\n}")) && jsontext.Value(s.text).IsValid(lenient...)
}

// addWholeJSON takes the JSON values off the start of the text.
func (s *stream) addWholeJSON() error {
	rest := document{text: s.text, line: s.startLine}
	for first, after, found := rest.cutJSON(); found; first, after, found = rest.cutJSON() {
		if err := s.add(first, s.json.added); err != nil {
			return err
		}
		rest, s.json = after, jsonList{}
	}
	if len(rest.text) < len(s.text) {
		s.text, s.startLine = append(s.text[:0], rest.text...), rest.line
	}
	return nil
}

func (s *stream) endDocument() error {
	err := s.addWholeJSON()
	if err == nil {
		err = s.add(document{text: s.text, line: s.startLine}, s.json.added+s.yaml.added)
	}
	s.text, s.startLine, s.begun, s.fromKubectl = s.text[:0], s.line, false, false
	s.yaml, s.json, s.unparsed = yamlList{}, jsonList{}, 0
	return err
}

// add takes a document, of which some items have been added and blanked out already.
func (s *stream) add(document document, added int) error {
	data, line, err := document.toJSON()
	if err == nil && string(data) != "null" {
		s.documents++
		err = s.dump.addValid(data)
		line = document.lineOf(err)
	}
	if item, ok := errors.AsType[*itemError](err); ok {
		item.index += added
	}
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("%s:%d: %w", s.file, line, err); !s.maySkip || added > 0 || !errors.As(err, &otherDataError{}) {
		return err
	}
	s.otherData, s.others = cmp.Or(s.otherData, err), s.others+1
	return nil
}
