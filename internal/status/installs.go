package status

import (
	"fmt"

	"github.com/metadrift/metadrift/internal/state"
)

// Others are a cluster's installs besides the one that a command works on. Anyone who may create a ConfigMap can
// add to them, so they are only ever shown.
type Others struct {
	Installs []Install `json:"otherInstalls"`
	// Unlisted, if set, is why there may be more.
	Unlisted string `json:"otherInstallsError,omitempty"`
}

// Install is a daemon or a CronJob, as its own objects describe it.
type Install struct {
	Manager   string       `json:"fieldManager"`
	Namespace string       `json:"namespace"`
	Pauses    state.Pauses `json:"pauses"`
	// Error is why its pauses are not known.
	Error string `json:"error,omitempty"`
	// Status is nil if it has no state, as a CronJob need not, or that cannot be read.
	Status *Status `json:"-"`
}

func (i Install) String() string { return fmt.Sprintf("%s in namespace %s", i.Manager, i.Namespace) }

// Obeys reports whether the install is known to be stopped by this pause, or by that of everything.
func (i Install) Obeys(s state.Selector) bool { return i.Pauses.All || i.Pauses.Has(s) }

func (o Others) lines() (lines []string) {
	for _, i := range o.Installs {
		if i.Error != "" {
			lines = append(lines, fmt.Sprintf("%s; its pauses are not known: %s", i, i.Error))
		} else {
			lines = append(lines, fmt.Sprintf("%s; paused: %s", i, i.Pauses))
		}
	}
	if o.Unlisted != "" {
		lines = append(lines, o.Unlisted)
	}
	return lines
}
