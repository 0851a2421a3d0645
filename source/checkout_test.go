package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

// upstream has the policy "base" on main, and "head" one commit later, on the branch change.
func upstream(t *testing.T) sandbox.Repo {
	repo := sandbox.NewRepo(t)
	repo.Git("config", "uploadpack.allowFilter", "true")
	repo.Commit(files{"policies/p.yaml": policy("base", "k: v"), "other/x.yaml": policy("other", "k: v")})
	repo.Git("checkout", "-b", "change")
	repo.Commit(files{"policies/p.yaml": policy("head", "k: v")})
	return repo
}

// checkOut runs a script in an empty folder, which it must make a work tree.
func checkOut(t *testing.T, repo sandbox.Repo, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(append(os.Environ(), sandbox.GitEnv...), "URL="+repo.URL(), "DIR="+repo.Dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return cmd.Dir
}

func TestTheWaysThatCIChecksOut(t *testing.T) {
	repo := upstream(t)
	for name, c := range map[string]struct{ script, base string }{
		"blobless":             {"git clone --filter=blob:none $URL .", "main"},
		"treeless":             {"git clone --filter=tree:0 $URL .", "origin/main"},
		"sparse":               {"git clone --sparse $URL . && git sparse-checkout set policies", "main"},
		"sparse and blobless":  {"git clone --sparse --filter=blob:none $URL . && git sparse-checkout set policies", "HEAD^1"},
		"a sparse index":       {"git clone $URL . && git sparse-checkout set --sparse-index policies", "main"},
		"shallow and detached": {"git init . && git fetch --depth 2 $URL change && git checkout FETCH_HEAD", "HEAD^1"},
		"borrowed objects":     {"git clone --reference $DIR $URL .", "main"},
		"a linked work tree":   {"git -C $DIR worktree add --detach $PWD change", "main"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(checkOut(t, repo, c.script), "policies")
			expect(t, outcome(open(t, dir, source.Options{})), "head")
			expect(t, outcome(open(t, dir, source.Options{Ref: c.base})), "base")
		})
	}
}

func TestWhatACheckoutLacksIsNeverTakenForEmpty(t *testing.T) {
	repo := upstream(t)
	const gone = " && git remote set-url origin $PWD/gone"
	for name, c := range map[string]struct{ script, ref, want string }{
		"a blob":              {"git clone --filter=blob:none $URL ." + gone, "main", "git fetch --refetch"},
		"a tree":              {"git clone --filter=tree:0 $URL ." + gone, "main", "git fetch --refetch"},
		"a parent":            {"git clone --depth 1 $URL .", "HEAD^1", "its history has no commit"},
		"a folder":            {"git clone --sparse $URL . && git sparse-checkout set policies", "", "add other to it"},
		"one in a slim index": {"git clone $URL . && git sparse-checkout set --sparse-index policies", "", "add other to it"},
		"a file":              {"git clone $URL . && git sparse-checkout set --no-cone '/*' '!x.yaml'", "", "add other to it"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := compile(open(t, checkOut(t, repo, c.script), source.Options{Ref: c.ref}))
			if err == nil || errors.As(err, new(*source.InvalidError)) || errors.Is(err, source.ErrPathNotFound) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %T %[1]v, want a failure to read that says %q", err, c.want)
			}
		})
	}
}

func TestAServerThatOffersFiltersAndRefusesOurs(t *testing.T) {
	repo := oneCommit(t)
	repo.Git("config", "uploadpack.allowFilter", "true")
	repo.Git("config", "uploadpackfilter.blob:limit.allow", "false")
	var filtered atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // Git refuses a short one.
		if bytes.Contains(body, []byte("filter blob:limit")) {
			filtered.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.URL.Path = strings.TrimPrefix(r.URL.Path, "/org/project/_git")
		repo.Handler().ServeHTTP(w, r)
	}))
	defer server.Close()
	for path, want := range map[string]int32{"/repo.git": 1, "/org/project/_git/repo.git": 0} {
		filtered.Store(0)
		s := open(t, server.URL+path, source.Options{})
		for _, name := range []string{"first", "second"} {
			commitPolicy(repo, name)
			expect(t, outcome(s), name)
		}
		if filtered.Load() != want {
			t.Errorf("%s: %d fetches had a filter, want %d", path, filtered.Load(), want)
		}
	}
}

