package install

import (
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/revision"
)

func TestTheFilesThatAPodNeeds(t *testing.T) {
	ca := Flag{"git-ca-file", "/here/ca", true}
	key := Flag{"git-ssh-key-file", "/here/key", true}
	for _, c := range []struct {
		url, secret string
		flags       []Flag
		want        string
	}{
		{"https://host/repo", "", nil, ""},
		{"https://host/repo", "mine", nil, "token"},
		{"https://host/repo", "mine", []Flag{ca}, "ca.crt"},
		{"git@host:repo", "", nil, "identity known_hosts"},
		{"ssh://host/repo", "", []Flag{key}, "identity known_hosts"},
		{"", "mine", []Flag{ca}, ""},
	} {
		in := &installer{Options: Options{Member: &fleet.Member{}, GitSecret: c.secret, Flags: c.flags}, URL: c.url}
		in.arguments()
		args := strings.Join(in.Args, " ")
		if strings.Join(in.GitKeys, " ") != c.want || strings.Count(args, gitDir) != len(in.GitKeys) || strings.Contains(args, "/here") {
			t.Errorf("%+v: the secret has %v, and the arguments are %s", c, in.GitKeys, args)
		}
	}
}

func TestAnAzureURLKeepsItsOrganization(t *testing.T) {
	m := &fleet.Member{}
	m.Origin.Location = "https://org@dev.azure.com/org/project/_git/repo"
	var err error
	if m.Loader, err = revision.NewLoader(m.Origin); err != nil { // It does not connect.
		t.Fatal(err)
	}
	in := &installer{Options: Options{Member: m, Namespace: "ns"}}
	in.URL, err = in.remoteURL()
	in.arguments()
	if got := strings.Join(in.Args, " "); got != "sync https://dev.azure.com/org/project/_git/repo --state-namespace=ns --git-username=org" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
