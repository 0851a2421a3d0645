package metadrift

import (
	"os/exec"
	"strings"
	"testing"
)

// A program that only decides must not have to link a client, nor one that also writes a controller's framework.
func TestPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	const clientGo, controllerRuntime, flux = "k8s.io/client-go", "sigs.k8s.io/controller-runtime", "github.com/fluxcd/"
	for pkg, unwanted := range map[string][]string{
		"./drift":         {clientGo, controllerRuntime, flux}, // It imports policies, so this holds for that too.
		"./apply":         {controllerRuntime, flux},
		"./cmd/metadrift": {"github.com/google/cel-go"}, // It is cel.dev/cel-go under another name.
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		if err != nil {
			t.Fatalf("go list -deps %s: %v", pkg, err)
		}
		for _, module := range unwanted {
			if strings.Contains(string(deps), module) {
				t.Errorf("%s imports %s, directly or through another package", pkg, module)
			}
		}
	}
}
