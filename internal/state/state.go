// Package state is the daemon's memory: one ConfigMap for each field manager.
package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

const (
	formatVersion = 1
	// maxPolicyBytes leaves room for the rest within a ConfigMap's 1 MiB.
	maxPolicyBytes = 800 << 10

	versionKey  = "version"
	revisionKey = "revision"
	policiesKey = "policies.yaml.gz"
	kindsKey    = "kinds"
	sweepKey    = "lastSweep"
	// pausesKey keeps its name and meaning in every later version, so that any release honours an emergency stop.
	pausesKey = "pauses"
)

// State is what the ConfigMap holds.
type State struct {
	Revision  *Revision `json:"revision"`
	Kinds     []string  `json:"kinds"` // that may carry keys of ours
	LastSweep *Sweep    `json:"lastSweep"`
	Pauses    Pauses    `json:"pauses"`
}

// Revision is the last good one.
type Revision struct {
	ID string `json:"id"`
	// Source says where it came from. A daemon that is given another source does not use it.
	Source string `json:"source"`
	// TooLarge says that its policies did not fit.
	TooLarge bool `json:"tooLarge,omitempty"`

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
}

// Pauses are the emergency stops in force.
type Pauses struct {
	All     bool     `json:"all"`
	Objects []Object `json:"objects"`
}

// Object names a paused object. The pause outlasts the object, so that it covers a Node that registers again.
type Object struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (o Object) String() string { return o.Kind + " " + report.ObjectName(o.Namespace, o.Name) }

// Set pauses or resumes one object, or everything if o is nil.
func (p *Pauses) Set(o *Object, paused bool) {
	if o == nil {
		p.All = paused
		return
	}
	if p.Objects = slices.DeleteFunc(slices.Clone(p.Objects), func(other Object) bool { return other == *o }); paused {
		p.Objects = append(p.Objects, *o)
	}
}

// NewRevision packs rendered policies.
func NewRevision(id, source string, policies []byte) (*Revision, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(policies); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	if packed.Len() > maxPolicyBytes || len(policies) > yamldoc.MaxTotalBytes {
		return &Revision{ID: id, Source: source, TooLarge: true}, nil
	}
	return &Revision{ID: id, Source: source, packed: packed.Bytes()}, nil
}

// ErrTooLarge is the state of a revision whose policies did not fit.
var ErrTooLarge = fmt.Errorf("the policies are too large to save, at more than %d KiB compressed, so a restart needs Git; split them between field managers", maxPolicyBytes>>10)

// Policies unpacks the rendered policies. gzip's checksum tells if they were damaged.
func (r *Revision) Policies() ([]byte, error) {
	if r.TooLarge {
		return nil, ErrTooLarge
	}
	reader, err := gzip.NewReader(bytes.NewReader(r.packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, yamldoc.MaxTotalBytes+1))
	if len(data) > yamldoc.MaxTotalBytes {
		return nil, errors.New("it unpacks to too much")
	}
	return data, err
}

// Decode reads a ConfigMap. Even with an error, Pauses is set: to a pause of everything if they cannot be read.
func Decode(m *corev1.ConfigMap) (State, error) {
	var s State
	refuse := func(format string, args ...any) (State, error) {
		return State{Pauses: s.Pauses}, fmt.Errorf("the state in ConfigMap %s/%s %s", m.Namespace, m.Name, fmt.Sprintf(format, args...))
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
		return refuse("is from a newer release, in format %d, and is left as it is; run that release, or delete all its data to start afresh", version)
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
	return map[string]any{revisionKey: &s.Revision, kindsKey: &s.Kinds, sweepKey: &s.LastSweep}
}

func (s State) encode(m *corev1.ConfigMap) error {
	if m.Data == nil {
		m.Data = map[string]string{}
	}
	m.Data[versionKey], m.BinaryData, s.Kinds = strconv.Itoa(formatVersion), nil, report.NotNull(s.Kinds)
	for key, value := range s.fields() {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		m.Data[key] = string(text)
	}
	if s.Revision != nil && !s.Revision.TooLarge {
		m.BinaryData = map[string][]byte{policiesKey: s.Revision.packed}
	}
	return s.Pauses.encode(m)
}

func (p Pauses) encode(m *corev1.ConfigMap) error {
	if delete(m.Data, pausesKey); !p.All && len(p.Objects) == 0 {
		return nil
	}
	p.Objects = report.NotNull(p.Objects)
	text, err := json.Marshal(p)
	m.Data[pausesKey] = string(text)
	return err
}
