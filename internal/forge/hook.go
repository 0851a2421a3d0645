package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
)

var errSignature = errors.New("the signature is missing or wrong")

// ReadSecret reads the file that a flag names. An error does not show its name, in case that is the secret itself.
func ReadSecret(flag, file string) (string, error) {
	data, _ := os.ReadFile(file)
	if secret := strings.TrimSpace(string(data)); secret != "" {
		return secret, nil
	}
	return "", fmt.Errorf("%s: the file cannot be read, or is empty", flag)
}

// VerifyHook checks, in constant time, that a hook comes from whoever has the secret.
// GitHub and Gitea sign the body with it, and GitLab sends it as it is, unless it is a signing token.
func VerifyHook(header http.Header, body io.Reader, secret string) error {
	if key, signs := strings.CutPrefix(secret, "whsec_"); signs && header.Get("Webhook-Signature") != "" {
		return verifySigningToken(header, body, key)
	}
	signature := cmp.Or(strings.TrimPrefix(header.Get("X-Hub-Signature-256"), "sha256="), header.Get("X-Gitea-Signature"))
	token := header.Get("X-Gitlab-Token")
	if signature == "" && token == "" {
		return errSignature
	}
	mac := hmac.New(sha256.New, []byte(secret))
	if _, err := io.Copy(mac, body); err != nil {
		return err
	}
	signed, _ := hex.DecodeString(signature) // What is not hex matches nothing.
	// Hashing both makes them the same length, so that the time does not tell the secret's.
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(secret))
	if !hmac.Equal(signed, mac.Sum(nil)) && !hmac.Equal(given[:], wanted[:]) {
		return errSignature
	}
	return nil
}

// verifySigningToken follows the Standard Webhooks specification. It leaves out the test of the
// time, as GitHub's scheme does: a hook that is sent again only asks for a poll.
func verifySigningToken(header http.Header, body io.Reader, encodedKey string) error {
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	if err != nil || len(key) == 0 {
		return errSignature
	}
	mac := hmac.New(sha256.New, key)
	if _, err := io.Copy(mac, io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+"."), body)); err != nil {
		return err
	}
	wanted := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	given := strings.Fields(strings.Join(header.Values("Webhook-Signature"), " "))
	if !slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), wanted) }) {
		return errSignature
	}
	return nil
}
