package policies

import (
	"errors"
	"fmt"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The server's own validators decide here; the rest only words their verdict.

func checkKey(k Key) error {
	if k.Field == Taints {
		return checkTaintName(k)
	}
	name := k.Name
	if k.Field == Annotations {
		name = strings.ToLower(name) // as the server does
	}
	if len(validation.IsQualifiedName(name)) == 0 {
		return nil
	}
	prefix, rest, hasPrefix := strings.Cut(name, "/")
	switch {
	case !hasPrefix:
		return fmt.Errorf("the key %s", nameFault(name))
	case len(validation.IsDNS1123Subdomain(prefix)) > 0:
		return errors.New("the key's part before the '/' must be a lowercase DNS name, such as example.com")
	}
	return fmt.Errorf("the key's part after the '/' %s", nameFault(rest))
}

func checkValue(k Key, v string) error {
	if k.Field != Annotations && len(validation.IsValidLabelValue(v)) > 0 {
		return fmt.Errorf("value %s %s", quote(v), nameFault(v))
	}
	if len(k.Name)+len(v) > apivalidation.TotalAnnotationSizeLimitB {
		return fmt.Errorf("the value has %d bytes, and all of an object's annotations may have %d; shorten it",
			len(v), apivalidation.TotalAnnotationSizeLimitB)
	}
	return nil
}

func nameFault(s string) string {
	const use = "; use letters, digits, '-', '_' or '.'"
	for _, r := range s {
		switch {
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9', strings.ContainsRune("-_.", r):
		case r == ' ':
			return "has a space" + use
		default:
			return fmt.Sprintf("has %+q%s", r, use)
		}
	}
	switch {
	case s == "":
		return "is empty" + use
	case len(s) > validation.LabelValueMaxLength:
		return fmt.Sprintf("has %d characters; shorten it to %d", len(s), validation.LabelValueMaxLength)
	}
	return "starts or ends with punctuation; start and end it with a letter or digit"
}
