package apply

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/apistatus"
)

// ErrStale means that the object changed, was replaced or is gone since the decision was made.
var ErrStale = errors.New("the object changed after it was read")

// BlockedError means that a write was held back because it would have done harm.
type BlockedError struct{ Reason string }

func (e *BlockedError) Error() string { return e.Reason }

func blocked(format string, args ...any) error { return &BlockedError{fmt.Sprintf(format, args...)} }

// redactedError is an error whose own text has a hidden value in it.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }

func (e redactedError) Unwrap() error { return e.cause }

const versionCure = "its managedFields name an API version that was removed; set apiVersion in each entry of metadata.managedFields " +
	"to a served version, with kubectl patch --type=json, then sync again"

// explain turns the server's answer into one that says what to do.
func explain(err error, resource schema.GroupVersionResource) error {
	if err == nil {
		return nil
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), apistatus.IsOtherUID(err), apistatus.IsFailedTest(err):
		return ErrStale
	case apistatus.IsRemovedVersion(err):
		return fmt.Errorf("%s: %w", versionCure, err)
	case apistatus.IsEscalation(err):
		return errors.New("the server lets only those who hold a role's permissions change it or its bindings, even to label them; " +
			"exclude this object, or run as an account that holds them")
	case apistatus.IsDeniedByAuthorizer(err):
		return fmt.Errorf("%w; grant get and patch on %s", err, resource.GroupResource())
	}
	return err
}
