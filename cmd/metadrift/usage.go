package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const sectionAnnotation = "section"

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
	for _, heading := range []string{"", "Git", "Cluster"} {
		section := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if in := f.Annotations[sectionAnnotation]; slices.Contains(in, heading) || len(in) == 0 && heading == "" {
				section.AddFlag(f)
			}
		})
		if heading == "" {
			heading = "Flags"
		} else {
			heading += " flags"
		}
		if section.HasAvailableFlags() {
			fmt.Fprintf(w, "\n%s:\n%s", heading, section.FlagUsagesWrapped(120))
		}
	}
	return nil
}
