package inventory

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// owner is the keys that one managedFields entry owns.
type owner struct {
	manager string
	keys    map[policies.Key]bool
}

func ownersOf(o *policies.Object) (owners []owner, err error) {
	for _, entry := range o.ManagedFields {
		if !strings.Contains(entry.FieldsV1.GetRawString(), `"f:metadata"`) {
			continue
		}
		keys, err := ownership.KeysOf(o, withoutSpec(entry))
		if err != nil {
			return nil, err
		}
		owners = append(owners, owner{ownership.ManagerOf(entry, drift.DefaultManager), keys})
	}
	return owners, nil
}

// withoutSpec spares the parsing of what is most of a workload's entry. The server sorts the fields, so the metadata comes before it.
func withoutSpec(entry metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	start, _, found := strings.Cut(entry.FieldsV1.GetRawString(), `,"f:spec":`)
	// The start is not valid by itself if the cut was at a label named spec.
	if found && strings.HasPrefix(start, `{"f:metadata":`) && json.Valid([]byte(start+"}")) {
		entry.FieldsV1 = metav1.NewFieldsV1(start + "}")
	}
	return entry
}
