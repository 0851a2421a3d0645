package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// --help lists a flag under the heading that its annotation gives.
const (
	sectionAnnotation = "section"

	ownSection     = "Flags"
	gitSection     = "Git flags"
	clusterSection = "Cluster flags"
)

const commonSection = "Common flags"

// commonFlags are those that most runs of a command need. --help lists them first, whichever section they belong to.
var commonFlags = []string{
	"source", "path", "ref", "base", "image", "context", "contexts", "namespace", "output", "dry-run", "field-manager", "require", "keys", "check", "policy", "help",
}

func sectionOf(f *pflag.Flag) string {
	return cmp.Or(cmp.Or(f.Annotations[sectionAnnotation]...), ownSection)
}

// addSection adds flags that --help lists under their own heading.
func addSection(cmd *cobra.Command, heading string, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{sectionAnnotation: {heading}} })
	cmd.Flags().AddFlagSet(flags)
}

const otherGroup = "Other commands"

func init() { cobra.EnableCommandSorting = false } // A group lists its commands in the order in which they are needed.

// addGroup adds commands that --help lists under the name of their task.
func addGroup(root *cobra.Command, task string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: task, Title: task})
	for _, cmd := range commands {
		cmd.GroupID = task
	}
	root.AddCommand(commands...)
}

func usage(cmd *cobra.Command) error {
	w := cmd.OutOrStdout()
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "Usage:\n  %s COMMAND\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(w, "Usage:\n  %s\n", cmd.UseLine())
	}
	heading := ""
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			if group := cmp.Or(sub.GroupID, "Commands"); group != heading {
				heading = group
				fmt.Fprintf(w, "\n%s:\n", heading)
			}
			fmt.Fprintf(w, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	sections := map[string]*pflag.FlagSet{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		heading := sectionOf(f)
		if slices.Contains(commonFlags, f.Name) {
			heading = commonSection
		}
		if sections[heading] == nil {
			sections[heading] = pflag.NewFlagSet(heading, pflag.ContinueOnError)
		}
		sections[heading].AddFlag(f)
	})
	for _, heading := range []string{commonSection, ownSection, gitSection, clusterSection} {
		if section := sections[heading]; section != nil && section.HasAvailableFlags() {
			fmt.Fprintf(w, "\n%s:\n%s", heading, section.FlagUsagesWrapped(120))
		}
	}
	return nil
}
