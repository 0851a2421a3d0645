package names

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/metadrift/metadrift/internal/hint"
)

// BeforeFirstApply is the manager that gets all of an object when it is applied to while it has no managedFields.
const BeforeFirstApply = "before-first-apply"

// CheckManager returns an error if a name must not be our field manager's.
func CheckManager(m string) error {
	switch {
	case strings.HasPrefix(m, "kubectl"):
		return fmt.Errorf("field manager %.200q: Flux takes over the fields of any manager whose name starts with kubectl; "+
			"choose another name", m)
	case strings.HasSuffix(m, YieldingSuffix):
		return fmt.Errorf("field manager %.200q: a name that ends with %s is for the claims that yield to other tools; choose another name", m, YieldingSuffix)
	case m == BeforeFirstApply:
		return fmt.Errorf("field manager %q is the API server's own; choose another name", m)
	case len(m) > 128 || strings.ContainsFunc(m, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("field manager %.200q: use at most 128 printable characters", m)
	}
	return nil
}

// Restored returns the field manager under which values that do not come from Git are put back.
func Restored(manager string) string {
	const suffix = "-restored"
	start, _ := hint.Start(manager, 128-len(suffix))
	return start + suffix
}

// YieldingSuffix ends the name of each managedFields entry that holds yielding claims.
const YieldingSuffix = "-yielding"

// Yielding returns the name of a field manager's entry of yielding claims.
func Yielding(manager string) string {
	if len(manager)+len(YieldingSuffix) > 128 {
		return fmt.Sprintf("%.16x%s", sha256.Sum256([]byte(manager)), YieldingSuffix)
	}
	return manager + YieldingSuffix
}

var ledgerName = regexp.MustCompile(`^metadrift(-[a-z0-9-]+)?-ledger-(values-)?\d\d$`)

// IsLedger reports whether an object is one of the ConfigMaps of a ledger, ours or another install's.
func IsLedger(apiVersion, kind, name string) bool {
	return kind == "ConfigMap" && apiVersion == "v1" && strings.HasPrefix(name, "metadrift") && ledgerName.MatchString(name)
}
