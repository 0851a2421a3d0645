package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// keyring holds the keys whose signatures we accept. A nil one accepts anything.
type keyring struct {
	text []byte
	pgp  openpgp.EntityList
	ssh  []sshSigner
}

var pgpBlock = regexp.MustCompile(`(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----`)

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
		if line == "" || line[0] == '#' {
			continue
		}
		signer, err := parseSigner(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
		k.ssh = append(k.ssh, signer)
	}
	if len(k.pgp)+len(k.ssh) == 0 {
		return nil, fmt.Errorf("%s holds no key; add armored PGP or SSH public keys", file)
	}
	return k, nil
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
	if k == nil {
		return nil
	}
	err := k.check(commit.PGPSignature, commit.EncodeWithoutSignature, commit.Committer.When)
	if err == nil || tag == nil || tag.PGPSignature == "" {
		return err
	}
	if name != "" && tag.Name != name {
		return errUntrusted
	}
	tagErr := k.check(tag.PGPSignature, tag.EncodeWithoutSignature, tag.Tagger.When)
	if errors.Is(tagErr, errUntrusted) && !errors.Is(err, errUnsigned) {
		return err // It may say more.
	}
	return tagErr
}

var (
	errUnsigned  = errors.New("it is not signed; sign the commit or its tag with a key in --verify-keys")
	errUntrusted = errors.New("it has no valid signature by a key in --verify-keys; sign it with one of those, or add the signer's key")
)

func (k *keyring) check(signature string, encode func(plumbing.EncodedObject) error, date time.Time) error {
	if signature == "" {
		return errUnsigned
	}
	payload := &plumbing.MemoryObject{}
	if err := encode(payload); err != nil {
		return err
	}
	r, err := payload.Reader()
	if err != nil {
		return err
	}
	message, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if s, err := sshsig.Unarmor([]byte(signature)); err == nil {
		return k.checkSSH(message, s, date)
	}
	_, err = openpgp.CheckArmoredDetachedSignature(k.pgp, bytes.NewReader(message), strings.NewReader(signature), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return errors.New("the PGP key that signed it has expired; extend the key and export it to --verify-keys again, or sign with another")
	case errors.Is(err, pgperrors.ErrKeyRevoked):
		return errors.New("the PGP key that signed it is revoked; sign it with another")
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return errors.New("its PGP signature has expired, or is dated in the future; sign it again")
	}
	return errUntrusted
}

// checkSSH accepts a signature if any line allows it: a key may be listed once for each time that it was valid.
func (k *keyring) checkSSH(message []byte, s *sshsig.Signature, date time.Time) error {
	err := errUntrusted
	for _, signer := range k.ssh {
		if sshsig.Verify(bytes.NewReader(message), s, signer.key, s.HashAlgorithm, "git") != nil {
			continue
		}
		if err = signer.check(date); err == nil {
			break
		}
	}
	return err
}
