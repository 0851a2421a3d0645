package sandbox

import (
	"os/exec"
)

// HelmRelease is a release of a chart with one ConfigMap, whose metadata is the chart's only value.
type HelmRelease struct {
	// Ref is the ConfigMap's.
	Ref string

	actor            Actor
	namespace, chart string
}

// HelmRelease installs nothing yet.
func (a Actor) HelmRelease(namespace string) HelmRelease {
	return HelmRelease{Ref: "ConfigMap/" + namespace + "/shop", actor: a, namespace: namespace, chart: WriteFiles(a.t, TempDir(a.t), map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
		"templates/shop.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {{merge (dict "name" "shop") (fromYaml .Values.metadata) | toJson}}
data: {revision: "{{.Release.Revision}}"}
`,
	})}
}

// Upgrade installs or upgrades the release with one of Helm's programs. The metadata is as in "labels: {a: b}".
func (r HelmRelease) Upgrade(helm, metadata string, flags ...string) {
	r.actor.t.Helper()
	r.run(helm, append([]string{"upgrade", "--install", "shop", r.chart, "--set-literal", "metadata={" + metadata + "}"}, flags...))
}

// Rollback goes back one revision.
func (r HelmRelease) Rollback(helm string) {
	r.actor.t.Helper()
	r.run(helm, []string{"rollback", "shop"})
}

func (r HelmRelease) run(helm string, args []string) {
	r.actor.t.Helper()
	cmd := exec.Command(helm, append(args, "--namespace", r.namespace)...)
	cmd.Env = []string{"HOME=" + TempDir(r.actor.t), "KUBECONFIG=" + r.actor.Kubeconfig}
	if out, err := cmd.CombinedOutput(); err != nil {
		r.actor.t.Fatalf("helm %v: %v\n%s", args, err, out)
	}
}
