package source

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

const (
	policyKind   = "MetadataPolicy"
	settingsKind = "MetadataSettings"
	// maxUnlistedEntries bounds the search, since a kustomization may be at the top of a large repository.
	maxUnlistedEntries = 2000
)

// unlistedSearch looks for policy files that lie with a build's kustomizations, and that none of them lists.
// What it reads is no part of the revision, so a file that cannot be read or parsed is passed over.
type unlistedSearch struct {
	tree    treeReader
	used    map[string]bool
	parser  yamldoc.Parser
	entries int
	found   []Problem
}

func (b *build) warnOfUnlisted() {
	search := unlistedSearch{tree: treeReader{tree: b.tree.tree}, used: map[string]bool{}}
	for _, name := range b.names {
		search.used[name] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(b.folders)) {
		search.walk(dir, true)
	}
	for _, p := range search.found {
		b.warn(p.File, p.Line, "no kustomization of this build lists this file, so the %s in it is not in force; "+
			"add it to resources or patches, or move it away", p.Message)
	}
}

// walk leaves out the folders below that have a kustomization of their own.
func (s *unlistedSearch) walk(dir string, top bool) {
	names, err := s.tree.List(dir)
	if err != nil || !top && slices.ContainsFunc(names, isKustomization) {
		return
	}
	var folders []string
	for _, name := range names {
		s.entries++
		file := path.Join(dir, name)
		if strings.HasPrefix(name, ".") || s.used[file] || s.entries > maxUnlistedEntries {
			continue
		}
		switch mode, err := s.tree.Type(file); {
		case err != nil:
		case mode == fs.ModeDir:
			folders = append(folders, file)
		case mode.IsRegular() && yamldoc.HasExtension(name):
			s.check(file)
		}
	}
	for _, folder := range folders {
		s.walk(folder, false)
	}
}

func (s *unlistedSearch) check(file string) {
	data, err := s.tree.ReadFile(file)
	if err == nil {
		data, err = yamldoc.Text(data)
	}
	if err != nil || !bytes.Contains(data, []byte(policyKind)) && !bytes.Contains(data, []byte(settingsKind)) {
		return
	}
	documents, _ := s.parser.Parse(data)
	for _, d := range yamldoc.Items(documents) {
		switch yamldoc.Scalar(d, "kind") {
		case policyKind:
			s.found = append(s.found, Problem{file, d.Line, fmt.Sprintf("policy %q", yamldoc.Scalar(d, "metadata", "name"))})
			return
		case settingsKind:
			s.found = append(s.found, Problem{file, d.Line, settingsKind})
			return
		}
	}
}
