package fleet

import (
	"errors"

	"github.com/metadrift/metadrift/internal/revision"
)

// Output takes a command's lines as each cluster gets to them, so its functions are called concurrently. The context is a Member's Name.
type Output struct {
	Say, Warn func(context, format string, args ...any)
}

// ErrorLines splits an error into the separate faults that it stands for.
func ErrorLines(err error) []string {
	var lines []string
	var invalid *revision.InvalidError
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			lines = append(lines, ErrorLines(err)...)
		}
	} else if errors.As(err, &invalid) {
		for _, p := range invalid.Problems {
			lines = append(lines, p.String())
		}
	} else {
		lines = []string{err.Error()}
	}
	return lines
}
