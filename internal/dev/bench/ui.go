package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var pageAddress = regexp.MustCompile(`(http://\S+)/(\?token=\w+)\n`)

// page has every object drifted, so that there are as many findings.
func (b *bench) page() {
	objects := 10 * b.objects
	fmt.Printf("\nThe page, with %d objects and as many findings\n", objects)
	b.fillSmall("page", objects)
	started := time.Now()
	p := b.start(b.program, "ui", "--open=false", "--source", b.policies(teamPolicy("a")), "-n", "page")
	defer p.Kill()
	b.waitFor(p, 10*time.Millisecond, func() bool { return pageAddress.MatchString(p.Output()) })
	address := pageAddress.FindStringSubmatch(p.Output())
	get := func(path, query string) string {
		response, err := http.Get(address[1] + path + address[2] + "&" + query)
		sandbox.Must(b.t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		sandbox.Must(b.t, err)
		if response.StatusCode != http.StatusOK {
			b.t.Fatalf("%s answers %s", path, response.Status)
		}
		return string(body)
	}
	show := func(what string, ms float64) { fmt.Printf("  %-44s %8.0f ms\n", what, ms) }
	get("/", "")
	show("from the start to the first view", milliseconds(started))
	b.waitFor(p, 100*time.Millisecond, func() bool { return strings.Contains(get("/", ""), " drifted</a>") })
	show("from the start to the end of the scan", milliseconds(started))
	for _, view := range []struct{ name, path, query string }{
		{"the overview", "/", ""},
		{"the findings", "/findings", ""},
		{"their last page", "/findings", fmt.Sprint("page=", objects)},
		{"a search of them", "/findings", "q=" + name(objects/2)},
		{"a policy", "/policy", "name=p0"},
	} {
		var times []float64
		for range b.runs {
			asked := time.Now()
			get(view.path, view.query)
			times = append(times, milliseconds(asked))
		}
		show(view.name, median(times))
	}
	fmt.Printf("  %-44s %8.0f MiB\n", "peak memory", p.PeakMiB())
}
