package main

import (
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func TestALockOnAPreserveGlobLetsAToolRemoveItsTrackingKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: cm, namespaces: $NS}, preserve: {labels: ['*', helm.sh/named], annotations: '*'}, lock: deny",
		"target: {kinds: sa, namespaces: $NS}, "+probePolicy)
	const keys = "labels: {status: v, helm.sh/chart: v, helm.sh/named: v}, annotations: {status: v, meta.helm.sh/release-name: v}"
	const plain, release = "plain", "sh.helm.release.v1.web.v1"
	for _, name := range []string{plain, release} {
		s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS, " + keys + "}}"))
	}
	s.lock()
	alice := s.user("alice")
	for _, c := range []struct {
		name, removal string
		locked        bool
	}{
		{plain, `{"labels": {"status": null}}`, true},
		{plain, `{"labels": {"helm.sh/named": null}}`, true},
		{plain, `{"labels": {"helm.sh/chart": null}}`, false},
		{plain, `{"annotations": {"meta.helm.sh/release-name": null}}`, false},
		{release, `{"labels": {"status": null}}`, false},
		{release, `{"annotations": {"status": null}}`, true},
	} {
		sandbox.Eventually(t, c.name+" "+c.removal, func() bool {
			return strings.HasPrefix(alice.try("ConfigMap/"+s.ns+"/"+c.name, c.removal), "refused") == c.locked
		})
	}
}
