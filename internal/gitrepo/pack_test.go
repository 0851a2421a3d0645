package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// realPacks has git pack a short history twice: with deltas that name their base by offset, and by hash.
func realPacks(t testing.TB) (sandbox.Repo, [][]byte) {
	repo := sandbox.NewRepo(t)
	text := strings.Repeat("a line that stays the same\n", 20)
	for i := range 4 {
		text += fmt.Sprintln("line", i)
		repo.Commit(files{"dir/a": text})
	}
	repo.Git("tag", "--annotate", "--message=m", "v1")
	var packs [][]byte
	for _, byOffset := range []string{"true", "false"} {
		repo.Git("-c", "repack.useDeltaBaseOffset="+byOffset, "repack", "-adf")
		names, err := filepath.Glob(filepath.Join(repo.Dir, ".git", "objects", "pack", "*.pack"))
		sandbox.Must(t, err)
		if !strings.Contains(repo.Git("verify-pack", "--stat-only", names[0]), "chain length") {
			t.Fatal("git made no deltas")
		}
		data, err := os.ReadFile(names[0])
		sandbox.Must(t, err)
		packs = append(packs, data)
	}
	return repo, packs
}

// expectIntact fails unless the object's content is what its hash says.
func expectIntact(t *testing.T, store objects, hash plumbing.Hash) {
	t.Helper()
	object, err := store.object(hash)
	if errors.Is(err, ErrTooLarge) {
		return
	}
	sandbox.Must(t, err)
	r, err := object.Reader()
	sandbox.Must(t, err)
	data, err := io.ReadAll(r)
	sandbox.Must(t, err)
	if got := plumbing.ComputeHash(object.Type(), data); got != hash || len(data) > maxObjectBytes {
		t.Fatalf("asked for %s, got %s, of %d bytes", hash, got, len(data))
	}
}

func TestAPackGivesEveryObjectThatGitPutInIt(t *testing.T) {
	repo, packs := realPacks(t)
	hashes := strings.Fields(repo.Git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"))
	for _, data := range packs {
		store, err := savePack(t.Context(), bytes.NewReader(data), false)
		sandbox.Must(t, err)
		for _, hash := range hashes {
			expectIntact(t, store, plumbing.NewHash(hash))
		}
		sandbox.Must(t, store.Close())
	}
}

func TestAPackWithAnyByteChangedIsRefused(t *testing.T) {
	_, packs := realPacks(t)
	for i := range packs[0] {
		data := bytes.Clone(packs[0])
		data[i] ^= 1
		if store, err := savePack(t.Context(), bytes.NewReader(data), false); err == nil {
			t.Errorf("a change to byte %d of %d went unnoticed", i, len(data))
			sandbox.Must(t, store.Close())
		}
	}
}

// FuzzPack checks that a download is refused, or else gives only objects that match their hashes.
func FuzzPack(f *testing.F) {
	_, packs := realPacks(f)
	for _, data := range packs {
		f.Add(data[:len(data)-sha1.Size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// Without a right checksum, nearly every input would be refused for that alone.
		checksum := sha1.Sum(body)
		store, err := savePack(t.Context(), io.MultiReader(bytes.NewReader(body), bytes.NewReader(checksum[:])), false)
		if err != nil {
			return
		}
		defer store.Close()
		for hash := range store.(*pack).offsets {
			expectIntact(t, store, hash)
		}
	})
}
