package main

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// viewer is a running metadrift ui, and a client with no cookies and no script.
type viewer struct {
	*sandbox.Process
	t             *testing.T
	origin, token string
}

var (
	printedAddress = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/\?token=(\w{26,})\n`)
	pageLink       = regexp.MustCompile(`(?:href|src)="([^"#][^"]*)"`)
	htmlTag        = regexp.MustCompile(`<[^>]*>`)
)

func startUI(t *testing.T, config *rest.Config, args ...string) viewer {
	t.Helper()
	p, err := sandbox.StartProcess(program(t, config, append([]string{"ui", "--open=false"}, args...)...), filepath.Join(t.TempDir(), "log"))
	sandbox.Must(t, err)
	t.Cleanup(func() {
		if p.Kill(); t.Failed() || strings.Contains(p.Output(), "DATA RACE") {
			t.Errorf("the output of ui:\n%s", p.Output())
		}
	})
	sandbox.Eventually(t, "ui prints its address", func() bool { return printedAddress.MatchString(p.Output()) })
	address := printedAddress.FindStringSubmatch(p.Output())
	return viewer{p, t, address[1], address[2]}
}

// url takes a path with a query, and adds the token.
func (v viewer) url(path string) string {
	path, query, _ := strings.Cut(path, "?")
	return v.origin + path + "?token=" + v.token + "&" + query
}

func (v viewer) send(method, address, host string) (int, http.Header, string) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, address, nil)
	sandbox.Must(v.t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	sandbox.Must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	sandbox.Must(v.t, err)
	return response.StatusCode, response.Header, string(body)
}

// read waits until the page has all its data.
func (v viewer) read(address string) (code int, body string) {
	v.t.Helper()
	sandbox.Eventually(v.t, address+" has been read", func() bool {
		code, _, body = v.send(http.MethodGet, address, "")
		return !strings.Contains(body, " data-waiting>")
	})
	return code, body
}

// text is what a person sees of a view.
func (v viewer) text(path string) string {
	v.t.Helper()
	_, body := v.read(v.url(path))
	return strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(body, " "))), " ")
}

// crawl follows every link, but to only a few pages of each view, and returns all that it got.
func (v viewer) crawl() string {
	v.t.Helper()
	var all strings.Builder
	seen, ofView := map[string]bool{}, map[string]int{}
	for queue := []string{"/?token=" + v.token}; len(queue) > 0; queue = queue[1:] {
		code, body := v.read(v.origin + queue[0])
		if code != http.StatusOK {
			v.t.Fatalf("%s answers %d:\n%s", queue[0], code, body)
		}
		all.WriteString(body)
		for _, found := range pageLink.FindAllStringSubmatch(body, -1) {
			link := html.UnescapeString(found[1])
			if view, _, _ := strings.Cut(link, "?"); !strings.HasPrefix(link, "/") {
				v.t.Fatalf("%s links to %s, which is not its own", queue[0], link)
			} else if !seen[link] && ofView[view] < 6 {
				seen[link], ofView[view], queue = true, ofView[view]+1, append(queue, link)
			}
		}
	}
	for _, view := range []string{"/policies", "/policy", "/findings", "/object", "/ledger", "/writes", "/inventory", "/assets/ui.css"} {
		if ofView[view] == 0 {
			v.t.Fatalf("no link leads to %s", view)
		}
	}
	return all.String()
}

func showsNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Fatalf("%q is shown:\n%s", part, text[max(0, at-600):min(len(text), at+200)])
		}
	}
}

// kubeconfigOf has a context for each.
func kubeconfigOf(t *testing.T, clusters map[string]*rest.Config) string {
	config := clientcmdapi.NewConfig()
	for name, c := range clusters {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: c.Host, CertificateAuthorityData: c.CAData, InsecureSkipTLSVerify: c.Insecure}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: c.BearerToken}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	sandbox.Must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// unreachable distrusts the server's certificate, which fails at once. A dropped connection would be tried again.
func unreachable(config *rest.Config) *rest.Config {
	return &rest.Config{Host: config.Host, BearerToken: "none"}
}

func TestThePageGuardsItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	v := startUI(t, s.proxy.Config, "--source", s.url, "-n", s.ns)
	address, err := url.Parse(v.origin)
	sandbox.Must(t, err)
	for _, c := range []struct {
		name, method, address, host string
		want                        int
	}{
		{"the printed address", http.MethodGet, v.url("/"), "", http.StatusOK},
		{"localhost", http.MethodGet, v.url("/"), "localhost:" + address.Port(), http.StatusOK},
		{"no token", http.MethodGet, v.origin + "/", "", http.StatusUnauthorized},
		{"no token for an asset", http.MethodGet, v.origin + "/assets/ui.js", "", http.StatusUnauthorized},
		{"another token", http.MethodGet, v.origin + "/findings?token=" + strings.ToLower(v.token), "", http.StatusUnauthorized},
		{"another name in the Host header", http.MethodGet, v.url("/"), "example.com:" + address.Port(), http.StatusForbidden},
		{"no port in the Host header", http.MethodGet, v.url("/"), "127.0.0.1", http.StatusForbidden},
		{"POST", http.MethodPost, v.url("/"), "", http.StatusMethodNotAllowed},
		{"HEAD", http.MethodHead, v.url("/"), "", http.StatusMethodNotAllowed},
		{"no such view", http.MethodGet, v.url("/templates/layout.html"), "", http.StatusNotFound},
		{"no such cluster", http.MethodGet, v.url("/findings?cluster=other"), "", http.StatusNotFound},
		{"a bad time", http.MethodGet, v.url("/writes?since=yesterday"), "", http.StatusBadRequest},
		{"a bad key", http.MethodGet, v.url("/inventory?require=a%3Db"), "", http.StatusBadRequest},
	} {
		code, header, body := v.send(c.method, c.address, c.host)
		if policy := header.Get("Content-Security-Policy"); code != c.want || !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: got %d, want %d, with the policy %q", c.name, code, c.want, policy)
		}
		if code == http.StatusUnauthorized || code == http.StatusForbidden {
			showsNone(t, body, v.token)
		}
	}
	s.refused("is not a loopback address", "ui", "--open=false", "--listen", ":99999") // No port is that high, should the check fail.
	sandbox.Must(t, v.Signal(syscall.SIGTERM))
	if <-v.Done(); !v.State().Success() {
		t.Fatalf("it ended with %v", v.State())
	}
}

func TestThePageWithNoDaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t, "annotations: {token: earlier-s3cret}")
	s.add("odd", `annotations: {note: "<script>alert(1)</script>\u202e"}`)
	s.cli("sync", s.url) // It records the value, which the policy then hides.
	s.push("record: false, annotations: {token: wanted-s3cret}", team+", annotations: {note: plain}", "target: {kinds: Secret, namespaces: $NS}, "+team)
	s.Create(s.expand(`{apiVersion: v1, kind: Secret, stringData: {k: data-s3cret}, metadata: {name: db, namespace: $NS,
		annotations: {kubectl.kubernetes.io/last-applied-configuration: applied-s3cret, kapp.k14s.io/original: copied-s3cret}}}`))
	for i := range 30 {
		s.add(fmt.Sprintf("sa%02d", i))
	}
	v := startUI(t, s.proxy.Config, "--source", s.url, "-n", s.ns, "--field-manager", s.ns, "--state-namespace", s.ns)

	holds(t, v.text("/"), "32 Objects checked", "32 Drifted", "None runs here", "metadrift sync "+s.url+" -n "+s.ns)
	holds(t, v.text("/policy?name=p0"), `token: "(hidden)"`, "31 of 31 drifted")
	holds(t, v.text("/findings"), "1–50 of 94", "conflict 1", "missing 92")
	holds(t, v.text("/findings?page=9"), "51–94 of 94")
	holds(t, v.text("/findings?q=SA07+team%3Da"), "1–1 of 1", s.ns+"/sa07")
	holds(t, v.text("/findings?kind=Secret"), "1–1 of 1")
	holds(t, v.text("/findings?status=conflict&policy=p1"), "1–1 of 1", "<script>alert(1)</script>", "owned by creator")
	holds(t, v.text("/findings?q=s3cret"), "No finding matches")
	odd, db := v.text("/object?kind=sa&name=odd"), v.text("/object?kind=Secret&name=db&namespace="+s.ns)
	holds(t, odd, "foreign v creator", "team is absent missing", "p1 wants a", "+ annotation token (hidden)")
	holds(t, db, "kapp.k14s.io/original (hidden)")
	holds(t, v.text("/object?kind=sa&name=nobody"), "does not exist")
	inventory := v.text("/inventory?kinds=sa,secrets&require=foreign&keys=all")
	holds(t, inventory, "96% 31 of 32 objects have foreign", "--require foreign -n "+s.ns+" --suggest")
	showsNone(t, odd+db+inventory, "s3cret")
	showsNone(t, v.crawl(), "s3cret", "<script>alert", "\u202e")

	t.Log("it follows the source, and a revision that is refused is not clean")
	s.push("labels: {foreign: v}")
	sandbox.Eventually(t, "the page has the new revision", func() bool { return strings.Contains(v.text("/"), "In sync") })
	s.push("labels: {team: 'a b'}")
	sandbox.Eventually(t, "the page has the fault", func() bool { return strings.Contains(v.text("/findings"), "has a space") })
	showsNone(t, v.text("/")+v.text("/findings")+v.text("/writes?key=token"), "In sync", "No drift", "s3cret")
	if writes := s.proxy.Writes(); len(writes) > 0 {
		t.Fatalf("it sent %v", writes)
	}
}

