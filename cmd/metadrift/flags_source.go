package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/source"
)

type sourceFlags struct {
	revision.Origin
	tokenFile string
	maxSize   string
}

func (s *sourceFlags) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.Ref, "ref", "", "branch, tag, commit or semver:RANGE (default: the remote's HEAD)")
	f.StringVar(&s.Path, "path", "", "folder inside the source")
	f.BoolVar(&s.AllowEmpty, "allow-empty", false, "accept a source with no policies")

	g := pflag.NewFlagSet("", pflag.ContinueOnError)
	git := &s.Git
	g.StringVar(&s.tokenFile, "git-token-file", "", "file with an access token")
	g.StringVar(&git.Username, "git-username", "", "user name to go with the token or password")
	g.StringVar(&git.PasswordFile, "git-password-file", "", "file with a password, or with the SSH key's passphrase")
	g.StringVar(&git.BearerTokenFile, "git-bearer-token-file", "", "file with a token to send as Authorization: Bearer")
	g.StringVar(&git.CAFile, "git-ca-file", "", "PEM file with a private certificate authority")
	g.StringVar(&git.CertFile, "git-cert-file", "", "PEM file with a client certificate")
	g.StringVar(&git.KeyFile, "git-key-file", "", "PEM file with the client certificate's key")
	g.StringVar(&git.Proxy, "git-proxy", "", "proxy URL (default: from HTTPS_PROXY, HTTP_PROXY or ALL_PROXY)")
	g.BoolVar(&git.AllowPlainHTTP, "git-allow-plain-http", false, "let credentials go over http://")
	g.StringVar(&git.SSHKeyFile, "git-ssh-key-file", "", "file with an SSH private key (default: ask the agent)")
	g.StringVar(&git.KnownHostsFile, "git-known-hosts-file", "",
		"file with the SSH host keys to trust, as in known_hosts (default: the user's and the system's)")
	g.StringVar(&git.GitHubAppID, "github-app-id", "", "a GitHub App's id or client id")
	g.StringVar(&git.GitHubAppInstallationID, "github-app-installation-id", "", "the App's installation id")
	g.StringVar(&git.GitHubAppKeyFile, "github-app-key-file", "", "PEM file with the App's private key")
	g.StringVar(&git.GitHubAPIURL, "github-api-url", "", "where the App gets its token (default: from the repository's host)")
	g.StringVar(&git.VerifyKeysFile, "verify-keys", "", "use only commits or tags signed by a PGP or SSH key in this file")
	defaultSize := resource.NewQuantity(source.DefaultGitMaxBytes, resource.BinarySI).String()
	g.StringVar(&s.maxSize, "git-max-size", defaultSize, "largest download to accept")
	g.DurationVar(&git.Timeout, "git-timeout", source.DefaultGitTimeout, "longest that one fetch may take")
	addSection(cmd, gitSection, g)
}

func sourceLocation(args []string) string {
	return cmp.Or(cmp.Or(args...), os.Getenv(variable("source")), ".")
}

func (s *sourceFlags) origin(location string) (revision.Origin, error) {
	o := s.Origin
	size, err := resource.ParseQuantity(s.maxSize)
	switch {
	case err != nil || size.Value() <= 0:
		return o, errors.New("--git-max-size: give a size such as 500Mi or 2Gi")
	case o.Git.Timeout <= 0:
		return o, errors.New("--git-timeout: give a time such as 30s or 5m")
	case s.tokenFile != "" && o.Git.PasswordFile != "":
		return o, errors.New("--git-token-file and --git-password-file are both given; keep one")
	}
	o.Location = location
	o.Git.MaxBytes = size.Value()
	o.Git.PasswordFile = cmp.Or(s.tokenFile, o.Git.PasswordFile)
	return o, nil
}

// load is for the commands that need no cluster.
func (s *sourceFlags) load(ctx context.Context, args []string) (*revision.Revision, error) {
	origin, err := s.origin(sourceLocation(args))
	if err != nil {
		return nil, err
	}
	loader, err := revision.NewLoader(origin)
	if err != nil {
		return nil, err
	}
	return loader.Load(ctx)
}
