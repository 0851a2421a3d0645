//go:build unix

package main

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// soakController controls the Secrets. Its selector is one that an overwrite, a removal and an addition would each leave.
const soakController = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: controller, namespace: %s}, spec: {replicas: 0,
  selector: {matchLabels: {app: web, hash: abc}, matchExpressions: [{key: legacy, operator: DoesNotExist}]},
  template: {metadata: {labels: {app: web, hash: abc}}, spec: {containers: [{name: c, image: i}]}}}}`

type soakObject struct {
	kind, namespace, name string
	operation             int    // the last that touched it
	size, spec            int    // its annotation; a ConfigMap's data
	kept                  string // its preserved label
}

func (o *soakObject) ref() string { return o.kind + "/" + o.namespace + "/" + o.name }

// arguments name it to a command.
func (o *soakObject) arguments() []string {
	return []string{strings.ToLower(o.kind) + "/" + o.name, "-n", o.namespace}
}

func (o *soakObject) controlled() bool { return o.kind == "Secret" }

var losableLabels = []string{"commit", "team", "chained", "size", "zone", "spec", "listed", "enforced", "filled", "restored", "hand-kept"}

// operate does one thing at random. A change of a source has many objects written again, so those are rare.
func (s *soak) operate() {
	namespace := pick(s.random, s.namespaces...)
	switch n := s.random.IntN(1000); {
	case n < 3:
		s.operation++
		s.newCommit()
	case n < 10:
		s.changeTeam(namespace)
	case n < 12:
		s.editNamespace(namespace, "commit: null")
	case n < 15:
		s.changeZone()
	case n < 19:
		s.changeTheList()
	default:
		s.meddle(1)
	}
}

// meddle makes operations that each touch one object, and leave the revision and the sources alone.
func (s *soak) meddle(operations int) {
	for range operations {
		s.stopIfBroken()
		switch o, n := pick(s.random, s.objects...), s.random.IntN(100); {
		case n < 5:
			s.recreate(o)
		case n < 13:
			o.size++
			s.edit(o, "")
		case n < 38:
			s.edit(o, fmt.Sprintf("%s: theirs-%d", pick(s.random, "enforced", "filled", "restored", "unwanted", "foreign"), s.operation))
		case n < 41:
			s.loseAll(o)
		case n < 58:
			s.edit(o, pick(s.random, losableLabels...)+": null")
		case n < 73:
			o.spec++
			s.edit(o, "")
		case n < 78:
			s.deploy(o)
		case n < 90:
			s.meddleWithANode()
		default:
			s.edit(o, "") // It moves the resourceVersion under a write of ours.
		}
	}
}

// edit patches some labels, and stores the object's size and spec.
func (s *soak) edit(o *soakObject, labels string) {
	s.operation++
	o.operation = s.operation
	patch := fmt.Sprintf("metadata: {labels: {%s}, annotations: {operation: '%d', size: '%d'}}", labels, o.operation, o.size)
	if o.kind == "ConfigMap" {
		patch += fmt.Sprintf(", data: {spec: '%d'}", o.spec)
	}
	s.PatchObject(o.ref(), "rival", "{"+patch+"}")
}

// deploy has another tool apply to an object, so that our claims on it have to yield until it is re-created.
func (s *soak) deploy(o *soakObject) {
	s.operation++
	o.operation = s.operation
	s.Apply(o.ref(), "deployer", fmt.Sprintf("annotations: {operation: '%d', deployed: v}", o.operation))
}

// firstInTheWay names an object on which that tool's unforced apply would fail because of us, or returns "".
func (s *soak) firstInTheWay() string {
	for _, o := range s.objects {
		u := s.Get(o.ref())
		if u.GetAnnotations()["deployed"] == "" {
			continue
		}
		resource, name := s.Resource(o.ref())
		body := fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {labels: {%s: deployed}}}", o.kind, strings.Join(losableLabels, ": deployed, "))
		_, err := resource.Patch(s.t.Context(), name, types.ApplyPatchType, []byte(body), metav1.PatchOptions{FieldManager: "deployer", DryRun: []string{metav1.DryRunAll}})
		if strings.Contains(fmt.Sprint(err), `with "`+s.ns) {
			return fmt.Sprint(o.ref(), ": ", err)
		}
	}
	return ""
}

func (s *soak) loseAll(o *soakObject) { s.edit(o, strings.Join(losableLabels, ": null, ")+": null") }

func (s *soak) recreate(o *soakObject) {
	s.operation++
	s.history.expectDeletion(o.ref())
	s.Delete(o.ref())
	s.create(o, nil)
}

func (s *soak) create(o *soakObject, more map[string]string) {
	o.operation = s.operation
	operation := strconv.Itoa(o.operation)
	labels := map[string]string{"soak": s.ns, "foreign": "v", "app": "web", "hash": "abc", "cost": o.name + "-" + operation, "note": operation}
	maps.Copy(labels, more)
	u := &unstructured.Unstructured{}
	u.SetAPIVersion("v1")
	u.SetKind(o.kind)
	u.SetName(o.name)
	u.SetLabels(labels)
	u.SetAnnotations(map[string]string{"operation": operation, "size": strconv.Itoa(o.size), soakLastApplied: soakAppliedValue})
	u.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: o.namespace, UID: "bystander"}})
	switch o.kind {
	case "ConfigMap":
		u.Object["data"] = map[string]any{"spec": strconv.Itoa(o.spec)}
	case "Secret":
		u.Object["stringData"] = map[string]any{"password": soakSecretData}
	}
	if o.controlled() {
		controller := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "controller", UID: s.controllerUIDs[o.namespace]}
		controller.Controller = new(true)
		u.SetOwnerReferences(append(u.GetOwnerReferences(), controller))
	}
	resource, _ := s.Resource(o.ref())
	_, err := resource.Create(s.t.Context(), u, metav1.CreateOptions{FieldManager: "creator"})
	sandbox.Must(s.t, err)
}

func (s *soak) editNamespace(name, labels string) {
	s.operation++
	s.Patch("Namespace/"+name, "admin", fmt.Sprintf("{labels: {%s}, annotations: {operation: '%d'}}", labels, s.operation))
}

func (s *soak) changeTeam(namespace string) {
	s.teams[namespace]++
	s.editNamespace(namespace, fmt.Sprintf("team: '%d'", s.teams[namespace]))
}

func (s *soak) changeZone() {
	s.operation++
	s.zone++
	s.PatchObject("ConfigMap/"+s.ns+"/settings", "admin", fmt.Sprintf("{data: {zone: '%d'}}", s.zone))
}

// changeTheList edits its member, or has another enter before that one leaves.
func (s *soak) changeTheList() {
	s.operation++
	s.listed++
	if old := s.member; s.listed%2 == 0 {
		s.addMember()
		s.Delete(old)
	} else {
		s.PatchObject(old, "admin", fmt.Sprintf("{data: {count: '%d'}}", s.listed))
	}
}

func (s *soak) addMember() {
	const member = "{apiVersion: v1, kind: ConfigMap, metadata: {name: member-%d, namespace: %s, labels: {member: v}}, data: {count: '%[1]d'}}"
	s.member = s.Create(fmt.Sprintf(member, s.listed, s.ns))[0]
}
