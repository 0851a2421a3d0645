// Package sideeffect reads the field paths that the guard lets a write change.
package sideeffect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Excuses are the fields that admission may change, with all below them.
type Excuses []*regexp.Regexp

var (
	fieldPath    = regexp.MustCompile(`^[A-Za-z][^\s\[\]*]*(\[(\d+|\*)\](\.[^\s\[\]*]+)?)*$`)
	metadataKey  = regexp.MustCompile(`^metadata\.(labels|annotations)\.`)
	pointerIndex = regexp.MustCompile(`\.(\d+|\*)(\.|$)`)
)

// Parse takes field paths, or JSON pointers.
func Parse(paths ...string) (Excuses, error) {
	var out Excuses
	for _, given := range paths {
		path := strings.TrimPrefix(given, ".")
		if pointer, ok := strings.CutPrefix(path, "/"); ok {
			path = pointerIndex.ReplaceAllString(strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(pointer), "[$1]$2")
		}
		if !fieldPath.MatchString(path) {
			return nil, fmt.Errorf("side effect %q is not a field path; write one such as spec.replicas or spec.containers[*].image", given)
		}
		end := `($|[.\[])`
		if metadataKey.MatchString(path) {
			end = "$" // A dot in a key does not start a field below it.
		}
		out = append(out, regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(path), `\[\*\]`, `\[\d+\]`)+end))
	}
	return out, nil
}

// Cover reports whether a changed field is excused.
func (e Excuses) Cover(path string) bool {
	return slices.ContainsFunc(e, func(excuse *regexp.Regexp) bool { return excuse.MatchString(path) })
}
