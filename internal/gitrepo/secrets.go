package gitrepo

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// secrets are the credentials of one connection. A server can echo them, so every error is scrubbed.
type secrets []string

func (s *secrets) add(secret string) {
	if secret != "" {
		*s = append(*s, secret, url.QueryEscape(secret))
	}
}

// read returns a one-line credential, without the line end or byte order mark that an editor adds.
func (s *secrets) read(flag, file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		// The path is not shown, in case the credential itself was given in its place.
		return "", fmt.Errorf("%s: cannot read the file; give the path of a file that holds the credential", flag)
	}
	data, err = yamldoc.Text(data)
	secret := strings.Trim(string(data), "\n")
	if err != nil || strings.TrimSpace(secret) == "" || strings.Contains(secret, "\n") {
		return "", fmt.Errorf("%s: %s must hold the credential alone, on one line", flag, file)
	}
	s.add(secret)
	return secret, nil
}

func (s *secrets) basic(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	s.add(encoded)
	return "Basic " + encoded
}

// scrub also makes the text one bounded line, since a server wrote part of it.
func (s *secrets) scrub(text string) string {
	for _, secret := range *s {
		text = strings.ReplaceAll(text, secret, "***")
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	start, ellipsis := hint.Start(text, 1000)
	return start + ellipsis
}

// pastedKey returns path if it is a key that was given in place of its file's name.
func pastedKey(path string) string {
	if strings.Contains(path, "PRIVATE KEY") {
		return path
	}
	return ""
}
