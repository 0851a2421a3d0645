// Package names matches the names of objects, keys and managers.
package names

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// CheckGlob returns an error if a pattern is malformed.
func CheckGlob(pattern string) error {
	if _, err := path.Match(hideSlashes(pattern), ""); err != nil {
		return fmt.Errorf("%.200q is not a valid glob; use * for any text, ? for one character and [a-z] for a range", pattern)
	}
	return nil
}

// CheckKeyGlob is CheckGlob for keys, which people type with their value, as kubectl shows them.
func CheckKeyGlob(pattern string) error {
	if strings.Contains(pattern, "=") {
		return fmt.Errorf("%.200q has a value; give only the key, or for a taint KEY:EFFECT", pattern)
	}
	return CheckGlob(pattern)
}

// Match reports whether name matches any of the globs: path.Match patterns in which "/" is a character like any other.
func Match[G ~string](name string, globs ...G) bool {
	return slices.ContainsFunc(globs, func(g G) bool {
		ok, err := path.Match(hideSlashes(string(g)), hideSlashes(name))
		return ok && err == nil
	})
}

// The labels that a kubelet or cloud controller sets itself, then those that the
// common node provisioners pass to the kubelet.
var registrationLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/*", "topology.kubernetes.io/*",
	"failure-domain.beta.kubernetes.io/*", "node.kubernetes.io/*", "*.node.kubernetes.io/*",
	"kubelet.kubernetes.io/*", "*.kubelet.kubernetes.io/*",
	"eks.amazonaws.com/*", "alpha.eksctl.io/*", "cloud.google.com/*", "kubernetes.azure.com/*",
	"agentpool", "karpenter.sh/*", "kops.k8s.io/*",
}

// SetAtRegistration reports whether a Node that registers anew is known to come with this label.
func SetAtRegistration(label string) bool { return Match(label, registrationLabels...) }
