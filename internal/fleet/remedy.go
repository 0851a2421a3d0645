package fleet

import (
	"strings"

	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/revision"
)

// InstallRemedy gives the command that brings the role of the install which runs with these options up to date.
func (o Options) InstallRemedy(cronJob bool) string {
	words := []string{"metadrift install", "SOURCE"} // A folder is only the install's copy of the policies.
	flags := [][2]string{{"-n", o.Scope.Namespace}, {"--field-manager", o.Origin.Flags.FieldManager}, {"--state-namespace", o.StateNamespace}}
	if loader, err := revision.NewLoader(o.Origin); err == nil && gitrepo.IsURL(o.Origin.Location) {
		words[1] = hint.ShellWord(loader.Location())
		flags = append([][2]string{{"--ref", o.Origin.Ref}, {"--path", o.Origin.Path}}, flags...)
	}
	for _, flag := range flags {
		if flag[1] != "" {
			words = append(words, flag[0], hint.ShellWord(flag[1]))
		}
	}
	if cronJob {
		words = append(words, "--cronjob")
	}
	return "mend an install by running it again, with its other flags: " + strings.Join(words, " ")
}
