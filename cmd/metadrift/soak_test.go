//go:build unix

package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var (
	soakOperations = flag.Int("soak.operations", 1000, "how many operations the daemon's property test makes, at least")
	soakSeed       = flag.Uint64("soak.seed", 1, "the seed that it draws them from")
	soakOnly       = flag.String("soak.only", "", "a regular expression for the names of the disturbances that it makes")
)

// longestRound is in operations. A disturbance takes seconds, so a long run can afford only one in so many.
const longestRound = 1500

// soak is two replicas, and everyone who makes their life hard. The seed fixes what is done and in which order.
// How that falls among the daemon's own steps differs from run to run. It knows the program only from outside.
type soak struct {
	*site
	random   *rand.Rand
	network  *soakNetwork
	replicas []*replica
	history  *history

	objects        []*soakObject
	namespaces     []string
	controllerUIDs map[string]types.UID

	// revision is the one that should be in force.
	revision soakRevision
	// Each source of a value counts up, so a value that goes back shows.
	operation, zone, listed int
	teams                   map[string]int // by namespace
	member                  string         // the ConfigMap that has listed

	doing string // for the message of a failure
}

type disturbance struct {
	name string
	play func()
}

func TestTheDaemonKeepsItsPromises(t *testing.T) {
	s := newSoak(t)
	s.syncFromScratch()
	s.replicas = []*replica{s.startReplica(), s.startReplica()}
	disturbances := s.disturbances()
	perRound := min(max(*soakOperations/len(disturbances), 1), longestRound)
	for round := 0; round < len(disturbances) || s.operation < *soakOperations; round++ {
		if round%len(disturbances) == 0 {
			s.random.Shuffle(len(disturbances), func(i, j int) { disturbances[i], disturbances[j] = disturbances[j], disturbances[i] })
		}
		s.playRound(perRound, disturbances[round%len(disturbances)])
	}
	s.doing = "the last checks"
	s.checkASweepWritesNothing()
	s.checkTheLedger()
	s.checkNothingIsShown()
	t.Logf("%d operations; %d writes of metadrift's were checked", s.operation, s.history.ourWrites())
}

func (s *soak) disturbances() []disturbance {
	only, err := regexp.Compile(*soakOnly)
	sandbox.Must(s.t, err)
	chosen := slices.DeleteFunc([]disturbance{
		{"restart", s.restartBoth},
		{"kill", s.killTheLeader},
		{"hanging Git", s.failOverWhileGitHangs},
		{"frozen leader", s.freezeTheLeader},
		{"dropped connections", s.network.DropConnections},
		{"no backend", s.loseTheBackend},
		{"refused kind", s.refuseWritesToSecrets},
		{"back-fills", s.changeSourcesDuringBackFills},
		{"lagging watch", s.lagTheWatches},
		{"sync", s.syncBesideTheDaemon},
		{"pause of everything", s.pauseEverything},
		{"pause of an object", s.pauseAnObject},
		{"pause of a policy", s.pauseAPolicy},
		{"pause of revisions", s.pauseRevisions},
		{"bad revision", s.pushABadRevision},
		{"window", s.closeTheWindow},
		{"caps", s.exceedTheCaps},
		{"forget", s.preserveAndForget},
		{"undo", s.undoABadMerge},
	}, func(d disturbance) bool { return !only.MatchString(d.name) })
	if len(chosen) == 0 {
		s.t.Fatalf("no disturbance matches %q", *soakOnly)
	}
	return chosen
}

func (s *soak) playRound(operations int, d disturbance) {
	s.doing = "the round with " + d.name
	started, before := time.Now(), s.random.IntN(operations)
	for range before {
		s.operate()
	}
	d.play()
	for range operations - before {
		s.operate()
	}
	s.gitHangs.Store(false)
	s.awaitConverged()
	s.proxy.Reset() // It would keep every request of a long run.
	s.t.Logf("%s took %.1fs; %d operations so far", s.doing, time.Since(started).Seconds(), s.operation)
}

func newSoak(t *testing.T) *soak {
	s := &soak{
		site: newSite(t), random: rand.New(rand.NewPCG(*soakSeed, 0)), history: newHistory(t),
		teams: map[string]int{}, controllerUIDs: map[string]types.UID{}, doing: "the start",
	}
	s.network = newSoakNetwork(t, s.proxy)
	s.namespaces = []string{s.ns, s.Namespace()}
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {zone: '0'}}"))
	s.addMember()
	for _, namespace := range s.namespaces {
		s.controllerUIDs[namespace] = s.Get(s.Create(fmt.Sprintf(soakController, namespace))[0]).GetUID()
		s.Patch("Namespace/"+namespace, "admin", fmt.Sprintf("{labels: {soak: %s, team: '0'}, annotations: {operation: '0', %s: %s}}",
			s.ns, soakLastApplied, soakAppliedValue))
		for _, kind := range soakKinds[1:] {
			for i := range 10 {
				o := &soakObject{kind: kind, namespace: namespace, name: fmt.Sprint("o", i)}
				o.kept = fmt.Sprint("first-", len(s.objects))
				s.objects = append(s.objects, o)
				s.create(o, map[string]string{"hand-kept": o.kept})
			}
		}
	}
	for _, kind := range soakKinds {
		s.Follow(kind, "soak="+s.ns, s.history.add)
	}
	s.addNodes()
	s.publish(s.revision)
	return s
}

// stopIfBroken ends the run if the history, which has goroutines of its own, has found a broken promise.
func (s *soak) stopIfBroken() {
	s.t.Helper()
	if s.t.Failed() {
		s.t.Fatalf("that was in %s, by operation %d of seed %d", s.doing, s.operation, *soakSeed)
	}
}

// awaitNothing waits until wrong has nothing to say. It calls nudge, which may be nil, at once and then now and again:
// on a busy machine a Lease can lapse at any time, and what the old leader was asked for is then lost.
func (s *soak) awaitNothing(wrong func() string, nudge func()) {
	s.t.Helper()
	var nudged time.Time
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if nudge != nil && time.Since(nudged) > 2*time.Second {
			nudge()
			nudged = time.Now()
		}
		problem := wrong()
		if problem != "" && time.Now().After(deadline) {
			s.t.Errorf("gave up waiting: %s", problem)
		}
		s.stopIfBroken()
		if problem == "" {
			return
		}
	}
}

// insist is awaitNothing for a condition.
func (s *soak) insist(what string, nudge func(), condition func() bool) {
	s.t.Helper()
	s.awaitNothing(func() string {
		if condition() {
			return ""
		}
		return "it is not so that " + what
	}, nudge)
}

func (s *soak) until(what string, condition func() bool) {
	s.t.Helper()
	s.insist(what, nil, condition)
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
