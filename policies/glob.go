package policies

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

const globCharacters = `*?[\`

// glob is a path.Match pattern in which "/" is a character like any other.
type glob string

type globs []glob

func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// MatchGlob reports whether name matches a pattern as policies write them. A malformed pattern is an error.
func MatchGlob(pattern, name string) (bool, error) {
	return path.Match(hideSlashes(pattern), hideSlashes(name))
}

func (g glob) literal() bool { return !strings.ContainsAny(string(g), globCharacters) }

// prefix is the text that every match starts with.
func (g glob) prefix() string {
	if i := strings.IndexAny(string(g), globCharacters); i >= 0 {
		return string(g[:i])
	}
	return string(g)
}

func (gs globs) match(name string) bool {
	return slices.ContainsFunc(gs, func(g glob) bool {
		ok, err := MatchGlob(string(g), name)
		return ok && err == nil
	})
}

func (c *checker) globs(l list, where string) globs {
	var out globs
	for _, t := range l {
		_, err := MatchGlob(t.Value, "")
		switch {
		case err != nil:
			c.errorf(t.Line, `%s: %s is not a valid glob; use * for any text, ? for one character and [a-z] for a range`, where, quote(t.Value))
		case t.Value == "":
			c.errorf(t.Line, "%s: an empty entry matches nothing; delete it", where)
		case strings.HasPrefix(t.Value, "!") || strings.Contains(t.Value, "[!"):
			c.errorf(t.Line, "%s: %s: globs have no '!'; use target.exclude, or [^a-z] for a range", where, quote(t.Value))
		case strings.ContainsAny(t.Value, ",{"):
			c.errorf(t.Line, `%s: %s looks like several entries; write a list, such as [a, b], or use ? to match that character`, where, quote(t.Value))
		case strings.ContainsFunc(t.Value, func(r rune) bool { return r > unicode.MaxASCII }) || strings.TrimSpace(t.Value) != t.Value:
			c.errorf(t.Line, `%s: %+q holds a space or a character outside ASCII; retype it with plain quotes, or use ? to match that character`, where, t.Value)
		}
		out = append(out, glob(t.Value))
	}
	return out
}
