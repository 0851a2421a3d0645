package apply_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

func (s *subject) yields(keys ...string) {
	s.t.Helper()
	owned, err := ownership.Ours(s.change().Object, us)
	sandbox.Must(s.t, err)
	if len(owned) != len(keys) || slices.ContainsFunc(keys, func(k string) bool { return owned[key(k)] != ownership.Yielding }) {
		s.t.Fatalf("we own %v, want yielding claims on %v", owned, keys)
	}
}

func TestAYieldingClaimProtectsItsMapAndConflictsWithNobody(t *testing.T) {
	s := withUnownedKeys(t)
	s.Apply(s.ref, "deployer", "annotations: {theirs: v}, labels: {theirs: v}")
	s.guard = true
	s.do("team=a", "@team=a")
	s.yields("team", "@team")
	s.Apply(s.ref, "deployer", "")
	s.has("foreign=v", "@foreign=v", "team=a", "@team=a")

	s.do("team=b")
	s.yields("team", "@team")
	sandbox.Must(t, s.TryApply(s.ref, "deployer", "labels: {team: theirs}"))
	s.yields("@team")
	s.do("~@team")
	s.yields()
	s.has("foreign=v", "@foreign=v", "team=theirs", "@team=a")
}

func TestAnApplierThatLosesItsOnlyKeyIsNotForgotten(t *testing.T) {
	s := configMap(t, "")
	s.Apply(s.ref, "deployer", "labels: {team: theirs}")
	s.do("team=a")
	s.do("team=b")
	sandbox.Must(t, s.TryApply(s.ref, "deployer", "labels: {team: theirs}"))
}

func TestAWriteBetweenTheTwoRequestsIsNeitherLostNorClaimed(t *testing.T) {
	s := configMap(t, "")
	s.Apply(s.ref, "deployer", "labels: {theirs: v}")
	proxy := s.Proxy(s.config)
	s.config = proxy.Config
	meddle := sync.OnceFunc(func() { s.Apply(s.ref, "another", "labels: {tier: theirs}") })
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Content-Type") == "application/json-patch+json" {
			meddle()
		}
		return false
	})
	s.do("team=a", "tier=ours")
	s.yields("team")
	s.has("theirs=v", "team=a", "tier=theirs")
	if got := managers(s.Get(s.ref).GetManagedFields()); !slices.Contains(got, "another") || !slices.Contains(got, "deployer") {
		t.Fatalf("the managers are %v", got)
	}
}

func TestAKeyThatIsHandedOverIsNotDeletedOnTheWay(t *testing.T) {
	for _, claim := range []ownership.Claim{ownership.Ordinary, ownership.Yielding} {
		s := configMap(t, "")
		if claim == ownership.Ordinary {
			s.do("team=a")
		}
		s.Apply(s.ref, "deployer", "labels: {theirs: v}")
		if claim == ownership.Yielding {
			s.do("team=a")
		}
		c := s.change()
		c.PutBack = map[policies.Key]string{key("team"): "a"}
		if errs := s.write(c); len(errs) > 0 {
			t.Fatal(errs)
		}
		s.has("theirs=v", "team=a")
		s.yields()
		if others, _ := ownership.Others(s.change().Object, us); !slices.Equal(others[key("team")], []string{us + "-restored"}) {
			t.Fatalf("its managers are %v", others)
		}
		sandbox.Must(t, s.TryApply(s.ref, "deployer", "labels: {team: theirs}"))
	}
}
