package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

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
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	proxy, err := r.proxyURL()
	if err != nil {
		return nil, err
	}
	if proxy != nil {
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

func (r *Repo) authorization(ctx context.Context, base http.RoundTripper, secrets *secrets) (string, error) {
	user := cmp.Or(r.opts.Username, r.user)
	switch {
	case r.opts.GitHubAppID != "":
		token, err := r.installationToken(ctx, base, secrets)
		return secrets.basic("x-access-token", token), err
	case r.opts.BearerTokenFile != "":
		token, err := secrets.read("--git-bearer-token-file", r.opts.BearerTokenFile)
		return "Bearer " + token, err
	case r.opts.PasswordFile != "":
		password, err := secrets.read("--git-password-file or --git-token-file", r.opts.PasswordFile)
		return secrets.basic(cmp.Or(user, r.tokenUser(password)), password), err
	case r.user != "" || r.password != "":
		if r.password == "" && !strings.HasPrefix(r.path, "/"+r.user+"/") {
			secrets.add(r.user) // https://TOKEN@host
		}
		return secrets.basic(cmp.Or(user, r.tokenUser(r.password)), r.password), nil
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
	sameHost := strings.EqualFold(hostPort(request.URL.Host, request.URL.Scheme), hostPort(a.origin.host, a.origin.scheme))
	if a.authorization != "" && sameHost {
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
		}{&limitedReader{response.Body, maxListingBytes, errListingTooLarge}, response.Body}
	}
	return response, nil
}
