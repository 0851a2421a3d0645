package source_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/util/cert"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

func file(t testing.TB, content string) string {
	return filepath.Join(sandbox.WriteFiles(t, t.TempDir(), files{"f": content}), "f")
}

func serveHTTPS(t testing.TB, handler http.Handler, config *tls.Config) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.TLS = config
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func oneCommit(t *testing.T) sandbox.Repo {
	repo := sandbox.NewRepo(t)
	commitPolicy(repo, "a")
	return repo
}

// guarded refuses other credentials, and echoes them as a careless server might.
func guarded(next http.Handler, accept func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); !accept(r) {
			http.Error(w, fmt.Sprint(user, password, r.Header), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestHTTPSCredentials(t *testing.T) {
	handler := guarded(oneCommit(t).Handler(), func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return password == "s3cret/+" && (user == "me" || user == "x-access-token") || user == "s3cret" || r.Header.Get("Authorization") == "Bearer s3cret/+"
	})
	server, ca := serveHTTPS(t, handler, nil)
	host := strings.TrimPrefix(server.URL, "https://") + "/repo.git"
	secret := file(t, "\uFEFFs3cret/+\r\n")
	const refused = "error: wants other credentials"
	for _, c := range []struct {
		userinfo string
		git      source.GitOptions
		want     string
	}{
		{"", source.GitOptions{PasswordFile: secret}, "a"},
		{"", source.GitOptions{Username: "me", PasswordFile: secret}, "a"},
		{"", source.GitOptions{BearerTokenFile: secret}, "a"},
		{"me@", source.GitOptions{PasswordFile: secret}, "a"},
		{"me:s3cret%2F+@", source.GitOptions{}, "a"},
		{"s3cret@", source.GitOptions{}, "a"},
		{"", source.GitOptions{}, refused},
		{"you:s3cret@", source.GitOptions{}, refused},
		{"", source.GitOptions{Username: "you", PasswordFile: secret}, refused},
		{"", source.GitOptions{PasswordFile: "s3cret"}, "error: give the path of a file"},
	} {
		c.git.CAFile = ca
		s := open(t, "https://"+c.userinfo+host, source.Options{Git: c.git})
		got := outcome(s)
		expect(t, got, c.want)
		if strings.Contains(got+s.String(), "s3cret") {
			t.Errorf("the credential shows: %s %s", s, got)
		}
	}
	t.Run("an unknown authority", func(t *testing.T) {
		expect(t, outcome(open(t, "https://"+host, source.Options{})), "error: --git-ca-file")
	})
	t.Run("a rotated file is read again", func(t *testing.T) {
		rotating := file(t, "old")
		s := open(t, "https://"+host, source.Options{Git: source.GitOptions{CAFile: ca, PasswordFile: rotating}})
		expect(t, outcome(s), refused)
		sandbox.WriteFiles(t, filepath.Dir(rotating), files{"f": "s3cret/+"})
		expect(t, outcome(s), "a")
	})
	t.Run("plain HTTP, when allowed", func(t *testing.T) {
		plain := httptest.NewServer(handler)
		defer plain.Close()
		expect(t, outcome(open(t, plain.URL+"/repo.git", source.Options{Git: source.GitOptions{PasswordFile: secret, AllowPlainHTTP: true}})), "a")
	})
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	handler := guarded(oneCommit(t).Handler(), func(r *http.Request) bool { return r.Header.Get("Authorization") == "" })
	secure, _ := serveHTTPS(t, handler, nil)
	plain := httptest.NewServer(handler)
	defer plain.Close()
	for to, want := range map[string]string{secure.URL: "a", plain.URL: "error: redirect"} {
		first, ca := serveHTTPS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, to+r.URL.RequestURI(), http.StatusFound)
		}), nil)
		expect(t, outcome(open(t, first.URL+"/repo.git", source.Options{Git: source.GitOptions{CAFile: ca, PasswordFile: file(t, "s3cret")}})), want)
	}
}

func TestAClientCertificate(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	sandbox.Must(t, err)
	server, ca := serveHTTPS(t, oneCommit(t).Handler(), &tls.Config{ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12})
	git := source.GitOptions{CAFile: ca}
	expect(t, outcome(open(t, server.URL+"/repo.git", source.Options{Git: git})), "error: ")
	git.CertFile = file(t, string(certificate))
	git.KeyFile = file(t, string(key))
	expect(t, outcome(open(t, server.URL+"/repo.git", source.Options{Git: git})), "a")
}

func TestAProxy(t *testing.T) {
	server, ca := serveHTTPS(t, oneCommit(t).Handler(), nil)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		client, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			tunnel(client, server.Listener.Addr().String())
		}
	}))
	defer proxy.Close()
	git := source.GitOptions{CAFile: ca, Proxy: strings.Replace(proxy.URL, "://", "://me:pw@", 1)}
	expect(t, outcome(open(t, server.URL+"/repo.git", source.Options{Git: git})), "a")
	if tunnels.Load() == 0 {
		t.Fatal("the proxy was not used")
	}
}

func tunnel(client net.Conn, address string) {
	defer client.Close()
	if upstream, err := net.Dial("tcp", address); err == nil {
		defer upstream.Close()
		go func() { _, _ = io.Copy(upstream, client) }()
		_, _ = io.Copy(client, upstream)
	}
}

// The mock follows GitHub's REST reference, "Create an installation access token for an app".
func TestAGitHubApp(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	sandbox.Must(t, err)
	var issued atomic.Int32
	var lifetime atomic.Int64
	routes := http.NewServeMux()
	routes.Handle("/repo.git/", guarded(oneCommit(t).Handler(), func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return user == "x-access-token" && password == fmt.Sprint("ghs_", issued.Load())
	}))
	routes.Handle("POST /api/v3/app/installations/42/access_tokens", guarded(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": "ghs_%d", "expires_at": %q}`, issued.Add(1), time.Now().Add(time.Duration(lifetime.Load())).Format(time.RFC3339))
	}), func(r *http.Request) bool {
		_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return &key.PublicKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer("7"), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
		return err == nil
	}))
	server, ca := serveHTTPS(t, routes, nil)
	git := source.GitOptions{CAFile: ca, GitHubAppID: "7", GitHubAppInstallationID: "42",
		GitHubAppKeyFile: file(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))}
	s := open(t, server.URL+"/repo.git", source.Options{Git: git})
	for i, life := range []time.Duration{time.Minute, time.Hour, time.Hour} {
		lifetime.Store(int64(life))
		expect(t, outcome(s), "a")
		if int(issued.Load()) != min(i+1, 2) {
			t.Fatalf("load %d: %d tokens were issued; want one renewed only near its end", i, issued.Load())
		}
	}
	git.GitHubAppID = "8"
	expect(t, outcome(open(t, server.URL+"/repo.git", source.Options{Git: git})), "error: GitHub gave the App no token (401")
}

func TestAServerThatInsistsOnMultiAck(t *testing.T) {
	backend := oneCommit(t).Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "clients must support multi-ack", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	expect(t, outcome(open(t, server.URL+"/repo.git", source.Options{})), "a")
}

func TestASilentServerTimesOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	sandbox.Must(t, err)
	defer silent.Close()
	for scheme, key := range map[string]string{"https": "", "ssh": serveSSH(t).keyFile} {
		git := source.GitOptions{Timeout: 100 * time.Millisecond, SSHKeyFile: key, KnownHostsFile: file(t, "")}
		expect(t, outcome(open(t, scheme+"://"+silent.Addr().String()+"/r", source.Options{Git: git})), "error: raise --git-timeout")
	}
}
