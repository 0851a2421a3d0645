package reconcile

import (
	"slices"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/object"
)

func TestANewNodeHasTheRightOfWayUntilItsTurnEndsOrHangs(t *testing.T) {
	var a arrivals
	now, quick, hanging := time.Now(), object.NewID(cluster.NodeKind, "", "quick"), object.NewID(cluster.NodeKind, "", "hanging")
	a.begin(quick, now)
	got := []bool{a.any(now)}
	a.end(quick)
	got = append(got, a.any(now))
	a.begin(hanging, now)
	got = append(got, a.any(now.Add(longestRightOfWay)), a.any(now.Add(2*longestRightOfWay)))
	if want := []bool{true, false, true, false}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
