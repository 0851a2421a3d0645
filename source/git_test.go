package source_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

func commitPolicy(repo sandbox.Repo, name string) string {
	return repo.Commit(files{"p.yaml": policy(name, "k: v")})
}

// transports serves a repository in every way that we can reach one.
func transports(t *testing.T, repo sandbox.Repo) map[string]source.Options {
	https, ca := serveHTTPS(t, repo.Handler(), nil)
	shell := serveSSH(t)
	return map[string]source.Options{
		repo.URL():              {},
		https.URL + "/repo.git": {Git: source.GitOptions{CAFile: ca}},
		shell.url(repo):         {Git: source.GitOptions{SSHKeyFile: shell.keyFile, KnownHostsFile: shell.knownHosts}},
	}
}

func TestRefs(t *testing.T) {
	repo := sandbox.NewRepo(t)
	first := commitPolicy(repo, "first")
	for _, step := range [][]string{{"one", "tag", "v1.0.0"}, {"annotated", "tag", "-a", "-m", "m", "v1.10.0"}, {"nine", "tag", "v1.9.0"}, {"rc", "tag", "v2.0.0-rc.1"},
		{"dated", "branch", "20260817"}, {"date-tag", "tag", "20270101"}, {"branch", "branch", "both"}, {"tag", "tag", "both"}, {"impostor", "branch", first}} {
		commitPolicy(repo, step[0])
		repo.Git(step[1:]...)
	}
	repo.Git("tag", "-a", "-m", "m", "nested", "v1.10.0")
	repo.Git("checkout", "-b", "trunk")
	head := commitPolicy(repo, "head")
	reach := transports(t, repo)
	t.Setenv("PATH", "") // no git program
	for url, opts := range reach {
		for ref, want := range map[string]string{
			"": "head", "main": "impostor", "v1.0.0": "one", "v1.10.0": "annotated", "nested": "annotated", "20260817": "dated",
			first: "first", first[:8]: "first", head: "head", "refs/heads/both": "branch", "refs/tags/both": "tag",
			"semver:1.x": "annotated", "semver:*": "annotated", "semver:<1.10": "nine", "semver:>=2.0.0-0": "rc",
			"both": "error: is both a branch and a tag", "mian": `error: no branch or tag "mian"; did you mean "main"?`,
			"semver:3.x": "error: no tag is in the range", "abcdef0": "error: no branch, tag or commit", strings.Repeat("a", 40): "error: --ref",
		} {
			opts.Ref = ref
			if got := outcome(open(t, url, opts)); got != want {
				expect(t, got+" (for "+ref+")", want)
			}
		}
		opts.Ref = ""
		if revision, _, err := compile(open(t, url, opts)); err != nil || revision.ID != "trunk@sha1:"+head {
			t.Errorf("%s: got %v, %v", url, revision, err)
		}
	}
}

func TestARepositoryOverTime(t *testing.T) {
	repo := sandbox.NewRepo(t)
	var sources []*source.Source
	for url, opts := range transports(t, repo) {
		opts.Ref = "main"
		sources = append(sources, open(t, url, opts))
	}
	all := func(want string) {
		t.Helper()
		for _, s := range sources {
			expect(t, outcome(s), want)
		}
	}
	all("error: the repository has no commits")
	first := commitPolicy(repo, "first")
	all("first")
	commitPolicy(repo, "second")
	all("second")
	repo.Git("reset", "--hard", first)
	commitPolicy(repo, "force-pushed")
	all("force-pushed")
	repo.Git("branch", "--move", "other")
	all(`error: no branch or tag "main"`)
	repo.Git("branch", "main", first)
	all("first")
}

func TestAnUnchangedRemoteCostsOneListing(t *testing.T) {
	repo := sandbox.NewRepo(t)
	var requests atomic.Int32
	backend := repo.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	s := open(t, server.URL+"/repo.git", source.Options{})
	for _, c := range []struct {
		files files
		want  string
	}{{files{"p.yaml": policy("a", "k: v")}, "a"}, {files{"kustomization.yaml": "resources: [gone]"}, "error: does not exist"}} {
		repo.Commit(c.files)
		for _, cost := range []int32{2, 1, 1} {
			requests.Store(0)
			expect(t, outcome(s), c.want)
			if requests.Load() != cost {
				t.Errorf("%d requests, want %d", requests.Load(), cost)
			}
		}
	}
}

func TestDeltasAndLargeFilesInAPack(t *testing.T) {
	repo := sandbox.NewRepo(t)
	content := files{"big/a.yaml": strings.Repeat("#a", 5<<20), "big/b.yaml": strings.Repeat("#a", 5<<20) + "b"}
	names := []string(nil)
	for i := range 9 {
		names = append(names, fmt.Sprint("p", i))
		content["p/"+names[i]+".yaml"] = policy(names[i], "k: v") + strings.Repeat("# the same comment\n", 100+i)
	}
	repo.Commit(content)
	repo.Git("gc", "--aggressive")
	for _, filter := range []string{"false", "true"} {
		repo.Git("config", "uploadpack.allowFilter", filter)
		for url, opts := range transports(t, repo) {
			opts.Path = "p"
			expect(t, outcome(open(t, url, opts)), strings.Join(names, " "))
			opts.Path = "big"
			expect(t, outcome(open(t, url, opts)), "error: larger than 4 MiB")
			opts.Git.MaxBytes = 100
			if url != repo.URL() {
				expect(t, outcome(open(t, url, opts)), "error: raise --git-max-size")
			}
		}
	}
}

func TestARefOfALocalFolder(t *testing.T) {
	repo := sandbox.NewRepo(t)
	repo.Commit(files{"p/a.yaml": policy("old", "k: v")})
	repo.Commit(files{"p/a.yaml": policy("committed", "k: v")})
	sandbox.WriteFiles(t, repo.Dir, files{"p/a.yaml": policy("edited", "k: v")})
	for ref, want := range map[string]string{"": "edited", "main": "committed", "HEAD~1": "old"} {
		expect(t, outcome(open(t, filepath.Join(repo.Dir, "p"), source.Options{Ref: ref})), want)
	}
}

// signer returns the armored signature of a message.
type signer func(message string) string

func sshSigner(t *testing.T) (sign signer, public string) {
	_, key := newKey(t)
	return func(message string) string {
		signature, err := sshsig.Sign(strings.NewReader(message), key, sshsig.HashSHA512, "git")
		sandbox.Must(t, err)
		return strings.TrimSpace(string(sshsig.Armor(signature)))
	}, string(ssh.MarshalAuthorizedKey(key.PublicKey()))
}

func pgpSigner(t *testing.T) (sign signer, public string) {
	entity, err := openpgp.NewEntity("signer", "", "signer@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	sandbox.Must(t, err)
	var armored strings.Builder
	w, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
	sandbox.Must(t, err)
	sandbox.Must(t, errors.Join(entity.Serialize(w), w.Close()))
	return func(message string) string {
		var signature strings.Builder
		sandbox.Must(t, openpgp.ArmoredDetachSign(&signature, entity, strings.NewReader(message), nil))
		return signature.String()
	}, armored.String() + "\n"
}

func TestSignatures(t *testing.T) {
	repo := sandbox.NewRepo(t)
	trusted, public := sshSigner(t)
	stranger, strangerPublic := sshSigner(t)
	pgp, pgpPublic := pgpSigner(t)
	keys := "# signers\n" + pgpPublic + `me@example.com namespaces="git" ` + public
	store := func(ref, kind, object string) {
		repo.Git("update-ref", ref, repo.Git("hash-object", "-t", kind, "-w", file(t, object)))
	}

	commitPolicy(repo, "unsigned")
	repo.Git("branch", "unsigned")
	for name, sign := range map[string]signer{"v1.0.0": trusted, "v1.0.1": pgp, "v1.1.0": stranger} {
		repo.Git("tag", "-a", "-m", "m", name)
		tag := repo.Git("cat-file", "tag", name) + "\n"
		store("refs/tags/"+name, "tag", tag+sign(tag)+"\n")
	}
	repo.Git("update-ref", "refs/tags/v9.0.0", "refs/tags/v1.0.0")
	for name, sign := range map[string]signer{"ssh": trusted, "stranger": stranger, "pgp": pgp} {
		commit := repo.Git("cat-file", "commit", commitPolicy(repo, name)) + "\n"
		store("refs/heads/"+name, "commit", strings.Replace(commit, "\n\n", "\ngpgsig "+strings.ReplaceAll(sign(commit), "\n", "\n ")+"\n\n", 1))
	}
	store("HEAD", "commit", repo.Git("cat-file", "commit", "pgp")+" and more\n")

	dir := t.TempDir()
	for url, opts := range transports(t, repo) {
		opts.Git.VerifyKeysFile = filepath.Join(sandbox.WriteFiles(t, dir, files{"keys": keys}), "keys")
		const invalid = "error: no valid signature by a key in --verify-keys"
		for ref, want := range map[string]string{"ssh": "ssh", "pgp": "pgp", "v1.0.0": "unsigned", "v1.0.1": "unsigned", "unsigned": "error: it is not signed",
			"stranger": invalid, "v1.1.0": invalid, "v9.0.0": invalid, "main": invalid} {
			opts.Ref = ref
			expect(t, outcome(open(t, url, opts)), want)
		}
		opts.Ref = "stranger"
		s := open(t, url, opts)
		for _, step := range [][2]string{{keys, invalid}, {strangerPublic, "stranger"}, {keys, invalid}, {"", "error: holds no key"}, {"\nrubbish", "error: keys:2: this is not a public key"},
			{"me cert-authority " + strangerPublic, "error: not supported"}} {
			sandbox.WriteFiles(t, dir, files{"keys": step[0]})
			expect(t, outcome(s), step[1])
		}
	}
}

func TestOptionsAreCheckedWithoutConnecting(t *testing.T) {
	const host = "127.0.0.1:1"
	for _, c := range []struct {
		location string
		opts     source.Options
		want     string
	}{
		{"http://me:hunter2@" + host + "/r", source.Options{}, "plain HTTP"},
		{"http://" + host + "/r", source.Options{Git: source.GitOptions{PasswordFile: "f"}}, "plain HTTP"},
		{"https://me:hunter2/x@" + host + "/r", source.Options{}, "malformed"},
		{"https://me:1#hunter2@" + host + "/r", source.Options{}, "malformed"},
		{"https://" + host + "/r?token=hunter2", source.Options{}, "use --ref"},
		{"git://me:hunter2@" + host + "/r", source.Options{}, "git:// is not supported"},
		{"ssh://me:hunter2@" + host + "/r", source.Options{}, "takes a key"},
		{"https://" + host + "/r", source.Options{Git: source.GitOptions{Proxy: "me:hunter2@proxy"}}, "--git-proxy is malformed"},
		{"https://" + host + "/r", source.Options{Git: source.GitOptions{GitHubAppID: "1"}}, "needs all of"},
		{"https://" + host + "/r", source.Options{Git: source.GitOptions{CertFile: "f"}}, "needs both"},
		{"https://" + host + "/r", source.Options{Ref: "semver:one"}, "not a semver range"},
		{".", source.Options{Path: "a/../.."}, "leads out of the source"},
		{".", source.Options{Git: source.GitOptions{VerifyKeysFile: "f"}}, "--verify-keys checks commits"},
	} {
		if _, err := source.New(c.location, c.opts); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", c.location, err, c.want)
		}
	}
	if got := outcome(open(t, "me:hunter2@"+host+"/r", source.Options{})); strings.Contains(got, "hunter2") {
		t.Errorf("a URL without its scheme: %s", got)
	}
}
