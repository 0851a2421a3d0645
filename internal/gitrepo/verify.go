package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// keyring holds the keys whose signatures we accept. A nil one accepts anything.
type keyring struct {
	text []byte
	pgp  openpgp.EntityList
	ssh  []ssh.PublicKey
}

var (
	pgpBlock = regexp.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)
	// An authorized_keys or allowed_signers line: what comes before the key, and the key.
	sshLine = regexp.MustCompile(`^(.*?)((?:ssh|ecdsa|sk)-\S+\s+AAAA.*)$`)
	// Honouring only part of such a line would trust the key further than its owner meant.
	sshLimits    = regexp.MustCompile(`(?i)cert-authority|valid-after=|valid-before=|namespaces=`)
	gitNamespace = regexp.MustCompile(`(?i)namespaces="([^"]*,)?git(,[^"]*)?"`)
)

func readKeyring(file string) (*keyring, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err == nil {
		text, err = yamldoc.Text(text)
	}
	if err != nil {
		return nil, fmt.Errorf("--verify-keys: %w; give a text file of armored PGP or SSH public keys", err)
	}
	k := &keyring{text: text}
	for _, block := range pgpBlock.FindAll(text, -1) {
		entities, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(block))
		if err != nil {
			return nil, fmt.Errorf("%s: a PGP key is damaged: %w; export it again with gpg --armor --export", file, err)
		}
		k.pgp = append(k.pgp, entities...)
	}
	rest := pgpBlock.ReplaceAllFunc(text, func(block []byte) []byte { return bytes.Repeat([]byte("\n"), bytes.Count(block, []byte("\n"))) })
	for i, line := range strings.Split(string(rest), "\n") {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			if err := k.addSSH(line); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
		}
	}
	if len(k.pgp)+len(k.ssh) == 0 {
		return nil, fmt.Errorf("%s holds no key; add armored PGP or SSH public keys", file)
	}
	return k, nil
}

func (k *keyring) addSSH(line string) error {
	errNoKey := errors.New("this is not a public key; give armored PGP public keys, or SSH public keys one to a line")
	m := sshLine.FindStringSubmatch(line)
	if m == nil {
		return errNoKey
	}
	if sshLimits.MatchString(gitNamespace.ReplaceAllString(m[1], "")) {
		return errors.New("certificate authorities, validity dates and namespaces other than git are not supported; list the plain key")
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(m[2]))
	if err != nil {
		return errNoKey
	}
	k.ssh = append(k.ssh, key)
	return nil
}

func (k *keyring) digest() [sha256.Size]byte {
	if k == nil {
		return [sha256.Size]byte{}
	}
	return sha256.Sum256(k.text)
}

// verify accepts a signed commit, or a signed tag under its own name: an old
// release's tag pushed again as v99 must not pass for a new one.
func (k *keyring) verify(commit *object.Commit, tag *object.Tag, name string) error {
	switch {
	case k == nil, k.signed(commit.PGPSignature, commit.EncodeWithoutSignature):
		return nil
	case tag != nil && (name == "" || tag.Name == name) && k.signed(tag.PGPSignature, tag.EncodeWithoutSignature):
		return nil
	case commit.PGPSignature == "" && (tag == nil || tag.PGPSignature == ""):
		return errors.New("it is not signed; sign the commit or its tag with a key in --verify-keys")
	}
	return errors.New("it has no valid signature by a key in --verify-keys; sign it with one of those, or add the signer's key")
}

func (k *keyring) signed(signature string, encode func(plumbing.EncodedObject) error) bool {
	payload := &plumbing.MemoryObject{}
	if signature == "" || encode(payload) != nil {
		return false
	}
	r, err := payload.Reader()
	if err != nil {
		return false
	}
	message, err := io.ReadAll(r)
	if err != nil {
		return false
	}
	if s, err := sshsig.Unarmor([]byte(signature)); err == nil {
		return slices.ContainsFunc(k.ssh, func(key ssh.PublicKey) bool {
			return sshsig.Verify(bytes.NewReader(message), s, key, s.HashAlgorithm, "git") == nil
		})
	}
	_, err = openpgp.CheckArmoredDetachedSignature(k.pgp, bytes.NewReader(message), strings.NewReader(signature), nil)
	return err == nil
}
