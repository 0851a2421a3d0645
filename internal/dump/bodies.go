package dump

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"strings"
	"sync"
)

// blockBytes is enough for the likeness of some objects to show, and little enough to unpack for the sake of one.
const blockBytes = 32 << 10

// bodies keeps the JSON of objects in compressed blocks. It is safe for concurrent use once nothing more is added.
type bodies struct {
	blocks [][]byte
	open   []byte // the block after those
	writer *flate.Writer

	mu sync.Mutex
	// unpacked is the block that was last read, and unpackedAt its index.
	unpacked   string
	unpackedAt int
}

// bodyAt is where a body is. It is zero for none.
type bodyAt struct{ block, start, end int }

func (b *bodies) add(parts ...string) (at bodyAt, err error) {
	at.block, at.start = len(b.blocks), len(b.open)
	for _, part := range parts {
		b.open = append(b.open, part...)
	}
	if at.end = len(b.open); at.end < blockBytes {
		return at, nil
	}
	if b.writer == nil {
		if b.writer, err = flate.NewWriter(nil, flate.BestSpeed); err != nil {
			return at, err
		}
	}
	var packed bytes.Buffer
	b.writer.Reset(&packed)
	_, err = b.writer.Write(b.open)
	err = errors.Join(err, b.writer.Close())
	b.blocks, b.open = append(b.blocks, bytes.Clone(packed.Bytes())), b.open[:0]
	return at, err
}

// get is fastest for bodies in the order in which they were added.
func (b *bodies) get(at bodyAt) (string, error) {
	if at.block == len(b.blocks) {
		return string(b.open[at.start:at.end]), nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unpacked == "" || b.unpackedAt != at.block {
		var text strings.Builder
		text.Grow(2 * blockBytes)
		if _, err := io.Copy(&text, flate.NewReader(bytes.NewReader(b.blocks[at.block]))); err != nil {
			return "", err
		}
		b.unpacked, b.unpackedAt = text.String(), at.block
	}
	return b.unpacked[at.start:at.end], nil
}
