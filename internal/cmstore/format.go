package cmstore

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// VersionKey holds the number of a ConfigMap's format.
const VersionKey = "version"

// maxUnpacked bounds the JSON that a ConfigMap which someone else wrote can make us unpack.
const maxUnpacked = 512 << 20

// ErrNoVersion is a ConfigMap whose VersionKey is missing or corrupt.
var ErrNoVersion = errors.New("not a version number")

// Empty reports whether a ConfigMap is nil, or has no data, as when it has just been installed.
func Empty(m *corev1.ConfigMap) bool { return m == nil || len(m.Data)+len(m.BinaryData) == 0 }

// Versioned returns the content of a ConfigMap that has nothing but its format's number.
func Versioned(format int) corev1.ConfigMap {
	return corev1.ConfigMap{Data: map[string]string{VersionKey: strconv.Itoa(format)}, BinaryData: map[string][]byte{}}
}

// CheckVersion returns ErrNoVersion, or for a format after the known one an error that reads on from the ConfigMap's name.
func CheckVersion(m *corev1.ConfigMap, known int) error {
	switch version, err := strconv.Atoi(m.Data[VersionKey]); {
	case err != nil || version < 1:
		return ErrNoVersion
	case version > known:
		return fmt.Errorf("is from a newer release, in format %d, and is left as it is; run that release", version)
	}
	return nil
}

// Pack compresses data. Packed data that is joined end to end unpacks as one, so adding to it needs no compressing of what is there.
func Pack(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // Nothing can fail on the way to a buffer.
	_ = w.Close()
	return packed.Bytes()
}

// Unpack writes out packed data of at most limit bytes. gzip's checksum tells if it was damaged.
func Unpack(to io.Writer, packed []byte, limit int64) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	n, err := io.Copy(to, io.LimitReader(reader, limit+1))
	if n > limit {
		return errors.New("it unpacks to too much")
	}
	return err
}

// Verify checks packed JSON by its checksums, which is much faster than decoding it.
func Verify(packed []byte) error { return Unpack(io.Discard, packed, maxUnpacked) }

// PackJSON packs a line of JSON for each value.
func PackJSON[T any](values ...T) (_ []byte, err error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, value := range values {
		err = cmp.Or(err, encoder.Encode(value))
	}
	return Pack(lines.Bytes()), err
}

// UnpackJSON decodes the values one at a time. Its error may quote the data.
func UnpackJSON[T any](packed []byte, take func(T)) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	for decoder := json.NewDecoder(io.LimitReader(reader, maxUnpacked)); ; {
		var value T
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		take(value)
	}
}
