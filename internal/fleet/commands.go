package fleet

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
)

// withFlags adds the flags, given as name and value in turn, that have a value.
func withFlags(words []string, flags ...string) []string {
	words = slices.Clone(words)
	for flag := range slices.Chunk(flags, 2) {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

// Command returns one to paste, which goes to the member's cluster. It has no credential.
func (m *Member) Command(words ...string) string {
	given := m.Access.Overrides
	server := given.ClusterInfo.Server
	if u, err := url.Parse(server); err == nil && u.User != nil {
		u.User = nil
		server = u.String()
	}
	words = withFlags(words, "--context", given.CurrentContext, "--cluster", given.Context.Cluster, "--server", server,
		"--user", given.Context.AuthInfo, "--as", given.AuthInfo.Impersonate, "--kubeconfig", m.Access.Kubeconfig)
	for i, word := range words {
		words[i] = hint.ShellWord(word)
	}
	return "metadrift " + strings.Join(words, " ")
}

// CommandFor is Command for one install's daemon.
func (m *Member) CommandFor(manager, namespace string, words ...string) string {
	return m.Command(withFlags(words, "--field-manager", manager, "--state-namespace", namespace)...)
}

// CommandWithPolicies is Command with the member's source, variables, namespace and field manager.
func (m *Member) CommandWithPolicies(words ...string) string {
	if m.Loader != nil {
		if words[0] != "diff" && words[0] != "sync" {
			words = append(slices.Clip(words), "--source")
		}
		words = withFlags(append(slices.Clip(words), m.Loader.Location()), "--ref", m.Origin.Ref, "--path", m.Origin.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Scope.Vars)) {
		if value := m.Scope.Vars[name]; name != contextVar || value != m.Access.Context() {
			words = withFlags(words, "--var", name+"="+value)
		}
	}
	if !slices.Contains(words, "-n") {
		words = withFlags(words, "-n", m.Scope.Namespace)
	}
	return m.CommandFor(m.Origin.Flags.FieldManager, m.StateNamespace, words...)
}
