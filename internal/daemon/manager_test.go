package daemon

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/revision"
)

func TestWhileGitIsDownASavedRevisionGivesTheDefaultFieldManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, asked := newFieldManager(""), 0
		name := m.await(t.Context(), func() bool {
			asked++
			return asked == 3
		})
		if name != drift.DefaultManager || asked != 3 {
			t.Fatalf("got %q after %d readings of the state", name, asked)
		}
		_, err := m.checking(func(context.Context) (*revision.Revision, error) {
			return &revision.Revision{Settings: revision.Settings{Manager: "other"}}, nil
		})(t.Context())
		if err == nil {
			t.Fatal("it took a revision with another field manager")
		}
	})
}
