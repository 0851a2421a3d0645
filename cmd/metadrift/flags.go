package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/metadrift/metadrift/internal/hint"
)

func variable(flag string) string {
	return "METADRIFT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// flagsFromEnvironment fills in the flags that the command line left out.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(variable(f.Name))
		if f.Changed || value == "" || f.Name == "help" || f.Name == "version" {
			return
		}
		if err := flags.Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", variable(f.Name), err))
		}
	})
	return errors.Join(errs...)
}

func flagError(cmd *cobra.Command, err error) error {
	if unknown := (*pflag.NotExistError)(nil); errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if closest := hint.Closest(unknown.GetSpecifiedName(), names); closest != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, closest)
		}
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "duration" {
		return fmt.Errorf("--%s: %q is not a duration; write it in hours, minutes or seconds, such as 48h or 90s", invalid.GetFlag().Name, invalid.GetValue())
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// arguments accepts from least to most of them. Unlike cobra's checks, it does not repeat them: a URL may hold a password.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s; usage: %s", hint.Count(len(args), "argument"), cmd.UseLine())
		}
		return nil
	}
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice[T]) Set(s string) error {
	if !slices.Contains(c.allowed, s) {
		return errors.New("use " + hint.List(c.allowed, "or"))
	}
	*c.value = T(s)
	return nil
}

// addChoice adds a flag whose default is the first of allowed.
func addChoice[T ~string](cmd *cobra.Command, value *T, name, short, help string, allowed ...string) {
	*value = T(allowed[0])
	cmd.Flags().VarP(choice[T]{value, allowed}, name, short, help)
	complete(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func complete(cmd *cobra.Command, flag string, f cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, f); err != nil {
		panic(err) // The flag is misspelt in our own code.
	}
}

// assignments is --var: name=value, repeated or separated by commas.
type assignments map[string]string

var assignment = regexp.MustCompile(`(?:^|,)([A-Za-z_][\w.-]*)=`)

func (a assignments) String() string { return "" }
func (a assignments) Type() string   { return "NAME=VALUE" }

func (a assignments) Set(s string) error {
	found := assignment.FindAllStringSubmatchIndex(s, -1)
	if len(found) == 0 || found[0][0] != 0 {
		return errors.New("write it as name=value")
	}
	for i, m := range found {
		end := len(s)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		a[s[m[2]:m[3]]] = s[m[1]:end]
	}
	return nil
}

func checkGlobs(flag string, check func(string) error, globs ...string) error {
	for _, glob := range globs {
		if err := check(glob); err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

func addAllowImpact(cmd *cobra.Command, globs *[]string) {
	cmd.Flags().StringSliceVar(globs, "allow-impact", nil, "let what matches these `globs` stop selecting an object, as allowImpact in a policy does")
}
