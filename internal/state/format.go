package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/internal/report"
)

const (
	formatVersion = 1

	revisionKey = "revision"
	policiesKey = "policies.yaml.gz"
	kindsKey    = "kinds"
	sweepKey    = "lastSweep"
	heldKey     = "held"
	approvalKey = "approval"
	locksKey    = "locks"
	observedKey = "observed"
	failuresKey = "failures"
	// pollKey changes with each request for a poll: from status, or from a replica that does not lead and got a push hook.
	pollKey = "poll"
	// pausesKey is read and written by itself, so that an emergency stop works whatever is wrong with the rest.
	pausesKey = "pauses"
	// unconfirmedKey is written with each change of the pauses, and deleted by the leader once that is in effect.
	unconfirmedKey = "unconfirmed"
)

func unreadable(m *corev1.ConfigMap, problem string) error {
	return fmt.Errorf("the state in ConfigMap %s/%s %s, or delete all its data to start afresh", m.Namespace, m.Name, problem)
}

func corrupt(m *corev1.ConfigMap, key string, err error) error {
	return unreadable(m, fmt.Sprintf("is corrupt, in %q (%v), and is left as it is; correct that key", key, err))
}

// decode reads a ConfigMap. Even with an error, Pauses is set: to a pause of everything if they cannot be read.
func decode(m *corev1.ConfigMap) (State, error) {
	pauses, err := decodePauses(m)
	s := State{Pauses: pauses, Unconfirmed: m.Data[unconfirmedKey], UID: m.UID, PollRequest: m.Data[pollKey]}
	if err == nil && !cmstore.Empty(m) { // It is installed empty.
		err = s.decodeFields(m)
	}
	if err != nil {
		return State{Pauses: pauses, Unconfirmed: s.Unconfirmed}, err
	}
	return s, nil
}

func decodePauses(m *corev1.ConfigMap) (p Pauses, err error) {
	if text, ok := m.Data[pausesKey]; ok {
		if err := json.Unmarshal([]byte(text), &p); err != nil {
			return Pauses{All: true}, corrupt(m, pausesKey, fmt.Errorf("%w, so everything counts as paused", err))
		}
	}
	return p, nil
}

func (s *State) decodeFields(m *corev1.ConfigMap) error {
	switch err := cmstore.CheckVersion(m, formatVersion); {
	case errors.Is(err, cmstore.ErrNoVersion):
		return corrupt(m, cmstore.VersionKey, err)
	case err != nil:
		return unreadable(m, err.Error())
	}
	fields := s.fields()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if text, ok := m.Data[key]; ok {
			if err := json.Unmarshal([]byte(text), fields[key]); err != nil {
				return corrupt(m, key, err)
			}
		}
	}
	if s.Revision != nil && !s.Revision.TooLarge {
		s.Revision.packed = m.BinaryData[policiesKey]
		if _, err := s.Revision.Policies(); err != nil {
			return corrupt(m, policiesKey, err)
		}
	}
	return nil
}

// fields are the JSON keys besides the pauses.
func (s *State) fields() map[string]any {
	return map[string]any{
		revisionKey: &s.Revision, kindsKey: &s.Kinds, sweepKey: &s.LastSweep, heldKey: &s.Held, approvalKey: &s.Approval, locksKey: &s.Locks,
		observedKey: &s.Observed, failuresKey: &s.Failures,
	}
}

// begin gives a ConfigMap that has no data its version.
func begin(m *corev1.ConfigMap) {
	if cmstore.Empty(m) {
		m.Data = cmstore.Versioned(formatVersion).Data
	} else if m.Data == nil {
		m.Data = map[string]string{}
	}
}

func (s State) encode(m *corev1.ConfigMap) error {
	begin(m)
	m.BinaryData = nil
	s.Kinds = report.NotNull(s.Kinds)
	for key, value := range s.fields() {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		m.Data[key] = string(text)
	}
	if len(s.Held) == 0 {
		delete(m.Data, heldKey)
	}
	if reflect.ValueOf(s.Observed).IsZero() {
		delete(m.Data, observedKey)
	}
	if s.Failures.Revision == "" {
		delete(m.Data, failuresKey)
	}
	if len(s.Locks) == 0 {
		delete(m.Data, locksKey)
	}
	if s.Approval == nil {
		delete(m.Data, approvalKey)
	}
	if s.Revision != nil && !s.Revision.TooLarge {
		m.BinaryData = map[string][]byte{policiesKey: s.Revision.packed}
	}
	return s.Pauses.encode(m)
}

func (p Pauses) encode(m *corev1.ConfigMap) error {
	delete(m.Data, pausesKey)
	if len(p.Selectors()) == 0 {
		return nil
	}
	text, err := json.Marshal(p)
	m.Data[pausesKey] = string(text)
	return err
}
