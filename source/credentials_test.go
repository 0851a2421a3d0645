package source_test

import (
	"encoding/pem"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/util/cert"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/source"
)

// Flags are easily mixed up, so any of these files may be handed a secret.
func TestABrokenCredentialFileIsNeverQuoted(t *testing.T) {
	repo, sshServer := oneCommit(t), serveSSH(t)
	httpsServer, ca := serveHTTPS(t, repo.Handler(), nil)
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	sandbox.Must(t, err)
	certFile, keyFile := file(t, string(certificate)), file(t, string(key))
	block := func(kind string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(marker)}))
	}
	for _, content := range []string{
		"hunter2\nhunter2\n", "user hunter2\n\nx", "machine hunter2 login hunter2\n\nx", "hunter2\xe9", secret("password: hunter2"),
		block("PRIVATE KEY"), block("RSA PRIVATE KEY"), block("OPENSSH PRIVATE KEY"), block("CERTIFICATE"), block("PGP PUBLIC KEY BLOCK"),
		"|hunter2|a|b " + publicKey(t) + "\nx",
	} {
		f := file(t, content)
		for flag, git := range map[string]source.GitOptions{
			"--git-token-file":        {CAFile: ca, PasswordFile: f},
			"--git-bearer-token-file": {CAFile: ca, BearerTokenFile: f},
			"--git-ca-file":           {CAFile: f},
			"--git-cert-file":         {CAFile: ca, CertFile: f, KeyFile: keyFile},
			"--git-key-file":          {CAFile: ca, CertFile: certFile, KeyFile: f},
			"--github-app-key-file":   {CAFile: ca, GitHubAppID: "1", GitHubAppInstallationID: "2", GitHubAppKeyFile: f, GitHubAPIURL: httpsServer.URL},
			"--verify-keys":           {CAFile: ca, VerifyKeysFile: f},
			"--git-ssh-key-file":      {SSHKeyFile: f, KnownHostsFile: sshServer.knownHosts},
			"--git-known-hosts-file":  {SSHKeyFile: sshServer.keyFile, KnownHostsFile: f},
		} {
			url := httpsServer.URL + "/repo.git"
			if git.SSHKeyFile != "" {
				url = sshServer.url(repo)
			}
			got := outcome(open(t, url, source.Options{Git: git}))
			if strings.Contains(got, marker) || !strings.Contains(got, flag) && !strings.Contains(got, f) {
				t.Errorf("%s with %q: %s", flag, content, got)
			}
		}
	}
}

func publicKey(t *testing.T) string {
	_, signer := newKey(t)
	return string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}
