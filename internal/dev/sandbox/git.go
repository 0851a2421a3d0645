package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// TempDir returns a folder that is deleted when t ends.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "metadrift-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// WriteFiles writes files, by their slash-separated names, below dir, which it returns.
func WriteFiles(t T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// Repo is a real Git repository, driven by the git program.
type Repo struct {
	Dir string
	t   T
}

// NewRepo returns an empty repository on the branch main.
func NewRepo(t T) Repo {
	t.Helper()
	r := Repo{TempDir(t), t}
	r.Git("init", "--initial-branch=main")
	return r
}

// GitEnv keeps git from the user's own configuration.
var GitEnv = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=sandbox", "GIT_AUTHOR_EMAIL=sandbox@example.com", "GIT_COMMITTER_NAME=sandbox",
	"GIT_COMMITTER_EMAIL=sandbox@example.com"}

// Git runs git in the repository and returns its output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = r.Dir
	cmd.Env = append(os.Environ(), GitEnv...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes the files, commits the whole work tree, and returns the commit's hash.
func (r Repo) Commit(files map[string]string) string {
	r.t.Helper()
	WriteFiles(r.t, r.Dir, files)
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message=Change the policies")
	return r.Git("rev-parse", "HEAD")
}

// URL returns the repository's file:// URL.
func (r Repo) URL() string { return "file://" + filepath.ToSlash(r.Dir) }
