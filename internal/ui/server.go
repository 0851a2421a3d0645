package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	template "github.com/DataDog/datadog-agent/pkg/template/html"

	"github.com/metadrift/metadrift/internal/fleet"
)

//go:embed templates assets
var files embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Server is the page of one cluster, or of a fleet.
type Server struct {
	listener net.Listener
	// token goes in every link. A cookie would not do: a browser sends it to every other port of the same host too.
	token     string
	clusters  []*site
	templates *template.Template
}

// Listen takes a port on a loopback address, and refuses any other. It connects to no cluster.
func Listen(address string, members []*fleet.Member) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, fmt.Errorf("--listen: %q is not a loopback address and a port, such as 127.0.0.1:8080; "+
			"the page reads with your credentials, so it is only for this machine", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1" // whatever a resolver would say
	}
	s := &Server{token: rand.Text()}
	for _, m := range members {
		s.clusters = append(s.clusters, newSite(m))
	}
	if s.templates, err = template.New("").Funcs(s.functions()).ParseFS(files, "templates/*.html"); err != nil {
		return nil, err
	}
	if s.listener, err = net.Listen("tcp", net.JoinHostPort(host, port)); err != nil {
		return nil, fmt.Errorf("--listen: %w; choose another port, or 0 for any that is free", err)
	}
	return s, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// URL is the overview's, with the token.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + s.link("/") }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	views := http.NewServeMux()
	for path, v := range map[string]view{
		"/{$}": s.overview, "/policies": s.policies, "/policy": s.policy, "/findings": s.findings, "/object": s.object,
		"/ledger": s.revisions, "/writes": s.writes, "/inventory": s.inventory, "/": notFound,
	} {
		views.Handle(path, s.handler(ctx, v))
	}
	views.Handle("/assets/{file}", http.FileServerFS(files))
	server := &http.Server{Handler: s.guard(views), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // No request has anything to finish.
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentSecurityPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch {
		case !s.isOwnHost(r.Host): // Another site can make its own name resolve to this machine.
			http.Error(w, "This page answers only at the address that metadrift ui has printed.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) != 1:
			http.Error(w, "The token is missing, or is that of another run. Take it from the address that metadrift ui has printed.", http.StatusUnauthorized)
		case r.Method != http.MethodGet:
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, "This page only reads.", http.StatusMethodNotAllowed)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) isOwnHost(header string) bool {
	host, port, err := net.SplitHostPort(header)
	if err != nil {
		host, port = strings.Trim(header, "[]"), "80"
	}
	return isLoopback(host) && strings.HasSuffix(s.listener.Addr().String(), ":"+port)
}
