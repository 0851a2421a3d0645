//go:build browser

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var screenshots = flag.String("screenshots", "", "a folder to save a picture of each view in")

const platformPolicies = `
{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: workers},
 spec: {target: {kinds: Node, names: "worker-*"}, labels: {node-role.kubernetes.io/compute: "", pool: general}, taints: {"dedicated:PreferNoSchedule": apps}}}
---
{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: owners},
 spec: {target: {kinds: sa, namespaces: [shop, payments, search]}, copy: {from: namespaceObject.metadata, labels: team}}}
---
{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: cost-centers},
 spec: {target: {kinds: sa, namespaces: [shop, payments]}, mode: audit, require: {labels: cost-center}}}
---
{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: environment},
 spec: {target: {kinds: ns, names: [shop, payments, search]}, mode: enforce, labels: {environment: %s}}}
`

// busyCluster has something of everything: drift, a held revision, a pause, and a tenant's install.
func busyCluster(t *testing.T) *site {
	s := newSiteOn(t, ownCluster(t), team)
	s.Create("{apiVersion: v1, kind: Namespace, metadata: {name: metadrift}}")
	for n, namespace := range []string{"shop", "payments", "search", "legacy"} {
		s.Create(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %[1]s, environment: prod}}}", namespace))
		for i := range 60 - 13*n {
			labels := map[bool]string{true: fmt.Sprintf("cost-center: cc-%d", 10+n), false: "Team: " + namespace}[i%5 > n]
			s.CreateAs("helm", fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: app-%02d, namespace: %s, labels: {%s}}}", i, namespace, labels))
		}
	}
	for i := range 12 {
		s.CreateAs("kubelet", fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: worker-%d, labels: {kubernetes.io/os: linux}, annotations: {note: '<img src=x onerror=alert(1)>'}}}", i))
	}
	s.Patch("Node/worker-3", "kubectl-label", "{labels: {pool: gpu}}")
	s.repo.Commit(map[string]string{"p.yaml": fmt.Sprintf(platformPolicies, "production")})
	startReplica(t, s.Config, "run", s.url, "--interval", "300ms", "--state-namespace", "metadrift").ready()
	tenant := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": sandbox.Policies("kinds: cm", team)})
	startReplica(t, s.Config, "run", tenant, "-n", "search", "--field-manager", "search", "--state-namespace", "search").ready()
	exits(t, 0, program(t, s.Config, "pause", "node/worker-7", "--reason", "kernel upgrade"))
	s.repo.Commit(map[string]string{"p.yaml": sandbox.Settings("maxChanges: 2") + fmt.Sprintf(platformPolicies, "live")})
	sandbox.Eventually(t, "the revision is held", func() bool { return strings.Contains(exits(t, 0, program(t, s.Config, "status")), "Held:") })
	return s
}

// tab is one of Chromium's. Any failure is fatal to t.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.StartTimeout(2*time.Minute))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx, chromedp.Navigate("about:blank")); err != nil {
		t.Fatalf("Chromium did not start; put chromium or google-chrome on PATH: %v", err)
	}
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	sandbox.Must(b.t, chromedp.Do(b.ctx, steps...))
}

// await waits for a condition in JavaScript. It cannot be evaluated while one page gives way to the next.
func (b tab) await(condition string) {
	b.t.Helper()
	sandbox.Eventually(b.t, condition, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds
	})
}

func (b tab) awaitText(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.await(`document.querySelector("#age:not([data-waiting])")`)
}

// complaints collects what the browser says of a page, such as that the content security policy has blocked something.
func (b tab) complaints() func() []string {
	var mu sync.Mutex
	var all []string
	messages := chromedp.Console(b.ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			mu.Lock()
			all = append(all, message.String())
			mu.Unlock()
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

func (b tab) look(scheme string, width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 640))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	sandbox.Must(b.t, err)
}

func (b tab) save(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		sandbox.Must(b.t, err)
		sandbox.Must(b.t, os.MkdirAll(*screenshots, 0o755))
		sandbox.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

func TestThePageInABrowser(t *testing.T) {
	s, b := busyCluster(t), openTab(t)
	proxy := s.Proxy(s.Config)
	stranger := s.Account("legacy", `[{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	kubeconfig := kubeconfigOf(t, map[string]*rest.Config{"prod-eu": proxy.Config, "prod-us": unreachable(s.Config), "staging": stranger})
	one := startUI(t, proxy.Config)
	fleet := startUI(t, s.Config, "--kubeconfig", kubeconfig, "--contexts", "*")
	complaints := b.complaints()

	t.Log("every view fits the screen, in light and dark")
	for name, address := range map[string]string{
		"overview": one.url("/"), "fleet": fleet.url("/"), "policies": one.url("/policies"), "policy": one.url("/policy?name=workers"),
		"findings": one.url("/findings"), "no-findings": one.url("/findings?q=nothing"), "object": one.url("/object?kind=node&name=worker-3"),
		"revisions": one.url("/ledger"), "writes": one.url("/writes?key=e*"), "inventory": one.url("/inventory?kinds=sa&require=cost-center"),
	} {
		b.open(address)
		for _, look := range []struct {
			name, scheme, background string
			width                    int64
		}{{"light", "light", "245", 1200}, {"dark", "dark", "15", 1200}, {"phone", "light", "245", 375}} {
			b.look(look.scheme, look.width)
			b.await(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.startsWith("rgb(%s,")`, look.background))
			b.save(name + "-" + look.name)
			b.await(fmt.Sprintf(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector("main img") /* %s, %s */`, name, look.name))
		}
	}

	t.Log("a refresh keeps what is being typed, and the keyboard is enough")
	b.look("light", 1200)
	b.open(one.url("/findings?status=conflict"))
	// KeyEvent would send the character by itself, where a keyboard lets the page swallow it.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	sandbox.Must(t, err)
	b.do(chromedp.KeyEvent("worker"))
	s.Patch("Node/worker-5", "kubectl-label", "{labels: {pool: batch}}")
	b.awaitText("worker-5")
	b.do(chromedp.KeyEvent("-5\r"))
	b.await(`location.search.includes("q=worker-5") && document.querySelectorAll("tbody tr").length == 1`)
	b.do(chromedp.Focus(chromedp.CSS("tbody a")), chromedp.KeyEvent("\r"))
	b.awaitText("wants general")

	t.Log("a command is copied, or where the browser forbids that, selected")
	b.do(chromedp.Click(chromedp.CSS("[data-copy]")))
	b.await(`document.querySelector("[data-copied]") || String(getSelection()).startsWith("metadrift pause Node/worker-5")`)
	if said := complaints(); len(said) > 0 || len(proxy.Writes()) > 0 {
		t.Fatalf("the browser said %q, and the cluster got %q", said, proxy.Writes())
	}

	t.Log("it says so when its server has gone")
	one.Kill()
	b.awaitText("no longer answers")
}
