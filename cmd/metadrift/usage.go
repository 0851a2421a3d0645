package main

import (
	"cmp"
	"fmt"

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

func sectionOf(f *pflag.Flag) string {
	return cmp.Or(cmp.Or(f.Annotations[sectionAnnotation]...), ownSection)
}

// addSection adds flags that --help lists under their own heading.
func addSection(cmd *cobra.Command, heading string, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{sectionAnnotation: {heading}} })
	cmd.Flags().AddFlagSet(flags)
}

func usage(cmd *cobra.Command) error {
	w := cmd.OutOrStdout()
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "Usage:\n  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(w, "Usage:\n  %s\n", cmd.UseLine())
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(w, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	for _, heading := range []string{ownSection, gitSection, clusterSection} {
		section := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if sectionOf(f) == heading {
				section.AddFlag(f)
			}
		})
		if section.HasAvailableFlags() {
			fmt.Fprintf(w, "\n%s:\n%s", heading, section.FlagUsagesWrapped(120))
		}
	}
	return nil
}
