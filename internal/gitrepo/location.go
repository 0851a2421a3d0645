package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type location struct {
	scheme         string // https, http, ssh or file
	user, password string
	host           string // with the port, if one was given
	path           string
	display        string // without credentials
}

var (
	anyScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)
	scpForm   = regexp.MustCompile(`^([\w.-]+)@([\w.-]+|\[[0-9a-fA-F:]+\]):(.+)$`)
)

// IsURL tells a Git URL from a local path.
func IsURL(s string) bool { return anyScheme.MatchString(s) || scpForm.MatchString(s) }

// parseLocation never quotes its input in an error: a URL that does not parse may still hold a password.
func parseLocation(raw string) (location, error) {
	if m := scpForm.FindStringSubmatch(raw); m != nil {
		return location{scheme: "ssh", user: m[1], host: m[2], path: m[3], display: raw}, nil
	}
	prefix := anyScheme.FindString(raw)
	scheme := strings.ToLower(strings.TrimSuffix(prefix, "://"))
	if scheme == "file" {
		path := raw[len(prefix):]
		if strings.HasPrefix(path, "localhost/") {
			path = path[len("localhost"):]
		}
		if unescaped, err := url.PathUnescape(path); err == nil { // As in git, a % that starts no escape is itself.
			path = unescaped
		}
		if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
			path = strings.TrimPrefix(path, "/") // file:///C:/repo
		}
		return location{scheme: scheme, path: path, display: raw}, nil
	}
	if !slices.Contains([]string{"https", "http", "ssh"}, scheme) {
		return location{}, fmt.Errorf("%s:// is not supported; use https://, http://, ssh://, git@host:path or file://", scheme)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Hostname() == "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@"):
		return location{}, errors.New("the Git URL is malformed; write it as " + scheme + "://host/path, " +
			"percent-encode any @ in the path, and put a password in --git-password-file")
	case u.RawQuery != "" || u.Fragment != "":
		return location{}, errors.New("the Git URL has a ? or # part; " +
			"use --ref for the branch, --path for the folder and --git-token-file for a token")
	}
	l := location{scheme: scheme, user: u.User.Username(), host: u.Host, path: u.Path}
	l.password, _ = u.User.Password()
	u.User = nil
	if scheme == "ssh" && l.user != "" {
		u.User = url.User(l.user)
	}
	l.display = u.String()
	return l, nil
}

// isAzureDevOps goes by the path too, which is the same on a company's own server.
func (l location) isAzureDevOps() bool {
	return strings.Contains(l.path, "/_git/") || strings.HasSuffix(l.host, "dev.azure.com") || strings.HasSuffix(l.host, ".visualstudio.com")
}

// Organization returns the user name in a URL such as https://org@dev.azure.com/org/project/_git/repo, or "".
// That is no secret, since the path repeats it. Any other lone user name may be a token.
func Organization(rawURL string) string {
	l, err := parseLocation(rawURL)
	first, _, _ := strings.Cut(strings.TrimPrefix(l.path, "/"), "/")
	if err != nil || l.scheme == "ssh" || l.password != "" || !strings.EqualFold(l.user, first) {
		return ""
	}
	return l.user
}

// tokenUser is the user name that a server wants with a token.
func (l location) tokenUser(token string) string {
	switch {
	case !strings.EqualFold(l.host, "bitbucket.org"):
		return "x-access-token"
	case strings.HasPrefix(token, "ATATT"): // an Atlassian account's API token
		return "x-bitbucket-api-token-auth"
	}
	return "x-token-auth"
}

func (r *Repo) checkOptions() error {
	o := r.opts
	app := o.GitHubAppID != "" || o.GitHubAppInstallationID != "" || o.GitHubAppKeyFile != ""
	methods := 0
	for _, given := range []bool{app, o.BearerTokenFile != "", o.PasswordFile != "" || r.password != ""} {
		if given {
			methods++
		}
	}
	inTheClear := r.scheme == "http" && (methods > 0 || r.user != "") || app && strings.HasPrefix(strings.ToLower(o.GitHubAPIURL), "http:")
	switch {
	case methods > 1:
		return errors.New("several Git credentials are given; keep one of the password or token, the bearer token and the GitHub App")
	case app && (o.GitHubAppID == "" || o.GitHubAppInstallationID == "" || o.GitHubAppKeyFile == ""):
		return errors.New("a GitHub App needs all of --github-app-id, --github-app-installation-id and --github-app-key-file")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("a client certificate needs both --git-cert-file and --git-key-file")
	case r.scheme == "ssh" && (app || o.BearerTokenFile != "" || r.password != ""):
		return errors.New("an SSH URL takes a key, not a token or password; use --git-ssh-key-file, or an https:// URL")
	case r.scheme != "ssh" && o.SSHKeyFile != "":
		return errors.New("--git-ssh-key-file needs an SSH URL, such as git@host:org/repo.git")
	case inTheClear && !o.AllowPlainHTTP:
		return errors.New("refusing to send credentials over plain HTTP; use https://, or pass --git-allow-plain-http")
	}
	_, err := r.proxyURL()
	return err
}

func (r *Repo) proxyURL() (*url.URL, error) {
	if r.opts.Proxy == "" {
		return nil, nil
	}
	u, err := url.Parse(r.opts.Proxy)
	switch {
	case err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme):
		return nil, errors.New("--git-proxy is malformed; write it as http://host:port, https://host:port or socks5://host:port")
	case r.scheme == "ssh" && strings.HasPrefix(u.Scheme, "http"):
		return nil, errors.New("SSH goes only through a socks5:// proxy; change --git-proxy, or use an https:// URL")
	}
	return u, nil
}

func hostPort(host, scheme string) string {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return host + map[string]string{"https": ":443", "http": ":80", "ssh": ":22"}[scheme]
}

// Site returns where a repository's forge is likely to be on the web, and the repository's name there. Both are "" for a local one.
func Site(rawURL string) (site, repository string) {
	l, err := parseLocation(rawURL)
	if err != nil || l.scheme == "file" {
		return "", ""
	}
	if l.scheme == "ssh" {
		l.scheme, l.host = "https", (&url.URL{Host: l.host}).Hostname()
	}
	host := strings.ToLower(l.host)
	host = cmp.Or(map[string]string{"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}[host], host) // for SSH on port 443
	return l.scheme + "://" + host, strings.TrimSuffix(strings.Trim(l.path, "/"), ".git")
}
