package ui

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	template "github.com/DataDog/datadog-agent/pkg/template/html"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
)

// view fills in a page. Its context is the server's, since the reads that it starts outlive the request.
type view func(context.Context, *page)

// page is one request, and what the layout shows of it.
type page struct {
	Path  string
	Query url.Values
	Token string
	// All has every cluster, and Chosen those that the query asks for. Cluster is the query's, or "".
	All, Chosen []*site
	Cluster     string
	// Fleet says that clusters have names to tell them apart by.
	Fleet bool

	Title, Tab string
	// Oldest is when the oldest of what is shown was read. Waiting are the clusters of which there is nothing to show yet.
	Oldest  time.Time
	Waiting []waiting
	Busy    bool
	Notices []notice
	Body    template.HTML

	code     int
	template string
	data     any
}

type waiting struct {
	Cluster string
	freshness
}

// tone is how good or bad something is, and the name of its colour in the style sheet.
type tone string

const (
	good    tone = "good"
	neutral tone = "neutral"
	warning tone = "warning"
	bad     tone = "bad"
)

// notice is something that the reader should know, with the command that deals with it.
type notice struct {
	Tone           tone
	Cluster, Title string
	Lines          []line
	Command        string
}

// line is some text, which may be a link.
type line struct{ Text, Link string }

// mostLines keeps one notice from filling the page.
const mostLines = 8

func plain(texts ...string) (lines []line) {
	for _, text := range texts {
		lines = append(lines, line{Text: text})
	}
	return firstLines(lines)
}

func firstLines(lines []line) []line {
	if more := len(lines) - mostLines; more > 1 {
		return append(lines[:mostLines], line{Text: "and " + number(more) + " more"})
	}
	return lines
}

// failure is a heading for some errors. It goes by their words, which are all that a report keeps of most.
func failure(messages ...string) string {
	switch all := strings.Join(messages, "\n"); {
	case strings.Contains(all, "cannot reach the cluster"):
		return "Cannot be reached"
	case strings.Contains(all, "rejects the credentials"):
		return "Credentials rejected"
	case strings.Contains(all, " is forbidden"):
		return "Permission missing"
	}
	return "Could not all be read"
}

// noticesOf words a report's errors and warnings.
func noticesOf(cluster string, r *report.Report) (notices []notice) {
	if errs := r.ErrorLines(); len(errs) > 0 {
		notices = append(notices, notice{Tone: bad, Cluster: cluster, Title: failure(errs...), Lines: plain(errs...)})
	}
	if len(r.Warnings) > 0 {
		notices = append(notices, notice{Tone: neutral, Cluster: cluster, Title: "Warnings", Lines: plain(r.Warnings...)})
	}
	return notices
}

func (p *page) show(tab, title, template string, data any) {
	p.Tab, p.Title, p.template, p.data = tab, title, template, data
}

// refuse shows why the query cannot be used, above its form.
func (p *page) refuse(err error) {
	p.code = http.StatusBadRequest
	p.Notices = append(p.Notices, notice{Tone: bad, Title: "That cannot be shown", Lines: plain(fleet.ErrorLines(err)...)})
}

// uses notes that the page shows a reading, and reports whether that has a value.
func (p *page) uses(c *site, f freshness) bool {
	p.Busy = p.Busy || f.Busy
	if !f.Ready() {
		p.Waiting = append(p.Waiting, waiting{c.Title, f})
	} else if p.Oldest.IsZero() || f.At.Before(p.Oldest) {
		p.Oldest = f.At
	}
	return f.Ready()
}

// partial reports whether some of what the page is about has not been read, so that an empty list proves nothing.
func (p *page) partial() bool {
	return len(p.Waiting) > 0 || slices.ContainsFunc(p.Notices, func(n notice) bool { return n.Tone == bad })
}

// get returns a parameter of the query.
func (p *page) get(name string) string { return strings.TrimSpace(p.Query.Get(name)) }

// with links to the same view with one parameter changed, and from its first page on unless that is the one.
func (p *page) with(name, value string) string {
	query := maps.Clone(p.Query)
	query.Del("page")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return p.Path + "?" + query.Encode()
}

// link returns the address of a view. The parameters are names and values in turn, and those without a value are left out.
func (s *Server) link(path string, parameters ...string) string {
	query := url.Values{"token": {s.token}}
	for pair := range slices.Chunk(parameters, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return path + "?" + query.Encode()
}

func notFound(_ context.Context, p *page) {
	p.code = http.StatusNotFound
	p.show("", "Not found", "missing", "There is no such page, or no such cluster.")
}

func (s *Server) handler(ctx context.Context, v view) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := &page{Path: r.URL.Path, Query: r.URL.Query(), Token: s.token, All: s.clusters, Chosen: s.clusters, code: http.StatusOK}
		p.Fleet = s.clusters[0].Name != ""
		name := p.Query.Get("cluster")
		switch i := slices.IndexFunc(s.clusters, func(c *site) bool { return c.Title == name }); {
		case i >= 0:
			p.Chosen, p.Cluster = s.clusters[i:i+1], s.clusters[i].Name
			fallthrough
		case name == "":
			v(ctx, p)
		default:
			notFound(ctx, p)
		}
		text, err := s.render(p)
		if err != nil {
			http.Error(w, "The page cannot be drawn: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(p.code)
		_, _ = report.Escaping(w).Write(text) // A browser that has gone needs no answer.
	})
}

func (s *Server) render(p *page) ([]byte, error) {
	var body, whole bytes.Buffer
	err := s.templates.ExecuteTemplate(&body, p.template, struct {
		Page *page
		Data any
	}{p, p.data})
	if err != nil {
		return nil, err
	}
	p.Body = template.HTML(body.String()) // The template has escaped it.
	err = s.templates.ExecuteTemplate(&whole, "layout", p)
	return whole.Bytes(), err
}
