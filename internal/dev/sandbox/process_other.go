//go:build !linux

package sandbox

import "os/exec"

// Elsewhere the child only shares our process group, so that Ctrl-C reaches it.
func dieWithParent(*exec.Cmd) {}
