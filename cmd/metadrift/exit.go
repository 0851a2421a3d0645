package main

import (
	"errors"
	"fmt"

	"github.com/metadrift/metadrift/internal/revision"
)

// exitCode ends the program without a message: the command has printed its result.
type exitCode int

const (
	exitFound  exitCode = 1 // drift, an invalid policy, a key that needs attention
	exitFailed exitCode = 2 // something could not be done or read
)

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }

// errorLines splits an error into the separate faults that it stands for.
func errorLines(err error) []string {
	var lines []string
	var invalid *revision.InvalidError
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			lines = append(lines, errorLines(err)...)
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

// verdict is the exit code: an incomplete answer beats a finding.
func verdict(incomplete, found bool) error {
	switch {
	case incomplete:
		return exitFailed
	case found:
		return exitFound
	}
	return nil
}
