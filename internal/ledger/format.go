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
)

const (
	formatVersion = 1
	versionKey    = "version"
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

// unpack reads a ConfigMap, which may be nil or empty.
func unpack(m *corev1.ConfigMap) (all chunk, err error) {
	if m == nil || len(m.Data)+len(m.BinaryData) == 0 {
		return all, nil
	}
	refuse := func(format string, args ...any) error {
		return &UnreadableError{fmt.Sprintf("the ledger's ConfigMap %s/%s %s", m.Namespace, m.Name, fmt.Sprintf(format, args...))}
	}
	corrupt := func(key string, err error) error {
		return refuse("is corrupt, in %q (%v), and is left as it is; restore it from a backup, or delete it and lose its entries", key, err)
	}
	switch version, err := strconv.Atoi(m.Data[versionKey]); {
	case err != nil || version < 1:
		return chunk{}, corrupt(versionKey, errors.New("not a version number"))
	case version > formatVersion:
		return chunk{}, refuse("is from a newer release, in format %d, and is left as it is; run that release", version)
	case len(m.Data) > 1 || len(m.BinaryData) > 1 || len(m.BinaryData) == 1 && len(m.BinaryData[dataKey]) == 0:
		return chunk{}, corrupt(dataKey, errors.New("there are other keys than this and the version"))
	case len(m.BinaryData) == 0:
		return all, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(m.BinaryData[dataKey]))
	if err != nil {
		return chunk{}, corrupt(dataKey, err)
	}
	for decoder := json.NewDecoder(io.LimitReader(reader, maxUnpacked)); ; {
		var c chunk
		switch err := decoder.Decode(&c); {
		case errors.Is(err, io.EOF):
			return all, nil
		case errors.As(err, new(*json.SyntaxError)), errors.As(err, new(*time.ParseError)):
			return chunk{}, corrupt(dataKey, errors.New("not the JSON of a ledger")) // Their messages quote what is there.
		case err != nil:
			return chunk{}, corrupt(dataKey, err)
		}
		all.add(c)
	}
}

// withData returns a copy of a ConfigMap that holds these packed chunks.
func withData(m *corev1.ConfigMap, data []byte) *corev1.ConfigMap {
	out := &corev1.ConfigMap{ObjectMeta: m.ObjectMeta, Data: map[string]string{versionKey: strconv.Itoa(formatVersion)}}
	if len(data) > 0 {
		out.BinaryData = map[string][]byte{dataKey: data}
	}
	return out
}
