package source_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

// BenchmarkLargeRepository loads a small folder from a 500 MB repository, whose server sends all of it.
func BenchmarkLargeRepository(b *testing.B) {
	repo := sandbox.NewRepo(b)
	repo.Git("config", "core.compression", "0")
	write := func(name string, size int64) {
		f, err := os.Create(filepath.Join(repo.Dir, name))
		sandbox.Must(b, err)
		_, err = io.CopyN(f, rand.Reader, size)
		sandbox.Must(b, errors.Join(err, f.Close()))
	}
	write("video", 200e6)
	for i := range 10_000 {
		write(fmt.Sprint("file-", i), 30e3)
	}
	repo.Commit(files{"policies/a.yaml": policy("a", "k: v")})
	repo.Git("repack", "-ad", "--window=0")
	server := httptest.NewServer(repo.Handler())
	defer server.Close()
	for name, url := range map[string]string{"http": server.URL + "/repo.git", "file": repo.URL()} {
		b.Run(name, func(b *testing.B) {
			debug.FreeOSMemory()
			sandbox.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
			for b.Loop() {
				expect(b, outcome(open(b, url, source.Options{Path: "policies"})), "a")
			}
			b.ReportMetric(sandbox.PeakMiB(os.Getpid()), "peak-MiB")
		})
	}
}
