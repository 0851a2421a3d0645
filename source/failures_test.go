package source_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

// expectReadFailure fails unless loading gives an error that passes no verdict on the revision.
func expectReadFailure(t *testing.T, s *source.Source) {
	t.Helper()
	_, err := s.Load(t.Context())
	var invalid *source.InvalidError
	if err == nil || errors.As(err, &invalid) || errors.Is(err, source.ErrPathNotFound) {
		t.Fatalf("got %v (%[1]T), want a failure to read", err)
	}
}

func TestAFailedReadIsTriedAgainThoughTheRefHasNotMoved(t *testing.T) {
	faults := map[string]func(object string) error{
		"gone":    func(string) error { return nil },
		"damaged": func(object string) error { return os.WriteFile(object, []byte("rubbish"), 0o600) },
		"cut short": func(object string) error {
			data, err := os.ReadFile(object + ".saved")
			return errors.Join(err, os.WriteFile(object, data[:len(data)-12], 0o600))
		},
		"unreadable": func(object string) error { return os.Mkdir(object, 0o750) },
	}
	repo := sandbox.NewRepo(t)
	repo.Commit(files{"base/a.yaml": policy("a", "k: v"), "base/kustomization.yaml": "resources: [a.yaml]",
		"prod/kustomization.yaml": "resources: [../base]", "plain/sub/b.yaml": policy("b", "k: v")})
	for _, c := range []struct{ path, object, want string }{
		{"prod", "", "a"}, {"prod", "prod", "a"}, {"prod", "base", "a"}, {"prod", "base/a.yaml", "a"},
		{"prod", "prod/kustomization.yaml", "a"}, {"plain", "plain/sub", "b"}, {"plain", "plain/sub/b.yaml", "b"},
	} {
		hash := repo.Git("rev-parse", "HEAD:"+c.object)
		object := filepath.Join(repo.Dir, ".git", "objects", hash[:2], hash[2:])
		for name, fault := range faults {
			t.Run(c.object+" is "+name, func(t *testing.T) {
				s := open(t, repo.URL(), source.Options{Path: c.path})
				sandbox.Must(t, os.Rename(object, object+".saved"))
				sandbox.Must(t, fault(object))
				expectReadFailure(t, s)
				sandbox.Must(t, errors.Join(os.RemoveAll(object), os.Rename(object+".saved", object)))
				expect(t, outcome(s), c.want)
			})
		}
	}
}

func TestAMissingPackIndexIsNotAMissingPath(t *testing.T) {
	repo := sandbox.NewRepo(t)
	repo.Commit(files{"p/a.yaml": policy("a", "k: v")})
	repo.Git("gc")
	repo.Commit(nil) // The commit is a loose object, and its files are in the pack.
	indexes, err := filepath.Glob(filepath.Join(repo.Dir, ".git", "objects", "pack", "*.idx"))
	sandbox.Must(t, err)
	s := open(t, repo.URL(), source.Options{Path: "p"})
	sandbox.Must(t, os.Rename(indexes[0], indexes[0]+".saved"))
	expectReadFailure(t, s)
	sandbox.Must(t, os.Rename(indexes[0]+".saved", indexes[0]))
	expect(t, outcome(s), "a")
}

func TestAPathThroughAFileIsAnInvalidRevision(t *testing.T) {
	repo := sandbox.NewRepo(t)
	repo.Commit(files{"a.yaml": policy("a", "k: v"), "kustomization.yaml": "resources: [a.yaml/b.yaml]"})
	for _, location := range []string{repo.Dir, repo.URL()} {
		expect(t, outcome(open(t, location, source.Options{})), `error: kustomization.yaml:1: "a.yaml/b.yaml": it does not exist`)
	}
}
