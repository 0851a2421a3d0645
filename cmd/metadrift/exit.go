package main

import (
	"fmt"
)

// exitCode ends the program without a message: the command has printed its result.
type exitCode int

const (
	exitFound  exitCode = 1 // drift, an invalid policy, a key that needs attention
	exitFailed exitCode = 2 // something could not be done or read
)

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }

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
