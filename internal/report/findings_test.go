package report

import (
	"errors"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/drift"
)

func TestFindingsArePrintedOneByOneAsAllAtOnce(t *testing.T) {
	r := &Report{Revision: `"findings": [`, Warnings: []string{"\n  \"findings\": ["}}
	for count := range 4 {
		r.Sort()
		var whole, streamed strings.Builder
		if err := errors.Join(WriteJSON(&whole, r), WriteFindingsJSON(&streamed, r, r)); err != nil || whole.String() != streamed.String() {
			t.Fatalf("with %d findings (%v), got\n%s\nwant\n%s", count, err, &streamed, &whole)
		}
		r.Findings = append(r.Findings, Finding{Finding: drift.Finding{Name: "<a>\u202e", Managers: []string{"m"}}})
	}
}
