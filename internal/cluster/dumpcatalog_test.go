package cluster

import "testing"

func TestResourcesAreGuessedAsControllerGenDoes(t *testing.T) {
	for kind, want := range map[string]string{
		"Gateway": "gateways", "NetworkPolicy": "networkpolicies", "GatewayClass": "gatewayclasses", "Mesh": "meshes", "HTTPProxy": "httpproxies", "Machine": "machines",
	} {
		if got := GuessResource(kind); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
