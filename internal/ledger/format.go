package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/cmstore"
)

const (
	formatVersion = 1
	summaryKey    = "summary"
	// dataKey holds packed chunks, one after another.
	dataKey = "entries.json.gz"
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
	return cmstore.PackJSON(c)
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
	switch err := cmstore.CheckVersion(m, formatVersion); {
	case errors.Is(err, cmstore.ErrNoVersion):
		return corrupt(m, cmstore.VersionKey)
	case err != nil:
		return unreadable(m, "%v", err)
	}
	return nil
}

// check looks at the version and the checksums of a ConfigMap of entries, which may be nil or empty. It decodes no entry.
func check(m *corev1.ConfigMap) error {
	if cmstore.Empty(m) {
		return nil
	}
	var s summary
	switch err := checkVersion(m); {
	case err != nil:
		return err
	case json.Unmarshal([]byte(m.Data[summaryKey]), &s) != nil:
		return corrupt(m, summaryKey)
	case len(m.Data) == 2 && len(m.BinaryData) == 0 && s.Entries == 0:
		return nil
	case cmstore.Verify(m.BinaryData[dataKey]) != nil || len(m.Data) > 2 || len(m.BinaryData) > 1:
		return corrupt(m, dataKey)
	}
	return nil
}

// dataOf returns the packed chunks of a ConfigMap, which may be nil.
func dataOf(m *corev1.ConfigMap) []byte {
	if m == nil {
		return nil
	}
	return m.BinaryData[dataKey]
}

// summaryOf takes a ConfigMap that has passed check.
func summaryOf(m *corev1.ConfigMap) (s summary) {
	if m != nil {
		_ = json.Unmarshal([]byte(m.Data[summaryKey]), &s) // Only an empty one has none.
	}
	return s
}

// unpack decodes the chunks of a ConfigMap that has passed check, but for those in its first skip bytes.
func unpack(m *corev1.ConfigMap, skip int, take func(chunk)) error {
	if data := dataOf(m)[skip:]; len(data) > 0 && cmstore.UnpackJSON(data, take) != nil {
		return corrupt(m, dataKey)
	}
	return nil
}

// withData returns the content of a ConfigMap that holds these packed chunks.
func withData(data []byte, s summary) (corev1.ConfigMap, error) {
	text, err := json.Marshal(s)
	content := cmstore.Versioned(formatVersion)
	content.Data[summaryKey] = string(text)
	if len(data) > 0 {
		content.BinaryData[dataKey] = data
	}
	return content, err
}
