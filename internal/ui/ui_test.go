package ui

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metadrift/metadrift/internal/report"
)

// The views are tested in cmd/metadrift, against a real API server.

func TestOnlyLoopbackIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1": true, "::1": true, "localhost": true,
		"": false, "0.0.0.0": false, "::": false, "192.0.2.1": false, "127.0.0.1.example.com": false, "localhost.example.com": false,
	} {
		if isLoopback(host) != want {
			t.Errorf("isLoopback(%q) is not %v", host, want)
		}
	}
}

func TestASlowReadShowsProgressAndHoldsUpNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = 5 * time.Second
		reads := 0
		f := feed[string, int]{read: func(_ context.Context, _ string, progress *report.Progress) int {
			progress.Begin("reading")
			progress.Expect(10)
			progress.Add(4)
			time.Sleep(slow)
			reads++
			return reads
		}}
		began := time.Now()
		if r := f.get(t.Context(), "q"); r.Ready() || !r.Busy || r.Done != 4 || r.Expected != 10 || time.Since(began) != patience {
			t.Fatalf("during the first read: %+v", r)
		}
		time.Sleep(restFactor * slow)
		if r := f.get(t.Context(), "q"); r.Value != 1 || r.Busy || !r.At.Equal(began) {
			t.Fatalf("during the rest: %+v", r)
		}
		time.Sleep(time.Hour)
		asked := time.Now()
		if r := f.get(t.Context(), "q"); r.Value != 1 || !r.Busy || time.Since(asked) > 0 {
			t.Fatalf("after an hour in which nobody asked: %+v", r)
		}
		time.Sleep(2 * slow)
		if r := f.get(t.Context(), "q"); r.Value != 2 {
			t.Fatalf("after the second read: %+v", r)
		}
	})
}

func TestAFeedEndsTheReadsThatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan int, mostQuestions+1)
		f := feed[int, int]{read: func(ctx context.Context, question int, _ *report.Progress) int {
			<-ctx.Done()
			ended <- question
			return 0
		}}
		for question := range mostQuestions + 1 {
			f.get(t.Context(), question)
		}
		if first := <-ended; first != 0 || len(ended) > 0 || len(f.answers) != mostQuestions {
			t.Fatalf("it ended the read of %d and %d others, and keeps %d answers", first, len(ended), len(f.answers))
		}
	})
}
