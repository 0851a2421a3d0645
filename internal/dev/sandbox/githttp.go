package sandbox

import (
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
)

// Handler serves the repository at /repo.git with git http-backend.
func (r Repo) Handler() http.Handler {
	r.t.Helper()
	git, err := exec.LookPath("git")
	Must(r.t, err)
	return &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/repo.git", Stderr: io.Discard,
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Join(r.Dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"}, GitEnv...)}
}
