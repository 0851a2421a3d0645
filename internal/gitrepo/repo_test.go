package gitrepo

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

type files = map[string]string

func newRepo(t *testing.T, url string, opts Options) *Repo {
	t.Helper()
	opts.MaxBytes, opts.Timeout = 1<<30, time.Minute
	r, err := New(url, opts)
	sandbox.Must(t, err)
	return r
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/repo.git"
}

// bothWays returns the repository as it is read in place, and as it is fetched.
func bothWays(t *testing.T, repo sandbox.Repo) map[string]*Repo {
	return map[string]*Repo{"in place": newRepo(t, repo.URL(), Options{}), "over HTTP": newRepo(t, serve(t, repo.Handler()), Options{})}
}

func mustFetch(t *testing.T, r *Repo, ref string) *Commit {
	t.Helper()
	commit, err := r.Fetch(t.Context(), ref, "")
	sandbox.Must(t, err)
	t.Cleanup(func() { sandbox.Must(t, commit.Close()) })
	return commit
}

func readFile(tree *Tree, name string) (string, error) {
	file, err := tree.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func expectFile(t *testing.T, tree *Tree, name, want string) {
	t.Helper()
	got, err := readFile(tree, name)
	if err != nil || got != want {
		t.Errorf("%s: got %.100q, %v; want %.100q", name, got, err, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestATreeHoldsWhatWasCommitted(t *testing.T) {
	repo := sandbox.NewRepo(t)
	sandbox.Must(t, os.Symlink("dir/b é.yaml", filepath.Join(repo.Dir, "link")))
	first := repo.Commit(files{"a": "one", "dir/b é.yaml": "two", "dir/empty": "", "large": strings.Repeat("x", maxObjectBytes+1)})
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+first+",vendor")
	repo.Git("commit", "--message=Add a submodule")
	for name, r := range bothWays(t, repo) {
		t.Run(name, func(t *testing.T) {
			tree := mustFetch(t, r, "").Tree
			names, err := tree.List(".")
			if err != nil || !slices.Equal(names, []string{"a", "dir", "large", "link", "vendor"}) {
				t.Errorf("the top holds %q, %v", names, err)
			}
			for name, want := range map[string]fs.FileMode{".": fs.ModeDir, "dir": fs.ModeDir, "a": 0, "link": fs.ModeSymlink} {
				if mode, err := tree.Type(name); err != nil || mode != want {
					t.Errorf("%s is %v, %v", name, mode, err)
				}
			}
			expectFile(t, tree, "dir/b é.yaml", "two")
			expectFile(t, tree, "dir/empty", "")
			if target, err := tree.ReadLink("link"); err != nil || target != "dir/b é.yaml" {
				t.Errorf("the link leads to %q, %v", target, err)
			}
			for name, want := range map[string]error{"gone": fs.ErrNotExist, "a/b": fs.ErrNotExist, "large": ErrTooLarge,
				"vendor": ErrSubmodule, "vendor/a": ErrSubmodule} {
				if _, err := readFile(tree, name); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", name, err, want)
				}
			}
		})
	}
}

func TestARefNamesTheCommitThatGitSaysItDoes(t *testing.T) {
	repo := sandbox.NewRepo(t)
	first := repo.Commit(files{"a": "first"})
	repo.Git("tag", "--annotate", "--message=m", "v1.2.0")
	repo.Commit(files{"a": "second"})
	repo.Git("branch", "feature/x")
	repo.Commit(files{"a": "third"})
	for name, r := range bothWays(t, repo) {
		for _, c := range []struct{ ref, revision, idPrefix string }{
			{"", "HEAD", "main@"}, {"feature/x", "feature/x", "feature/x@"}, {"v1.2.0", "v1.2.0", "v1.2.0@"},
			{"semver:1.x", "v1.2.0", "v1.2.0@"}, {first, first, ""}, {strings.ToUpper(first[:9]), first, ""},
		} {
			commit := mustFetch(t, r, c.ref)
			if want := c.idPrefix + "sha1:" + repo.Git("rev-parse", c.revision+"^{commit}"); commit.ID != want {
				t.Errorf("%s, %q: got %s, want %s", name, c.ref, commit.ID, want)
			}
			expectFile(t, commit.Tree, "a", repo.Git("show", c.revision+":a"))
		}
		repo.Git("tag", "--force", "file", "HEAD:a")
		_, err := r.Fetch(t.Context(), "file", "")
		expectError(t, err, "is a blob, not a commit")
	}
}

func TestAStampHoldsUntilTheRefMoves(t *testing.T) {
	repo := sandbox.NewRepo(t)
	for name, r := range bothWays(t, repo) {
		repo.Commit(files{"a": name})
		stamp := mustFetch(t, r, "main").Stamp
		repo.Git("branch", "--force", "other")
		if _, err := r.Fetch(t.Context(), "main", stamp); !errors.Is(err, ErrUnchanged) {
			t.Errorf("%s: after a change to another branch: %v", name, err)
		}
		repo.Git("commit", "--amend", "--message=Amended")
		commit, err := r.Fetch(t.Context(), "main", stamp)
		sandbox.Must(t, err)
		sandbox.Must(t, commit.Close())
	}
}

func TestAnAnswerThatIsNotGitsIsExplained(t *testing.T) {
	for want, status := range map[string]int{"not Git's smart protocol": http.StatusOK, "other credentials (401)": http.StatusUnauthorized,
		"refuses access (403)": http.StatusForbidden, "no such repository (404)": http.StatusNotFound, "502 Bad Gateway": http.StatusBadGateway} {
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>Sign in</html>", status) }))
		_, err := newRepo(t, url, Options{}).Fetch(t.Context(), "", "")
		expectError(t, err, want)
	}
}

func TestADownloadThatIsCutShortFailsAndLeavesNoFile(t *testing.T) {
	repo := sandbox.NewRepo(t)
	repo.Commit(files{"a": "one", "b": "two"})
	backend := repo.Handler()
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		backend.ServeHTTP(whole, r)
		if r.Method == http.MethodPost {
			whole.Body.Truncate(whole.Body.Len() - 60)
		}
		_, _ = whole.Body.WriteTo(w) // The client reports what it misses.
	}))
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	_, err := newRepo(t, url, Options{}).Fetch(t.Context(), "", "")
	expectError(t, err, url)
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestLocations(t *testing.T) {
	for raw, want := range map[string]location{
		"git@host:org/r.git":          {scheme: "ssh", user: "git", host: "host", path: "org/r.git", display: "git@host:org/r.git"},
		"ssh://me@host:2222/r":        {scheme: "ssh", user: "me", host: "host:2222", path: "/r", display: "ssh://me@host:2222/r"},
		"HTTPS://me:p%2F@host/a%20b":  {scheme: "https", user: "me", password: "p/", host: "host", path: "/a b", display: "https://host/a%20b"},
		"file://localhost/no/such%20": {scheme: "file", path: "/no/such ", display: "file://localhost/no/such%20"},
	} {
		if got, err := parseLocation(raw); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", raw, got, err)
		}
	}
}

func TestUserNames(t *testing.T) {
	for url, want := range map[string]string{
		"https://org@dev.azure.com/org/project/_git/repo":         "org",
		"https://hunter2@dev.azure.com/org/project/_git/repo":     "",
		"https://org:hunter2@dev.azure.com/org/project/_git/repo": "",
	} {
		if got := Organization(url); got != want {
			t.Errorf("%s: the organization is %q, want %q", url, got, want)
		}
	}
	for _, c := range [][3]string{
		{"https://github.com/org/repo", "token", "x-access-token"},
		{"https://bitbucket.org/team/repo", "ATCTT-token", "x-token-auth"},
		{"https://bitbucket.org/team/repo", "ATATT-token", "x-bitbucket-api-token-auth"},
		{"https://me@bitbucket.org/team/repo", "token", "me"},
	} {
		file := filepath.Join(sandbox.WriteFiles(t, t.TempDir(), files{"token": c[1]}), "token")
		header, err := newRepo(t, c[0], Options{PasswordFile: file}).authorization(t.Context(), nil, &secrets{})
		user, _, _ := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
		if user != c[2] || err != nil {
			t.Errorf("%s: the user is %q (%v), want %q", c[0], user, err, c[2])
		}
	}
}
