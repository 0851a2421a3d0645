package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

func init() {
	// Azure DevOps and CodeCommit insist on multi_ack, which go-git hides because it
	// cannot negotiate with it. A fresh fetch has nothing to negotiate.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

func (r *Repo) connectHTTP(ctx context.Context, secrets *secrets) (connection, error) {
	base, err := r.httpTransport(secrets)
	if err != nil {
		return nil, err
	}
	authorization, err := r.authorization(ctx, base, secrets)
	if err != nil {
		return nil, err
	}
	endpoint, err := transport.NewEndpoint(strings.TrimSuffix(r.display, "/"))
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &authorizer{base, r.location, authorization, &r.app}}
	session, err := githttp.NewClient(client).NewUploadPackSession(endpoint, nil)
	return &remote{uploadPack: session, ctx: ctx, maxBytes: r.opts.MaxBytes}, err
}

func (r *Repo) httpTransport(secrets *secrets) (*http.Transport, error) {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if proxy, err := r.proxyURL(); err != nil {
		return nil, err
	} else if proxy != nil {
		password, _ := proxy.User.Password()
		secrets.add(password)
		t.Proxy = http.ProxyURL(proxy)
	}
	if r.opts.CAFile != "" {
		pem, err := os.ReadFile(r.opts.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--git-ca-file: %w", err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--git-ca-file: %s holds no certificate; give a PEM file", r.opts.CAFile)
		}
		t.TLSClientConfig.RootCAs = roots
	}
	if r.opts.CertFile != "" {
		secrets.add(pastedKey(r.opts.KeyFile))
		pair, err := tls.LoadX509KeyPair(r.opts.CertFile, r.opts.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--git-cert-file and --git-key-file: %w", err)
		}
		t.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	return t, nil
}

// pastedKey returns path if it is a key that was given in place of its file's name.
func pastedKey(path string) string {
	if strings.Contains(path, "PRIVATE KEY") {
		return path
	}
	return ""
}

func (r *Repo) authorization(ctx context.Context, base http.RoundTripper, secrets *secrets) (string, error) {
	user := cmp.Or(r.opts.Username, r.user, "x-access-token")
	switch {
	case r.opts.GitHubAppID != "":
		token, err := r.installationToken(ctx, base, secrets)
		return secrets.basic("x-access-token", token), err
	case r.opts.BearerTokenFile != "":
		token, err := secrets.read("--git-bearer-token-file", r.opts.BearerTokenFile)
		return "Bearer " + token, err
	case r.opts.PasswordFile != "":
		password, err := secrets.read("--git-password-file or --git-token-file", r.opts.PasswordFile)
		return secrets.basic(user, password), err
	case r.user != "" || r.password != "":
		if r.password == "" {
			secrets.add(r.user) // https://TOKEN@host
		}
		return secrets.basic(user, r.password), nil
	}
	return "", nil
}

// authorizer gives the credentials to the host that they are for, and to none that it redirects to.
type authorizer struct {
	base          http.RoundTripper
	origin        location
	authorization string
	app           *appToken
}

func (a *authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.origin.scheme == "https" && request.URL.Scheme != "https" {
		return nil, errors.New("the server redirects to plain HTTP; give the URL that it should be reached at")
	}
	if a.authorization != "" && strings.EqualFold(hostPort(request.URL.Host, request.URL.Scheme), hostPort(a.origin.host, a.origin.scheme)) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", a.authorization)
	}
	response, err := a.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusUnauthorized {
		*a.app = appToken{} // It may have been revoked.
	}
	if request.Method == http.MethodGet || response.StatusCode != http.StatusOK {
		response.Body = struct {
			io.Reader
			io.Closer
		}{&limited{response.Body, maxListingBytes, errListingTooLarge}, response.Body}
	}
	return response, nil
}

func hostPort(host, scheme string) string {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return host + map[string]string{"https": ":443", "http": ":80", "ssh": ":22"}[scheme]
}

func explainRemote(err error) error {
	if unexpected := (*plumbing.UnexpectedError)(nil); errors.As(err, &unexpected) {
		err = unexpected.Err
	}
	var status *githttp.Err
	var network *net.OpError
	switch message := err.Error(); {
	case errors.Is(err, transport.ErrAuthenticationRequired):
		return errors.New("the server wants other credentials (401); check --git-token-file, or --git-username and --git-password-file")
	case errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the server refuses access (403); give the credential read access to the repository")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return errors.New("there is no such repository (404); check the URL, and for a private one the credentials")
	case errors.As(err, &status):
		return fmt.Errorf("the server answered %s", status.Response.Status)
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return errors.New("the server's certificate is signed by an unknown authority; pass that authority's certificate with --git-ca-file")
	case strings.Contains(message, "tls: certificate required"), strings.Contains(message, "tls: bad certificate"):
		return errors.New("the server wants a client certificate that it trusts; pass --git-cert-file and --git-key-file")
	case errors.As(err, &network):
		return fmt.Errorf("%w; check the URL and the network", network)
	case strings.Contains(message, "pkt-len"), errors.Is(err, packp.ErrEmptyInput):
		return errors.New("the answer is not Git's smart protocol; give the repository's clone URL")
	}
	return err
}
