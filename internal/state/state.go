// Package state is what the daemon keeps across restarts: one ConfigMap for each field manager.
package state

import (
	"bytes"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// maxPolicyBytes leaves room for the rest within a ConfigMap's 1 MiB.
const maxPolicyBytes = 800 << 10

// State is what the ConfigMap holds.
type State struct {
	Revision  *Saved   `json:"revision"`
	Kinds     []string `json:"kinds"` // that may carry keys of ours
	LastSweep *Sweep   `json:"lastSweep"`
	Pauses    Pauses   `json:"pauses"`
	Held      []Held   `json:"held"`
	// Locks has a line for each that is missing or stale.
	Locks []string `json:"locks"`
	Observed
	Approval *Approval `json:"-"`
	Failures Failures  `json:"-"`
	// UID is the ConfigMap's.
	UID types.UID `json:"-"`
	// Unconfirmed, if set, names a change of the pauses that no daemon has yet confirmed.
	Unconfirmed string `json:"-"`
	// PollRequest changes whenever the leader is asked to poll the source.
	PollRequest string `json:"-"`
}

// Saved is the revision in force, as the state has it.
type Saved struct {
	ID string `json:"id"`
	// Source says where it came from. A daemon that is given another source does not use it.
	Source string `json:"source"`
	// TooLarge says that its policies did not fit.
	TooLarge bool `json:"tooLarge,omitempty"`
	// Counted says that its changes were within --max-changes when it came into force, or that there was no such cap.
	Counted bool `json:"counted,omitempty"`

	packed []byte
}

// Sweep sums up a sweep.
type Sweep struct {
	Time     time.Time      `json:"time"`
	Revision string         `json:"revision"`
	Summary  report.Summary `json:"summary"`
	// Remaining counts the objects that it left drifted.
	Remaining int      `json:"remaining"`
	Errors    []string `json:"errors"` // the first few
	// Held says that its revision was only counted, and is not in force.
	Held bool `json:"held,omitempty"`
	// Paused says that everything was, so that it wrote nothing.
	Paused bool `json:"paused,omitempty"`
	// Next is when the schedule has the next one, at the latest.
	Next time.Time `json:"next,omitzero"`
}

// NewSaved packs rendered policies.
func NewSaved(id, source string, policies []byte) (*Saved, error) {
	packed := cmstore.Pack(policies)
	if len(packed) > maxPolicyBytes || len(policies) > yamldoc.MaxTotalBytes {
		return &Saved{ID: id, Source: source, TooLarge: true}, nil
	}
	return &Saved{ID: id, Source: source, packed: packed}, nil
}

// ErrTooLarge is the state of a revision whose policies did not fit.
var ErrTooLarge = fmt.Errorf("the policies are too large to save, at more than %d KiB compressed, so a restart needs Git; "+
	"split them between field managers", maxPolicyBytes>>10)

// Policies unpacks the rendered policies. It fails if they were damaged.
func (r *Saved) Policies() ([]byte, error) {
	if r.TooLarge {
		return nil, ErrTooLarge
	}
	var policies bytes.Buffer
	err := cmstore.Unpack(&policies, r.packed, yamldoc.MaxTotalBytes)
	return policies.Bytes(), err
}
