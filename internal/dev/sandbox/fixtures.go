package sandbox

import (
	"flag"
	"fmt"
	"strings"
)

// Policies returns a file of policies named p0, p1 and so on. Each spec is the inside
// of a flow map, and gets this target unless it has one of its own.
func Policies(target string, specs ...string) string {
	var file strings.Builder
	for i, spec := range specs {
		if !strings.Contains(spec, "target:") {
			spec = "target: {" + target + "}, " + spec
		}
		fmt.Fprintf(&file, "{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: p%d}, spec: {%s}}\n---\n", i, spec)
	}
	return file.String()
}

// Settings returns a document that policies can follow. The spec is the inside of a flow map.
func Settings(spec string) string {
	return "{apiVersion: metadrift.dev/v1, kind: MetadataSettings, metadata: {name: settings}, spec: {" + spec + "}}\n---\n"
}

// DeadAPI announces the group dead.example.com, which nothing serves.
const DeadAPI = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.dead.example.com},
  spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
    insecureSkipTLSVerify: true, service: {namespace: default, name: none}}}`

// ClusterCRD defines a cluster-scoped kind, at the version v1.
func ClusterCRD(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
  spec: {group: %[1]s, scope: Cluster, names: {kind: %[2]s, plural: %[3]ss},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		group, kind, strings.ToLower(kind))
}

// SeedRapid has a package's property tests try the same cases on every run.
// Call it before the flags are parsed, so that -rapid.seed and -rapid.checks can still choose others.
func SeedRapid(checks int) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