// commitSigned makes a signed commit on main, dated at noon UTC on 1 June 2024.
func commitSigned(t *testing.T, repo sandbox.Repo, sign signer) {
	t.Setenv("GIT_COMMITTER_DATE", "2024-06-01T12:00:00Z")
	commit := repo.Git("cat-file", "commit", commitPolicy(repo, "signed")) + "\n"
	signed := strings.Replace(commit, "\n\n", "\ngpgsig "+strings.ReplaceAll(sign(commit), "\n", "\n ")+"\n\n", 1)
	repo.Git("update-ref", "HEAD", repo.Git("hash-object", "-t", "commit", "-w", file(t, signed)))
}

func TestAllowedSignersMeanWhatTheyDoToGit(t *testing.T) {
	repo := sandbox.NewRepo(t)
	sign, key := sshSigner(t)
	commitSigned(t, repo, sign)
	for options, want := range map[string]string{
		`valid-after="20240101"`:                               "signed",
		`valid-after="20240101",valid-before="20250101"`:       "signed",
		`valid-before="20240601120000Z"`:                       "signed",
		`valid-before="202406011159Z"`:                         "error: its key was valid only until 2024-06-01T11:59:00Z",
		`VALID-AFTER="20240701Z"`:                              "error: its key is valid only from",
		`namespaces="file,g?t"`:                                "signed",
		`namespaces="*"`:                                       "signed",
		`namespaces="*,!git"`:                                  `error: do not include "git"`,
		`namespaces="file"`:                                    `error: do not include "git"`,
		`namespaces="git",valid-before="20230101"`:             "error: valid only until",
		`valid-before="2025-01-01"`:                            `error: :1: "2025-01-01" is not a time`,
		`expiry-time="20200101"`:                               "error: write valid-before",
		`namespaces="git",verify-required`:                     `error: the option "verify-required" is not supported`,
		`valid-befor="20200101"`:                               `error: the option "valid-befor" is not supported`,
		`valid-before=20250101`:                                "error: needs a value in double quotes",
		`valid-before="20230101" ` + key + `me namespaces="*"`: "signed",
	} {
		keys := file(t, "me "+options+" "+key)
		expect(t, outcome(open(t, repo.URL(), source.Options{Git: source.GitOptions{VerifyKeysFile: keys}})), want)
	}
	withoutPrincipals := file(t, `expiry-time="20200101" `+key)
	expect(t, outcome(open(t, repo.URL(), source.Options{Git: source.GitOptions{VerifyKeysFile: withoutPrincipals}})), "error: write valid-before")
}

func TestAnExpiredPGPKeyIsCalledThat(t *testing.T) {
	then := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: 3600, Time: func() time.Time { return time.Now().Add(-48 * time.Hour) }}
	entity, err := openpgp.NewEntity("signer", "", "signer@example.com", then)
	sandbox.Must(t, err)
	var public strings.Builder
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	sandbox.Must(t, err)
	sandbox.Must(t, errors.Join(entity.Serialize(w), w.Close()))
	repo := sandbox.NewRepo(t)
	commitSigned(t, repo, func(message string) string {
		var signature strings.Builder
		sandbox.Must(t, openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(message), then))
		return signature.String()
	})
	options := source.Options{Git: source.GitOptions{VerifyKeysFile: file(t, fmt.Sprintln(public.String()))}}
	expect(t, outcome(open(t, repo.URL(), options)), "error: the PGP key that signed it has expired")
}
