package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/cluster"
)

// asPlugin adapts to the names that kubectl looks for on PATH: one to run a plugin, and one to complete it.
func asPlugin(root *cobra.Command) {
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case "kubectl-metadrift":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl metadrift"}
	case "kubectl_complete-metadrift":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
}

// completeList completes the last entry of a comma-separated list.
func completeList(typed string, words []string) (matches []string, _ cobra.ShellCompDirective) {
	head := typed[:strings.LastIndex(typed, ",")+1]
	for _, word := range words {
		if strings.HasPrefix(head+word, typed) {
			matches = append(matches, head+word)
		}
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}

func (c *clusterFlags) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	contexts, _ := c.Contexts() // A completion has nowhere to report an error.
	return completeList(typed, contexts)
}

func (c *clusterFlags) completeKinds(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
	defer cancel()
	_, catalog, err := c.Connect(ctx)
	if err != nil {
		catalog = cluster.BuiltinCatalog()
	}
	var names []string
	for _, kind := range catalog.Kinds() {
		names = append(names, kind.Resource.GroupResource().String())
	}
	slices.Sort(names)
	return completeList(typed, names)
}
