package gitrepo

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// sshSigner is a line of an authorized_keys or allowed_signers file.
type sshSigner struct {
	key                     ssh.PublicKey
	validAfter, validBefore time.Time // zero for no limit
	forGit                  bool
}

var (
	// What comes before the key, and the key.
	sshLine = regexp.MustCompile(`^(.*?)((?:ssh|ecdsa|sk)-\S+\s+AAAA.*)$`)
	// Before the key come the principals, the options, or both.
	signerField  = regexp.MustCompile(`(?:"[^"]*"|\S)+`)
	signerOption = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)
	onlyOptions  = regexp.MustCompile(`(?i)=|(^|,)(cert-authority|verify-required|valid-after|valid-before|expiry-time|namespaces)(,|$)`)
	errNoKey     = errors.New("this is not a public key; give armored PGP public keys, or SSH public keys one to a line")
)

func parseSigner(line string) (s sshSigner, err error) {
	m := sshLine.FindStringSubmatch(line)
	if m == nil {
		return s, errNoKey
	}
	if s.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(m[2])); err != nil {
		return s, errNoKey
	}
	s.forGit = true
	fields := signerField.FindAllString(m[1], -1)
	if len(fields) > 0 && !onlyOptions.MatchString(fields[0]) {
		fields = fields[1:]
	}
	for _, option := range signerOption.FindAllString(strings.Join(fields, ","), -1) {
		name, quoted, _ := strings.Cut(option, "=")
		switch name, value := strings.ToLower(name), strings.Trim(quoted, `"`); {
		case name == "cert-authority":
			err = errors.New("certificate authorities are not supported; list the signers' own keys")
		case name == "expiry-time":
			err = errors.New("expiry-time is an option for logins, and git does not know it; write valid-before")
		case name != "namespaces" && name != "valid-after" && name != "valid-before":
			err = fmt.Errorf("the option %.40q is not supported; a key can have namespaces, valid-after and valid-before", name)
		case value == "" || quoted != `"`+value+`"`:
			err = fmt.Errorf(`%s needs a value in double quotes; write %[1]s="..."`, name)
		case name == "namespaces":
			s.forGit = s.forGit && allowsGit(value)
		case name == "valid-after":
			s.validAfter, err = parseSignerTime(value)
		default:
			s.validBefore, err = parseSignerTime(value)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// allowsGit matches as OpenSSH does: a list of patterns with * and ?, in which a negated match beats all others.
func allowsGit(patterns string) (allowed bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		matches, _ := path.Match(pattern, "git")
		if !matches || strings.ContainsAny(pattern, `[\`) { // OpenSSH takes those literally.
			continue
		}
		if negated {
			return false
		}
		allowed = true
	}
	return allowed
}

// parseSignerTime takes local time, unless it ends in Z or UTC.
func parseSignerTime(text string) (time.Time, error) {
	digits, zone := strings.ToUpper(text), time.Local
	for _, suffix := range []string{"Z", "UTC"} {
		if rest, found := strings.CutSuffix(digits, suffix); found {
			digits, zone = rest, time.UTC
		}
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if t, err := time.ParseInLocation(layout, digits, zone); err == nil && len(digits) == len(layout) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write YYYYMMDD or YYYYMMDDHHMM[SS], with Z after it for UTC", text)
}

// check says why the key does not count for a signature of this date. As in git, that is the commit's or tag's own.
func (s sshSigner) check(signed time.Time) error {
	switch {
	case !s.forGit:
		return errors.New(`its key's namespaces in --verify-keys do not include "git"; add that, or sign with another key`)
	case !s.validAfter.IsZero() && signed.Before(s.validAfter):
		return fmt.Errorf("it is dated %s, and its key is valid only from %s; sign it again", utc(signed), utc(s.validAfter))
	case !s.validBefore.IsZero() && signed.After(s.validBefore):
		return fmt.Errorf("it is dated %s, and its key was valid only until %s; sign it with a current key", utc(signed), utc(s.validBefore))
	}
	return nil
}

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }
