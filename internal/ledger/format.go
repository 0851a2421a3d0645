package ledger

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	formatVersion = 1
	versionKey    = "version"
	summaryKey    = "summary"
	// dataKey holds gzip members, one after another, so that adding to it needs no compressing of what is there.
	// Together they are a stream of JSON chunks.
	dataKey = "entries.json.gz"
	// maxUnpacked bounds what a ConfigMap that someone else wrote can make us unpack.
	maxUnpacked = 512 << 20
)

// chunk is what one write adds.
type chunk struct {
	Entries  []Entry   `json:"entries,omitempty"`
	Outcomes []outcome `json:"outcomes,omitempty"`
}

// outcome says what became of entries that were recorded before their writes. They may be in any of the ConfigMaps.
type outcome struct {
	Time    time.Time `json:"time"`
	Written []uint64  `json:"written,omitempty"`
	Void    []uint64  `json:"void,omitempty"`
}

func (c *chunk) add(other chunk) {
	c.Entries = append(c.Entries, other.Entries...)
	c.Outcomes = append(c.Outcomes, other.Outcomes...)
}

func (c chunk) empty() bool { return len(c.Entries)+len(c.Outcomes) == 0 }

func (c chunk) pack() ([]byte, error) {
	if c.empty() {
		return nil, nil
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(c), w.Close())
	return packed.Bytes(), err
}

// UnreadableError is a ConfigMap of the ledger that is corrupt, or from a newer release.
type UnreadableError struct{ message string }

func (e *UnreadableError) Error() string { return e.message }

// summary is what a writer has to know of a ConfigMap's entries. It spares a sync the time of decoding them all.
type summary struct {
	Entries     int       `json:"entries"`
	Destructive int       `json:"destructive"`
	Oldest      time.Time `json:"oldest,omitzero"` // of the outcomes too
	// Retention is the whole ledger's, and only in the head's.
	Retention metav1.Duration `json:"retention,omitzero"`
}

func (s summary) with(c chunk) summary {
	seen := func(t time.Time) {
		if s.Oldest.IsZero() || t.Before(s.Oldest) {
			s.Oldest = t
		}
	}
	for _, e := range c.Entries {
		seen(e.Time)
		s.Entries++
		if e.Destructive() {
			s.Destructive++
		}
	}
	for _, o := range c.Outcomes {
		seen(o.Time)
	}
	return s
}

func unreadable(m *corev1.ConfigMap, format string, args ...any) error {
	return &UnreadableError{fmt.Sprintf("the ledger's ConfigMap %s/%s %s", m.Namespace, m.Name, fmt.Sprintf(format, args...))}
}

// corrupt does not repeat the cause, which may quote an old value.
func corrupt(m *corev1.ConfigMap, key string) error {
	return unreadable(m, "is corrupt, in %q, and is left as it is; restore it from a backup, or delete it and lose its entries", key)
}

func checkVersion(m *corev1.ConfigMap) error {
	switch version, err := strconv.Atoi(m.Data[versionKey]); {
	case err != nil || version < 1:
		return corrupt(m, versionKey)
	case version > formatVersion:
		return unreadable(m, "is from a newer release, in format %d, and is left as it is; run that release", version)
	}
	return nil
}

// check returns the summary of a ConfigMap, which may be nil or empty, if its version and its checksums are right.
func check(m *corev1.ConfigMap) (s summary, err error) {
	if m == nil || len(m.Data)+len(m.BinaryData) == 0 {
		return s, nil
	}
	switch err := checkVersion(m); {
	case err != nil:
		return s, err
	case json.Unmarshal([]byte(m.Data[summaryKey]), &s) != nil:
		return s, corrupt(m, summaryKey)
	case len(m.Data) == 2 && len(m.BinaryData) == 0 && s.Entries == 0:
		return s, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(m.BinaryData[dataKey]))
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(reader, maxUnpacked))
	}
	if err != nil || len(m.Data) > 2 || len(m.BinaryData) > 1 {
		return s, corrupt(m, dataKey)
	}
	return s, nil
}

// unpack decodes a ConfigMap that has passed check.
func unpack(m *corev1.ConfigMap) (all chunk, err error) {
	if m == nil || len(m.BinaryData) == 0 {
		return all, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(m.BinaryData[dataKey]))
	for decoder := json.NewDecoder(io.LimitReader(reader, maxUnpacked)); err == nil; {
		var c chunk
		err = decoder.Decode(&c)
		all.add(c)
	}
	if !errors.Is(err, io.EOF) {
		return chunk{}, corrupt(m, dataKey)
	}
	return all, nil
}

// withData returns the content of a ConfigMap that holds these packed chunks.
func withData(data []byte, s summary) (corev1.ConfigMap, error) {
	text, err := json.Marshal(s)
	out := corev1.ConfigMap{Data: map[string]string{versionKey: strconv.Itoa(formatVersion), summaryKey: string(text)}}
	if len(data) > 0 {
		out.BinaryData = map[string][]byte{dataKey: data}
	}
	return out, err
}
