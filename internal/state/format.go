package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/metadrift/metadrift/internal/report"
)

const (
	formatVersion = 1

	versionKey  = "version"
	revisionKey = "revision"
	policiesKey = "policies.yaml.gz"
	kindsKey    = "kinds"
	sweepKey    = "lastSweep"
	heldKey     = "held"
	approvalKey = "approval"
	locksKey    = "locks"
	observedKey = "observed"
	// pollKey changes with each request for a poll: from status, or from a replica that does not lead and got a push hook.
	pollKey = "poll"
	// pausesKey keeps its name and meaning in every later version, so that any release honours an emergency stop.
	pausesKey = "pauses"
	// unconfirmedKey is written with each change of the pauses, and deleted by the leader once that is in effect.
	unconfirmedKey = "unconfirmed"
)

// decode reads a ConfigMap. Even with an error, Pauses is set: to a pause of everything if they cannot be read.
func decode(m *corev1.ConfigMap) (State, error) {
	s := State{Unconfirmed: m.Data[unconfirmedKey], UID: m.UID, PollRequest: m.Data[pollKey]}
	refuse := func(format string, args ...any) (State, error) {
		return State{Pauses: s.Pauses, Unconfirmed: s.Unconfirmed}, fmt.Errorf("the state in ConfigMap %s/%s %s", m.Namespace, m.Name, fmt.Sprintf(format, args...))
	}
	corrupt := func(key string, err error) (State, error) {
		return refuse("is corrupt, in %q (%v), and is left as it is; correct that key, or delete all its data to start afresh", key, err)
	}
	if text, ok := m.Data[pausesKey]; ok {
		if err := json.Unmarshal([]byte(text), &s.Pauses); err != nil {
			s.Pauses = Pauses{All: true}
			return corrupt(pausesKey, fmt.Errorf("%w, so everything counts as paused", err))
		}
	}
	switch version, err := strconv.Atoi(m.Data[versionKey]); {
	case len(m.Data)+len(m.BinaryData) == 0:
		return s, nil // as installed
	case err != nil || version < 1:
		return corrupt(versionKey, errors.New("not a version number"))
	case version > formatVersion:
		return refuse("is from a newer release, in format %d, and is left as it is; "+
			"run that release, or delete all its data to start afresh", version)
	}
	fields := s.fields()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if text, ok := m.Data[key]; ok {
			if err := json.Unmarshal([]byte(text), fields[key]); err != nil {
				return corrupt(key, err)
			}
		}
	}
	if s.Revision != nil && !s.Revision.TooLarge {
		s.Revision.packed = m.BinaryData[policiesKey]
		if _, err := s.Revision.Policies(); err != nil {
			return corrupt(policiesKey, err)
		}
	}
	return s, nil
}

// fields are the JSON keys besides the pauses.
func (s *State) fields() map[string]any {
	return map[string]any{
		revisionKey: &s.Revision, kindsKey: &s.Kinds, sweepKey: &s.LastSweep, heldKey: &s.Held, approvalKey: &s.Approval, locksKey: &s.Locks,
		observedKey: &s.Observed,
	}
}

func (s State) encode(m *corev1.ConfigMap) error {
	if m.Data == nil {
		m.Data = map[string]string{}
	}
	m.Data[versionKey] = strconv.Itoa(formatVersion)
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
	type stored struct {
		All       bool     `json:"all"`
		Objects   []Object `json:"objects"`
		Revisions bool     `json:"revisions,omitempty"`
		Policies  []string `json:"policies,omitempty"`
		Notes     []Note   `json:"notes,omitempty"`
	}
	text, err := json.Marshal(stored(p.withoutNulls()))
	m.Data[pausesKey] = string(text)
	return err
}
