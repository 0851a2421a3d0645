package policies

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
)

// Position is a place in a source file.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// String returns "file:line", or the file alone if Line is 0.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Problem is a fault, or a warning, with its place and its fix.
type Problem struct {
	Position
	Policy  string `json:"policy"` // empty if the fault is outside any policy
	Message string `json:"message"`
}

// String returns one line with the place, the policy and the message.
func (p Problem) String() string {
	if p.Policy == "" {
		return fmt.Sprintf("%s: %s", p.Position, p.Message)
	}
	return fmt.Sprintf("%s: policy %s: %s", p.Position, quote(p.Policy), p.Message)
}

// Problems is the error that Load returns.
type Problems []Problem

// Error gives one line a problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// quote makes users' text safe and short enough for one line of a message.
func quote(s string) string {
	start, ellipsis := hint.Start(s, 200)
	return strconv.Quote(start) + ellipsis
}
