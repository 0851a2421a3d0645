package sandbox

import (
	"context"
	"fmt"
	"slices"
)

// Script is a T for programs that are not tests.
type Script struct {
	ctx      context.Context
	cleanups []func()
}

type failure struct{ error }

// RunScript calls f, then its cleanups, and returns what it failed with. It stops early if ctx ends.
func RunScript(ctx context.Context, f func(*Script)) error {
	s := &Script{ctx: ctx}
	err := s.attempt(func() { f(s) })
	s.ctx = context.WithoutCancel(ctx)
	for _, cleanup := range slices.Backward(s.cleanups) {
		if failed := s.attempt(cleanup); err == nil {
			err = failed
		}
	}
	return err
}

func (s *Script) attempt(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			failed, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = failed.error
		}
	}()
	f()
	return nil
}

// Helper is called at every step, which makes it the place to notice Ctrl-C.
func (s *Script) Helper() {
	if s.ctx.Err() != nil {
		s.Fatalf("interrupted")
	}
}

// Fatalf ends the script.
func (s *Script) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Cleanup has f called when the script ends.
func (s *Script) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }
