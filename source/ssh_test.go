package source_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

// sshServer runs the real git-upload-pack for one client key.
type sshServer struct {
	address, keyFile, knownHosts string
	key                          ed25519.PrivateKey
}

func (s sshServer) url(repo sandbox.Repo) string { return "ssh://git@" + s.address + repo.Dir }

func newKey(t *testing.T) (ed25519.PrivateKey, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	sandbox.Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	sandbox.Must(t, err)
	return key, signer
}

func keyFile(t *testing.T, key ed25519.PrivateKey) string {
	block, err := ssh.MarshalPrivateKey(key, "")
	sandbox.Must(t, err)
	return file(t, string(pem.EncodeToMemory(block)))
}

func listen(t *testing.T, network, address string, serve func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	sandbox.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

func serveSSH(t *testing.T) sshServer {
	git, err := exec.LookPath("git")
	sandbox.Must(t, err)
	key, client := newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(c ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if c.User() != "git" || !bytes.Equal(offered.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	// Go's client prefers the ECDSA key, and known_hosts has only the other.
	ecdsaKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	sandbox.Must(t, err)
	preferred, err := ssh.NewSignerFromKey(ecdsaKey)
	sandbox.Must(t, err)
	_, known := newKey(t)
	config.AddHostKey(preferred)
	config.AddHostKey(known)
	environment := append(os.Environ(), sandbox.GitEnv...)
	address := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offer := range channels {
			if channel, requests, err := offer.Accept(); err == nil {
				uploadPack(&exec.Cmd{Path: git, Env: environment}, channel, <-requests)
			}
		}
	})
	return sshServer{address, keyFile(t, key), file(t, knownhosts.Line([]string{address}, known.PublicKey())+"\n"), key}
}

func uploadPack(cmd *exec.Cmd, channel ssh.Channel, request *ssh.Request) {
	defer channel.Close()
	var payload struct{ Command string }
	if request == nil || ssh.Unmarshal(request.Payload, &payload) != nil || request.Reply(true, nil) != nil {
		return
	}
	cmd.Args = []string{"git", "upload-pack", strings.Trim(strings.TrimPrefix(payload.Command, "git-upload-pack "), "'")}
	cmd.Stdout = channel
	cmd.Stderr = channel.Stderr()
	if stdin, err := cmd.StdinPipe(); err == nil {
		go func() {
			_, _ = io.Copy(stdin, channel)
			_ = stdin.Close()
		}()
		_ = cmd.Run() // The client sees the failure.
	}
}

func TestSSH(t *testing.T) {
	repo, server := oneCommit(t), serveSSH(t)
	otherKey, other := newKey(t)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(server.key, "", []byte("s3cret"))
	sandbox.Must(t, err)
	lockedFile := file(t, string(pem.EncodeToMemory(locked)))
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("HOME", t.TempDir())
	load := func(git source.GitOptions) string {
		return outcome(open(t, server.url(repo), source.Options{Git: git}))
	}
	for want, git := range map[string]source.GitOptions{
		"a":                                     {SSHKeyFile: lockedFile, PasswordFile: file(t, "s3cret\n"), KnownHostsFile: server.knownHosts},
		"error: its passphrase":                 {SSHKeyFile: lockedFile, KnownHostsFile: server.knownHosts},
		"error: does not accept the SSH key":    {SSHKeyFile: keyFile(t, otherKey), KnownHostsFile: server.knownHosts},
		"error: the host is not in known_hosts": {SSHKeyFile: server.keyFile},
		"error: is not the one in known_hosts":  {SSHKeyFile: server.keyFile, KnownHostsFile: file(t, knownhosts.Line([]string{server.address}, other.PublicKey()))},
		"error: there is no SSH key":            {KnownHostsFile: server.knownHosts},
	} {
		expect(t, load(git), want)
	}
	git := source.GitOptions{SSHKeyFile: server.keyFile, KnownHostsFile: server.knownHosts}
	expect(t, outcome(open(t, server.url(repo)+"/nothing", source.Options{Git: git})), "error: does not appear to be a git repository")

	t.Run("through a SOCKS proxy", func(t *testing.T) {
		var used atomic.Bool
		git.Proxy = "socks5://" + listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
			// RFC 1928: a greeting with one method, then a request for an IPv4 address.
			for _, step := range []struct {
				read  int
				reply []byte
			}{{3, []byte{5, 0}}, {10, []byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0}}} {
				_, _ = io.ReadFull(conn, make([]byte, step.read))
				_, _ = conn.Write(step.reply)
			}
			used.Store(true)
			tunnel(conn, server.address)
		})
		expect(t, load(git), "a")
		if !used.Load() {
			t.Fatal("the proxy was not used")
		}
	})
	t.Run("with the agent", func(t *testing.T) {
		keyring := agent.NewKeyring()
		sandbox.Must(t, keyring.Add(agent.AddedKey{PrivateKey: server.key}))
		t.Setenv("SSH_AUTH_SOCK", listen(t, "unix", filepath.Join(sandbox.TempDir(t), "agent"), func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) }))
		expect(t, load(source.GitOptions{KnownHostsFile: server.knownHosts}), "a")
	})
}
