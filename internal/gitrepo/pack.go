package gitrepo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	maxObjectBytes = 8 << 20
	maxPackObjects = 2_000_000
	maxDeltaDepth  = 4095 // git's own limit
)

// ErrTooLarge is an object that is too large to load.
var ErrTooLarge = errors.New("the object is too large")

// pack is a fetched packfile on disk. go-git's indexer holds each object whole in
// memory, so one large file elsewhere in the repository would decide our memory
// use. This one streams, and passes over what is too large to be a policy.
type pack struct {
	ctx          context.Context
	file         *os.File
	scanner      *packfile.Scanner
	offsets      map[plumbing.Hash]int64
	commitHashes []plumbing.Hash
	recent       *cache.BufferLRU // by offset; the first byte is the type
	// lacksLargeFiles says that the server was asked to leave them out, or that we passed over some.
	lacksLargeFiles bool
}

func savePack(ctx context.Context, data io.Reader, filtered bool) (objects, error) {
	file, err := os.CreateTemp("", "metadrift-*.pack")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	// Where an open file can be unlinked, even kill -9 leaves nothing behind.
	_ = os.Remove(file.Name())
	p := &pack{ctx: ctx, file: file, offsets: map[plumbing.Hash]int64{}, recent: cache.NewBufferLRU(16 * cache.MiByte),
		lacksLargeFiles: filtered}
	if err := p.download(data); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *pack) download(data io.Reader) error {
	if _, err := io.Copy(p.file, data); err != nil {
		return err
	}
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return p.index()
}

func (p *pack) Close() error {
	defer os.Remove(p.file.Name())
	return p.file.Close()
}

// Write discards, and fails once time is up, so that inflating a huge object can be interrupted.
func (p *pack) Write(b []byte) (int, error) { return len(b), p.ctx.Err() }

func (p *pack) index() error {
	p.scanner = packfile.NewScanner(p.file)
	_, count, err := p.scanner.Header()
	if err != nil {
		return fmt.Errorf("the download is not a packfile: %w", err)
	}
	if count > maxPackObjects {
		return fmt.Errorf("the download has more than %d objects; use a branch or tag as --ref, or a smaller repository", maxPackObjects)
	}
	var deltas []int64
	for range count {
		header, err := p.scanner.NextObjectHeader()
		if err != nil {
			return fmt.Errorf("the download is damaged: %w", err)
		}
		hasher := plumbing.NewHasher(header.Type, header.Length)
		size, _, err := p.scanner.NextObject(io.MultiWriter(p, hasher))
		if err != nil {
			return fmt.Errorf("the download is damaged: %w", err)
		}
		if size != header.Length {
			return fmt.Errorf("the download is damaged: an object has %d bytes, and claims %d", size, header.Length)
		}
		if header.Type.IsDelta() {
			deltas = append(deltas, header.Offset)
		} else {
			p.add(hasher.Sum(), header.Type, header.Offset)
		}
	}
	if _, err := p.scanner.Checksum(); err != nil {
		return fmt.Errorf("the download is damaged: %w", err)
	}
	return p.indexDeltas(deltas)
}

// indexDeltas goes round until no more resolve, since a delta may come before the one that it builds on.
func (p *pack) indexDeltas(deltas []int64) error {
	for {
		var waiting []int64
		for _, offset := range deltas {
			kind, data, err := p.read(offset, 0)
			switch {
			case p.ctx.Err() != nil:
				return p.ctx.Err()
			case err == nil:
				p.add(plumbing.ComputeHash(kind, data), kind, offset)
			case errors.Is(err, plumbing.ErrObjectNotFound):
				waiting = append(waiting, offset)
			case errors.Is(err, ErrTooLarge):
				p.lacksLargeFiles = true
			default:
				return fmt.Errorf("the download is damaged: %w", err)
			}
		}
		if len(waiting) == len(deltas) {
			return nil
		}
		deltas = waiting
	}
}

func (p *pack) add(hash plumbing.Hash, kind plumbing.ObjectType, offset int64) {
	if _, known := p.offsets[hash]; known {
		return
	}
	p.offsets[hash] = offset
	if kind == plumbing.CommitObject {
		p.commitHashes = append(p.commitHashes, hash)
	}
}

func (p *pack) read(offset int64, depth int) (plumbing.ObjectType, []byte, error) {
	if cached, ok := p.recent.Get(offset); ok {
		return plumbing.ObjectType(cached[0]), cached[1:], nil
	}
	header, err := p.scanner.SeekObjectHeader(offset)
	if err != nil {
		return 0, nil, err
	}
	if header.Length > maxObjectBytes || depth > maxDeltaDepth {
		return 0, nil, ErrTooLarge
	}
	kind, base := header.Type, []byte(nil)
	if kind.IsDelta() {
		baseOffset, found := p.offsets[header.Reference]
		if kind == plumbing.OFSDeltaObject {
			baseOffset = header.OffsetReference
		} else if !found {
			return 0, nil, plumbing.ErrObjectNotFound
		}
		// The base comes first, so that a long chain never holds more than one delta.
		kind, base, err = p.read(baseOffset, depth+1)
		if err != nil {
			return 0, nil, err
		}
		if _, err := p.scanner.SeekObjectHeader(offset); err != nil {
			return 0, nil, err
		}
	}
	content := bytes.NewBuffer(make([]byte, 0, header.Length))
	if _, _, err := p.scanner.NextObject(content); err != nil {
		return 0, nil, err
	}
	data := content.Bytes()
	if header.Type.IsDelta() {
		data, err = patchDelta(base, data)
		if err != nil {
			return 0, nil, err
		}
	}
	p.recent.Put(offset, append([]byte{byte(kind)}, data...))
	return kind, data, nil
}

func patchDelta(base, delta []byte) ([]byte, error) {
	// A delta starts with the sizes of its base and of its result.
	if _, n := binary.Uvarint(delta); n > 0 {
		if size, m := binary.Uvarint(delta[n:]); m <= 0 || size > maxObjectBytes {
			return nil, ErrTooLarge
		}
	}
	return packfile.PatchDelta(base, delta)
}

func (p *pack) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	offset, ok := p.offsets[hash]
	if !ok {
		return nil, plumbing.ErrObjectNotFound
	}
	kind, data, err := p.read(offset, 0)
	if err != nil {
		return nil, err
	}
	o := &plumbing.MemoryObject{}
	o.SetType(kind)
	_, err = o.Write(data)
	return o, err
}

func (p *pack) commits() ([]plumbing.Hash, error) { return p.commitHashes, nil }
