package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// No error here quotes a dump, or passes on a parser's message: the text may be a Secret's.

const howToDump = "give the output of kubectl get -o yaml --show-managed-fields"

// ReadDump reads what kubectl get printed, from files and folders. The file "-" is stdin.
func ReadDump(paths []string, stdin io.Reader) (*Dump, error) {
	d := NewDump("the dump " + strings.Join(paths, ", "))
	d.fromFiles = true
	for _, path := range paths {
		documents, err := d.readPath(path, stdin)
		if err == nil && documents == 0 {
			err = fmt.Errorf("%s: it is empty; check that the command which made it succeeded", path)
		}
		if err != nil {
			return nil, fmt.Errorf("--objects %w", err)
		}
	}
	return d, nil
}

func (d *Dump) readPath(path string, stdin io.Reader) (documents int, err error) {
	if path == "-" {
		return d.readStream(path, stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return d.readFile(path)
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(path, name)
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		var n int
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", file, errors.Unwrap(err))
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case yamldoc.HasExtension(name):
			n, err = d.readFile(file)
		case entry.Type() == fs.ModeSymlink && isFolder(file):
			err = fmt.Errorf("%s: it is a link to a folder, which is not followed; give that folder in --objects too", file)
		default:
			d.passedOver = append(d.passedOver, file)
		}
		documents += n
		return err
	})
	return documents, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (d *Dump) readFile(file string) (documents int, err error) {
	f, err := os.Open(file)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, errors.Unwrap(err))
	}
	defer f.Close()
	return d.readStream(file, f)
}

func (d *Dump) readStream(file string, r io.Reader) (documents int, err error) {
	text, err := io.ReadAll(yamldoc.Decode(r))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return 0, fmt.Errorf("%s: it is not UTF-8 text; unpack an archive and give its folder, or save the file as UTF-8", file)
	}
	// Joining files leaves their byte order marks at the start of a line.
	if mark := []byte("\n\uFEFF"); bytes.Contains(text, mark) {
		text = bytes.ReplaceAll(text, mark, []byte("\n"))
	}
	for _, document := range splitDocuments(text) {
		data, line, err := document.toJSON()
		if err == nil && string(data) != "null" {
			documents++
			err = d.Add(data)
			line = document.lineOf(err)
		}
		if err != nil {
			return 0, fmt.Errorf("%s:%d: %w", file, line, err)
		}
	}
	return documents, nil
}

// document is one of a file's.
type document struct {
	text   []byte
	line   int // on which it starts
	isJSON bool
}

var separator = regexp.MustCompile(`^---(\s|$)`)

// splitDocuments also splits what >> has joined with no "---": JSON values, and YAML that kubectl printed,
// which always starts with apiVersion.
func splitDocuments(text []byte) []document {
	var documents []document
	start, startLine, offset, number := 0, 1, 0, 1
	var firstKey []byte
	cut := func() {
		documents = append(documents, splitJSON(document{text: text[start:offset], line: startLine})...)
		start, startLine, firstKey = offset, number, nil
	}
	apiVersion := []byte("apiVersion:")
	for line := range bytes.Lines(text) {
		switch {
		case line[0] == '-' && separator.Match(line):
			cut()
			start += len("---")
		case bytes.HasPrefix(firstKey, apiVersion) && (bytes.HasPrefix(line, apiVersion) || line[0] == '{'):
			cut()
			firstKey = line
		case firstKey == nil && line[0] != '#' && len(bytes.TrimSpace(line)) > 0:
			firstKey = line
		}
		offset += len(line)
		number++
	}
	cut()
	return documents
}

// splitJSON takes the JSON values off the start of a document. What is left is parsed as YAML.
func splitJSON(rest document) (documents []document) {
	for {
		trimmed := bytes.TrimLeft(rest.text, " \t\r\n")
		var value json.RawMessage
		if len(trimmed) == 0 || trimmed[0] != '{' && trimmed[0] != '[' || json.NewDecoder(bytes.NewReader(trimmed)).Decode(&value) != nil {
			return append(documents, rest)
		}
		line := rest.line + bytes.Count(rest.text[:len(rest.text)-len(trimmed)], []byte("\n"))
		documents = append(documents, document{trimmed[:len(value)], line, true})
		rest = document{text: trimmed[len(value):], line: line + bytes.Count(value, []byte("\n"))}
	}
}

var lineInMessage = regexp.MustCompile(`line (\d+):`)

// toJSON also returns the line of its error.
func (d document) toJSON() (data []byte, line int, err error) {
	if d.isJSON {
		return d.text, d.line, nil
	}
	data, err = sigsyaml.YAMLToJSONStrict(d.text)
	if err == nil {
		return data, d.line, nil
	}
	line = d.line
	if match := lineInMessage.FindStringSubmatch(err.Error()); match != nil {
		n, _ := strconv.Atoi(match[1]) // It is all digits.
		line += max(n, 1) - 1
	}
	if _, err := sigsyaml.YAMLToJSON(d.text); err == nil {
		return nil, line, errors.New("a key is repeated here, so one of the two would be lost; if two files were joined, --- is missing between them")
	}
	return nil, line, errors.New("this is not YAML or JSON, or is cut short; " + howToDump)
}

// lineOf returns the line of the item that an error of Add is about.
func (d document) lineOf(err error) int {
	var root yaml.Node
	if err == nil || yaml.Unmarshal(d.text, &root) != nil || len(root.Content) == 0 {
		return d.line
	}
	node := root.Content[0]
	for item := (*itemError)(nil); errors.As(err, &item); err = item.cause {
		items := cmp.Or(yamldoc.Get(node, "items"), node)
		if item.index < len(items.Content) {
			node = items.Content[item.index]
		}
	}
	return d.line + node.Line - 1
}
