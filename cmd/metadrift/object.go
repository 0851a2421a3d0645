package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/cluster"
)

// splitObject takes KIND/NAME, or KIND NAME, as kubectl does.
func splitObject(args []string) (kind, name string) {
	kind, name, _ = strings.Cut(strings.Join(args, "/"), "/")
	return kind, name
}

func objectArguments(least int) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(least, 2), func(_ *cobra.Command, args []string) error {
		if kind, name := splitObject(args); len(args) > 0 && (kind == "" || name == "" || strings.Contains(name, "/")) {
			return fmt.Errorf("%q is not KIND/NAME; write it as node/worker-1, and give a namespace with -n", strings.Join(args, " "))
		}
		return nil
	})
}

type foundObject struct {
	cluster.Query
	catalog *cluster.Catalog
}

// findObject resolves the kind, and takes the namespace from -n or the context.
func (c *clusterFlags) findObject(ctx context.Context, args []string) (*cluster.Client, foundObject, error) {
	client, catalog, err := c.connect(ctx)
	if err != nil {
		return nil, foundObject{}, err
	}
	kind, name := splitObject(args)
	r := catalog.Resolve(kind)
	found := foundObject{cluster.Query{Kind: r.Kind, Name: name}, catalog}
	if r.Namespaced {
		found.Namespace = c.homeNamespace()
	}
	return client, found, r.Err
}
