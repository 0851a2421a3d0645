package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func TestEveryRepairIsInAnEventAndInTheHistory(t *testing.T) {
	t.Parallel()
	const objects = 47
	s := newSite(t, team, "target: {kinds: sa, namespaces: $NS, names: a0}, labels: {tier: front}")
	for i := range objects {
		s.add(fmt.Sprint("a", i))
	}
	s.start()
	summary := regexp.MustCompile(`^(\d+) more Events? .*set label team=a \(policy p0\)`)
	sandbox.Eventually(t, "the Events add up", func() bool {
		events, err := s.Client.CoreV1().Events(s.ns).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Repaired"})
		sandbox.Must(t, err)
		total := 0
		for _, e := range events.Items {
			if m := summary.FindStringSubmatch(e.Message); m != nil {
				n, _ := strconv.Atoi(m[1]) // It is digits.
				total += n
			} else {
				holds(t, e.Message, "set label team=a (policy p0)")
				total++
			}
		}
		return total == objects
	})

	writes := func(flags ...string) int {
		return strings.Count(s.cli(append([]string{"history"}, flags...)...), "+ label")
	}
	sandbox.Eventually(t, "the ledger has them", func() bool { return writes("--since", "1h") == objects+1 })
	got := fmt.Sprint(writes("--key", "team"), writes("--policy", "p1"), writes("--key", "t*", "--policy", "p0", "--since", "1h"), writes("--since", "1ns"))
	if want := "47 1 47 0"; got != want {
		t.Fatalf("got %s writes, want %s", got, want)
	}
	holds(t, s.cli("explain", "sa/a0", "-n", s.ns), "policy p1 (", "wants front")
}

func TestUndoWorksWhileTheBadPolicyIsPaused(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	ref := s.add("a")
	s.start()
	bad := s.push(team, "mode: enforce, labels: {foreign: bad}")
	sandbox.Eventually(t, "the bad value is written", func() bool { return s.Get(ref).GetLabels()["foreign"] == "bad" })
	undo := func(exit int) string {
		cmd := program(t, s.Config, "undo", bad, "--field-manager", s.ns, "--state-namespace", s.ns)
		out, _ := cmd.CombinedOutput() // The exit code is checked.
		if cmd.ProcessState.ExitCode() != exit {
			t.Fatalf("want exit %d:\n%s", exit, out)
		}
		return string(out)
	}
	s.cli("pause", "--policy", "p0")
	holds(t, undo(1), "policy p1 is in force")
	s.cli("pause", "--policy", "p1")
	holds(t, undo(0), "resume would have it write label foreign again, on 1 object")
	s.has(ref, "team:a")
	s.cli("resume", "--policy", "p1")
	sandbox.Eventually(t, "it is written again, as was said", func() bool { return s.Get(ref).GetLabels()["foreign"] == "bad" })
}

func TestACheckFailsOnlyForWhatItsRevisionBrought(t *testing.T) {
	t.Parallel()
	const blocked = "target: {kinds: Pod, namespaces: $NS}, mode: enforce, labels: {app: shop"
	s := newSite(t, blocked+"}")
	s.Create(s.expand("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {selector: {app: web, tier: front}, ports: [{port: 80}]}}"))
	s.addPod("first", "app: web, tier: front")
	d := s.start()
	check := func(exit int) string {
		return exits(t, exit, program(t, s.Config, "status", "--check", "--field-manager", s.ns, "--state-namespace", s.ns))
	}
	land := func(specs ...string) {
		d.logs(`"trigger":"new revision","revision":"main@sha1:` + s.push(specs...))
	}
	check(1)
	land(blocked + ", team: a}")
	holds(t, check(0), "1 failed before this revision too")

	t.Log("a restart knows that too, and so does the next revision")
	d.stop()
	d = s.start()
	check(0)
	land(blocked+", team: a}", team)
	check(0)

	land(blocked+", team: a, tier: back}", team)
	check(1)
	d.stop()
	s.start()
	check(1)
}
