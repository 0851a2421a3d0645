package dump

import (
	"strings"
	"testing"
)

func TestManifestsAndBundles(t *testing.T) {
	const (
		web      = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  labels:\n"
		widget   = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n"
		node     = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}`
		template = "---\n# Source: shop/templates/empty.yaml\n---\n# Source: shop/templates/web.yaml\n" + web + "---\n" + widget + "---\n" + node
		crd      = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
			"spec: {group: example.com, scope: Cluster, names: {kind: Widget}}\n---\n"
	)
	for name, c := range map[string]struct {
		files           map[string]string
		namespace, want string
	}{
		"helm template":         {map[string]string{"d.yaml": template}, "shop", "deployments deployments/shop/web nodes nodes//n1 widgets widgets/shop/w"},
		"without -n":            {map[string]string{"d.yaml": template}, "", "pass -n"},
		"a cluster-scoped CRD":  {map[string]string{"d.yaml": crd + widget}, "shop", "widgets//w"},
		"a hook with no name":   {map[string]string{"d.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}"}, "shop", "jobs/shop/migrate-"},
		"what a server printed": {map[string]string{"d.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, resourceVersion: '1'}}"}, "shop", "widgets//w"},
		"a kustomization": {map[string]string{
			"kustomization.yaml": "{resources: [base], namespace: prod, labels: [{pairs: {k: built}}]}", "unused.yaml": node,
			"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web,
		}, "", "deployments deployments/prod/webbuilt"},
		"a remote base": {map[string]string{
			"kustomization.yaml": "resources: [base]", "base/kustomization.yaml": "resources: ['http://127.0.0.1:1/x.yaml']",
		}, "", "base/kustomization.yaml: it names a URL"},
		"a remote file":          {map[string]string{"kustomization.yaml": "configMapGenerator: [{name: a, files: ['k=http://127.0.0.1:1/x']}]"}, "", "it names a URL"},
		"a chart":                {map[string]string{"Chart.yaml": "name: shop"}, "", "pipe in the output of helm template"},
		"a plugin":               {map[string]string{"kustomization.yaml": "transformers: [t.yaml]"}, "", "it has plugins or charts"},
		"a build that fails":     {map[string]string{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": "data: [hunter2"}, "", "kustomize cannot build it"},
		"an object among others": {map[string]string{"n.json": node, "x.json": `{"a": 1}` + node}, "", "x.json:1: it lacks apiVersion"},
		"an object cut short":    {map[string]string{"n.json": node, "x.json": node[:40]}, "", "is cut short"},
		"an object with no kind": {map[string]string{"n.json": node, "x.json": `[{"metadata": {"name": "a", "uid": "u"}}]`}, "", "x.json:1: item 1: it lacks apiVersion"},
		"a support bundle": {map[string]string{
			"cluster-resources/nodes.json": node, "cluster-resources/pods-errors.json": `["forbidden"]`, "analysis.json": `[{"name": "a", "severity": "warn"}]`,
			"cluster-resources/resources.json": `[{"kind": "APIResourceList", "apiVersion": "v1", "resources": []}]`,
			"version.yaml":                     "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nmetadata:\n  creationTimestamp: null\nspec: {versionNumber: 1}\n",
		}, "", "nodes nodes//n1 skipped 4 files with no Kubernetes objects"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := contentsIn(t, c.namespace, c.files); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
