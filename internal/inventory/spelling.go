package inventory

import (
	"strings"
	"unicode"

	"github.com/metadrift/metadrift/policies"
)

// sameWords are the usual other ways to write a whole key.
var sameWords = map[string]string{"env": "environment", "costcentre": "costcenter", "application": "app", "org": "organization", "organisation": "organization"}

// stemOf is what the spellings of a key have in common: team for Team, team-name, teamName and example.com/team.
// It does not guess at typos, since a suggestion removes the other spelling, and tier1 is not tier2.
func stemOf(k policies.Key) policies.Key {
	name := k.Name[strings.LastIndex(k.Name, "/")+1:]
	for _, suffix := range []string{"-name", "_name", ".name", "Name", "_NAME", "-NAME"} {
		if rest, ok := strings.CutSuffix(name, suffix); ok && rest != "" {
			name = rest
			break
		}
	}
	name = strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '.' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	if usual, ok := sameWords[name]; ok {
		name = usual
	}
	return policies.Key{Field: k.Field, Name: name}
}
