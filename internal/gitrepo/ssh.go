package gitrepo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/net/proxy"
)

// sshSession runs git-upload-pack over SSH. go-git's own transport cannot be
// cancelled during the handshake, so a silent server would stall polling for good.
type sshSession struct {
	conn           net.Conn
	stdin          io.Writer
	stdout, stderr io.Reader
	fetched        bool
}

func (r *Repo) connectSSH(ctx context.Context, secrets *secrets) (connection, error) {
	address := hostPort(r.host, "ssh")
	hosts, err := r.knownHosts()
	if err != nil {
		return nil, err
	}
	auth, err := r.sshAuth(ctx, secrets)
	if err != nil {
		return nil, err
	}
	conn, err := r.dial(ctx, address, secrets)
	if err != nil {
		return nil, explainRemote(err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	client, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User: cmp.Or(r.user, r.opts.Username, "git"), Auth: []ssh.AuthMethod{auth},
		// Without the algorithms, the server may offer a key type that known_hosts lacks, and a good host is refused.
		HostKeyCallback: hosts.HostKeyCallback(), HostKeyAlgorithms: hosts.HostKeyAlgorithms(address),
	})
	if err != nil {
		return nil, explainHandshake(err, address)
	}
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	s := &sshSession{conn: conn}
	if err := s.start(session, r.path); err != nil {
		return nil, err
	}
	return &remote{uploadPack: s, ctx: ctx, maxBytes: r.opts.MaxBytes}, nil
}

func (s *sshSession) start(session *ssh.Session, path string) (err error) {
	s.stdin, err = session.StdinPipe()
	if err != nil {
		return err
	}
	s.stdout, err = session.StdoutPipe()
	if err != nil {
		return err
	}
	s.stderr, err = session.StderrPipe()
	if err != nil {
		return err
	}
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	return session.Start("git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'")
}

func (r *Repo) dial(ctx context.Context, address string, secrets *secrets) (net.Conn, error) {
	via, err := r.proxyURL()
	if err != nil {
		return nil, err
	}
	if via == nil {
		return proxy.Dial(ctx, "tcp", address) // honours ALL_PROXY
	}
	password, _ := via.User.Password()
	secrets.add(password)
	dialer, err := proxy.FromURL(via, proxy.Direct)
	if socks, ok := dialer.(proxy.ContextDialer); ok {
		return socks.DialContext(ctx, "tcp", address)
	}
	return nil, fmt.Errorf("--git-proxy cannot carry SSH: %w", err)
}

func (r *Repo) knownHosts() (*knownhosts.HostKeyDB, error) {
	files := []string{r.opts.KnownHostsFile}
	if r.opts.KnownHostsFile == "" {
		files = []string{"/etc/ssh/ssh_known_hosts"}
		if home, err := os.UserHomeDir(); err == nil {
			files = append(files, filepath.Join(home, ".ssh", "known_hosts"))
		}
		files = slices.DeleteFunc(files, func(f string) bool { _, err := os.Stat(f); return err != nil })
	}
	db, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, fmt.Errorf("reading known_hosts: %w; check --git-known-hosts-file", err)
	}
	return db, nil
}

func (r *Repo) sshAuth(ctx context.Context, secrets *secrets) (ssh.AuthMethod, error) {
	if r.opts.SSHKeyFile == "" {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
		if err != nil {
			return nil, errors.New("there is no SSH key; pass --git-ssh-key-file, or start an ssh-agent")
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return ssh.PublicKeysCallback(agent.NewClient(conn).Signers), nil
	}
	secrets.add(pastedKey(r.opts.SSHKeyFile))
	pem, err := os.ReadFile(r.opts.SSHKeyFile)
	if err != nil {
		return nil, fmt.Errorf("--git-ssh-key-file: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	var locked *ssh.PassphraseMissingError
	if errors.As(err, &locked) && r.opts.PasswordFile != "" {
		var passphrase string
		passphrase, err = secrets.read("--git-password-file", r.opts.PasswordFile)
		if err == nil {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--git-ssh-key-file: %w; give a private key, and its passphrase in --git-password-file", err)
	}
	return ssh.PublicKeys(signer), nil
}

func explainHandshake(err error, address string) error {
	host, port, _ := net.SplitHostPort(address) // hostPort made it.
	var negotiation *ssh.AlgorithmNegotiationError
	switch {
	case knownhosts.IsHostUnknown(err):
		return fmt.Errorf("the host is not in known_hosts; "+
			"run ssh-keyscan -p %s %s, check the fingerprint, and pass the result with --git-known-hosts-file", port, host)
	case knownhosts.IsHostKeyChanged(err), errors.As(err, &negotiation) && isHostKeyList(negotiation.SupportedAlgorithms):
		return errors.New("the host's key is not the one in known_hosts; " +
			"confirm the new key with whoever runs the server before you update the file")
	}
	return typed(err)
}

// isHostKeyList tells host key algorithms from ciphers and key exchanges.
func isHostKeyList(algorithms []string) bool {
	hostKeys := slices.Concat(ssh.SupportedAlgorithms().HostKeys, ssh.InsecureAlgorithms().HostKeys)
	return slices.ContainsFunc(algorithms, func(a string) bool { return slices.Contains(hostKeys, a) })
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(&limitedReader{s.stdout, maxListingBytes, errListingTooLarge})
	if errors.Is(err, packp.ErrEmptyInput) {
		complaint, _ := bufio.NewReader(io.LimitReader(s.stderr, 500)).ReadString(0) // Whatever arrived is enough.
		return nil, fmt.Errorf("the server says %q; check the path, and that the key may read it", strings.TrimSpace(complaint))
	}
	return refs, err
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.fetched = true
	var message bytes.Buffer
	if err := errors.Join(request.UploadRequest.Encode(&message), pktline.NewEncoder(&message).EncodeString("done\n")); err != nil {
		return nil, err
	}
	if _, err := message.WriteTo(s.stdin); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.stdout))
}

func (s *sshSession) Close() error {
	if !s.fetched {
		_, _ = s.stdin.Write(pktline.FlushPkt) // Only a courtesy: it spares the server an error in its log.
	}
	return s.conn.Close()
}
