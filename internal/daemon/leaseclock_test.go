package daemon

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestTheLeaseRunsFromWhenItsRenewalWasSent(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	lease := &leaseClock{clock: clock, deadline: 10 * time.Second}
	expect := func(held bool, when string) {
		t.Helper()
		if got := lease.expired(); got != held {
			t.Fatalf("%s, the answer is %v", when, got)
		}
	}
	expect(true, "before it is won")
	lease.renew(clock.Now())
	clock.Step(6 * time.Second)
	sent := clock.Now()
	clock.Step(3 * time.Second)
	lease.renew(sent)
	clock.Step(6 * time.Second)
	expect(false, "9 seconds after a renewal was sent")
	clock.Step(time.Second)
	expect(true, "10 seconds after it was sent, and 7 after its answer")
}

func TestARenewalAfterAFreezeDoesNotBringTheLeaseBack(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	lease := &leaseClock{clock: clock, deadline: 10 * time.Second}
	lease.renew(clock.Now())
	clock.Step(time.Hour)
	lease.renew(clock.Now())
	if !lease.expired() {
		t.Fatal("it holds, though another replica may have led meanwhile")
	}
}
