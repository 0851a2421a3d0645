//go:build unix

package main

import (
	"fmt"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// soakRevision is what differs between the soak's commits.
type soakRevision struct {
	// commit is a label of the Namespaces too. backfill is not, so only a sweep writes it.
	commit, backfill int
	settings, policy string // besides the usual ones
}

const (
	soakTarget = "target: {kinds: [cm, sa, Secret], selector: soak=$NS}, "
	// enforcingPolicy is the name of the first in publish.
	enforcingPolicy = "p0"
)

var soakKinds = []string{"Namespace", "ConfigMap", "ServiceAccount", "Secret"}

// keyOfCommit is a label that only every third commit wants, so that the next one prunes it.
func keyOfCommit(n int) string { return fmt.Sprint("only-", n%3) }

// publish pushes a revision, tells the leader, and returns the commit's hash.
func (s *soak) publish(r soakRevision) string {
	specs := []string{
		soakTarget + "mode: enforce, labels: {enforced: ours}",
		fmt.Sprintf("target: {kinds: [ns, cm, sa, Secret], selector: soak=$NS}, labels: {commit: '%d', %s: v}", r.commit, keyOfCommit(r.commit)),
		soakTarget + "copy: {from: namespaceObject.metadata, labels: team, annotations: 'kubectl.*'}",
		soakTarget + `labels: {chained: {expr: "namespaceObject.metadata.labels.?commit"}, size: {expr: "object.metadata.annotations.size"}}`,
		soakTarget + `labels: {zone: {expr: "lookup('ConfigMap', '$NS', 'settings').data.zone"}}`,
		`target: {kinds: cm, selector: soak=$NS}, labels: {spec: {expr: "object.data.spec"}}`,
		`target: {kinds: sa, selector: soak=$NS}, labels: {listed: {expr: ` +
			`"string(list('ConfigMap', '$NS', {'metadata.labels.member': 'v'}).map(m, int(m.data.count)).max())"}}`,
		soakTarget + fmt.Sprintf("labels: {backfill: '%d'}", r.backfill),
		soakTarget + "mode: enforce, labels: {app: shop, legacy: v}, remove: {labels: hash}",
		soakTarget + "mode: fill, labels: {filled: ours}",
		soakTarget + "labels: {restored: ours}, remove: {labels: unwanted}",
		soakTarget + "preserve: {labels: 'hand-*', annotations: 'kubectl.*', identity: name}",
		"target: {kinds: Secret, selector: soak=$NS, names: o0}, remove: {annotations: " + soakLastApplied + "}",
		soakNodePolicy,
	}
	if r.policy != "" {
		specs = append(specs, soakTarget+r.policy)
	}
	text := sandbox.Settings("prune: true, "+r.settings) + sandbox.Policies("", specs...)
	hash := s.repo.Commit(map[string]string{"p.yaml": s.expand(text)})
	s.hangUp()
	return hash
}

func (s *soak) newCommit() {
	s.revision.commit++
	s.publish(s.revision)
}

// losesLastApplied reports whether a policy removes that annotation, which gives every output the chance to show it.
func losesLastApplied(kind, name string) bool { return kind == "Secret" && name == "o0" }

// expectation says how much of what the policies want has to be there. The zero one excuses only what the
// daemon may put off: removals, and keys that are in a fight.
type expectation struct {
	strict  bool
	excused func(ref, key string) bool // may be nil
}

// awaitConverged asks for no sweep, so an event that was lost shows.
func (s *soak) awaitConverged() {
	s.t.Helper()
	s.awaitConvergedBut(nil)
}

func (s *soak) awaitConvergedBut(excused func(ref, key string) bool) {
	s.t.Helper()
	s.awaitNothing(func() string { return s.firstWrong(expectation{excused: excused}) }, nil)
}

// settle leaves the daemon nothing to do. A commit ends the fights, and a sweep makes the removals.
func (s *soak) settle() {
	s.t.Helper()
	s.newCommit()
	s.awaitConverged()
	s.awaitNothing(func() string { return s.firstWrong(expectation{strict: true}) }, s.hangUp)
	s.awaitNothing(s.firstInTheWay, s.hangUp)
	s.awaitNothing(s.firstWrongNode, s.hangUp)
}

// firstWrong says where the cluster differs from what the policies want, or returns "".
func (s *soak) firstWrong(e expectation) string {
	ofCommit := map[string]string{"commit": strconv.Itoa(s.revision.commit), keyOfCommit(s.revision.commit): "v"}
	if e.strict {
		ofCommit[keyOfCommit(s.revision.commit+1)], ofCommit[keyOfCommit(s.revision.commit+2)] = "", ""
	}
	chains := map[string]bool{}
	for _, name := range s.namespaces {
		namespace := s.history.state("Namespace//" + name)
		if wrong := namespace.lacks(ofCommit, e); wrong != "" {
			return wrong
		}
		chains[name] = namespace.object.GetLabels()["commit"] != ""
	}
	for _, o := range s.objects {
		now := s.history.state(o.ref())
		if now.object == nil || operationOf(now.object) != o.operation {
			return "the history of " + o.ref() + " is behind"
		}
		want := s.wantedOf(o, e.strict)
		maps.Copy(want, ofCommit)
		if chains[o.namespace] {
			want["chained"] = ofCommit["commit"]
		}
		if wrong := now.lacks(want, e); wrong != "" {
			return wrong
		}
		if e.strict && losesLastApplied(o.kind, o.name) && now.object.GetAnnotations()[soakLastApplied] != "" {
			return o.ref() + " still has " + soakLastApplied
		}
	}
	return ""
}

func (s *soak) wantedOf(o *soakObject, strict bool) map[string]string {
	want := map[string]string{
		"team": strconv.Itoa(s.teams[o.namespace]), "zone": strconv.Itoa(s.zone), "backfill": strconv.Itoa(s.revision.backfill),
		"size": strconv.Itoa(o.size), "enforced": "ours", "filled": anyValue, "restored": anyValue, "hand-kept": o.kept,
	}
	switch o.kind {
	case "ConfigMap":
		want["spec"] = strconv.Itoa(o.spec)
	case "ServiceAccount":
		want["listed"] = strconv.Itoa(s.listed)
	}
	if !o.controlled() {
		want["app"], want["legacy"] = "shop", "v"
	}
	if strict {
		want["unwanted"] = ""
	}
	if strict && !o.controlled() {
		want["hash"] = ""
	}
	return want
}

// awaitLabels waits until an object, as it was last touched, has these labels.
func (s *soak) awaitLabels(o *soakObject, want map[string]string) {
	s.t.Helper()
	s.catchUp()
	s.awaitNothing(func() string { return s.history.state(o.ref()).lacks(want, expectation{strict: true}) }, nil)
}

// catchUp waits until the history has checked all that the server has stored so far.
func (s *soak) catchUp() {
	s.t.Helper()
	version := func(o metav1.Object) int {
		n, err := strconv.Atoi(o.GetResourceVersion())
		sandbox.Must(s.t, err)
		return n
	}
	for _, kind := range soakKinds {
		list, err := s.Dynamic.Resource(s.Kind(kind).Resource).List(s.t.Context(), metav1.ListOptions{LabelSelector: "soak=" + s.ns})
		sandbox.Must(s.t, err)
		for _, stored := range list.Items {
			ref := historyRef(&stored)
			s.until("the history of "+ref+" has caught up", func() bool {
				seen := s.history.state(ref).object
				return seen != nil && version(seen) >= version(&stored)
			})
		}
	}
}