func TestThePageSaysBesideEachShareWhatNoPolicyMatches(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: sa, names: [a, b]}, "+team, "target: {kinds: cm, names: a}, "+team)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		s.add(name)
	}
	s.Patch("ServiceAccount/"+s.ns+"/a", "admin", "{labels: {team: a}}")
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: $NS}}"))
	v := startUI(t, s.Config, "--source", s.url, "-n", s.ns, "--field-manager", s.ns)

	const ofFirst, ofSecond = "1 of 2 drifted 3 that no policy matches", "matches nothing 1 that no policy matches"
	holds(t, v.text("/"), "1 in sync 1 drifted 4 that no policy matches", ofFirst, ofSecond)
	holds(t, v.text("/policies"), "No policy matches 4 of the 6 objects of these kinds.", ofFirst, ofSecond)
	holds(t, v.text("/policy?name=p0"), ofFirst)
}

func TestThePageOfADaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t, "mode: enforce, "+team)
	a, b := s.add("a"), s.add("b")
	s.Patch(a, "admin", "{labels: {team: theirs}}")
	s.start("--max-changes", "2")
	s.await(b, "team:a")
	s.await(s.add("c"), "team:a")
	first := s.repo.Git("rev-parse", "HEAD")[:12]
	s.push("mode: enforce, labels: {team: b}")
	sandbox.Eventually(t, "the revision is held", func() bool { return strings.Contains(s.cli("status"), "metadrift approve") })
	s.cli("pause", "sa/a", "-n", s.ns, "--reason", "<b>audit</b>")

	reader := s.Proxy(s.Config)
	v := startUI(t, reader.Config, "--field-manager", s.ns, "--state-namespace", s.ns)
	ofInstall := " --field-manager " + s.ns + " --state-namespace " + s.ns
	holds(t, v.text("/"), "1 Held changes", "1 Pauses", "Revision "+first, "Behind 1 revision", "metadrift approve ", "(<b>audit</b>)",
		"metadrift resume ServiceAccount/a -n "+s.ns+ofInstall)
	holds(t, v.text("/policy?name=p0"), "team: a", "0 of 3 drifted", "metadrift pause --policy p0"+ofInstall)
	holds(t, v.text("/object?kind=sa&name=a&namespace="+s.ns), "p0 wants a", "~ label team theirs → a", "It is paused")
	holds(t, v.text("/ledger"), first)
	holds(t, v.text("/writes?since=1h&key=te*&revision="+first), "theirs → a was owned by admin", "metadrift undo "+first+" --dry-run")
	holds(t, v.text("/writes?policy=other"), "No write matches")
	if writes := reader.Writes(); len(writes) > 0 {
		t.Fatalf("it sent %v", writes)
	}
}

func TestThePageNeverShowsWhatItCannotReadAsClean(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: sa, names: a}, labels: {foreign: v}")
	s.add("a")
	stranger := s.Account(s.ns, `[{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	kubeconfig := kubeconfigOf(t, map[string]*rest.Config{"fine": s.Config, "down": unreachable(s.Config), "closed": stranger})
	v := startUI(t, s.Config, "--kubeconfig", kubeconfig, "--contexts", "*", "--source", s.url, "-n", s.ns, "--field-manager", s.ns)

	holds(t, v.text("/"), "closed Permission missing", "down Cannot be reached", "fine In sync", "0 or more Drifted")
	holds(t, v.text("/findings?cluster=fine"), "No drift")
	for cluster, why := range map[string]string{"down": "cannot reach the cluster", "closed": "forbidden"} {
		for _, view := range []string{"/?", "/policies?", "/policy?name=p0&", "/findings?", "/object?kind=sa&name=a&", "/ledger?", "/writes?", "/inventory?"} {
			text := v.text(view + "cluster=" + cluster)
			holds(t, text, why)
			showsNone(t, text, "In sync", "No drift", "No writes", "No policies", "None runs here", "matches nothing", "%")
		}
	}
}
