package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/revision"
)

// profile writes CPU profiles of a repair beside the program: one of the engine, which for that
// runs in this process, and one of the API server's first five seconds.
func (b *bench) profile() {
	b.sync("main", teamPolicy(b.nextValue())) // So that this repair, like those that are timed, changes a key of ours.
	members, err := fleet.Members(b.ctx, fleet.Options{
		Access: cluster.Access{Kubeconfig: b.Kubeconfig},
		Origin: revision.Origin{Location: b.policies(teamPolicy(b.nextValue()))},
		Scope:  revision.Scope{Namespace: "main"},
	})
	sandbox.Must(b.t, err)
	ours := filepath.Join(filepath.Dir(b.program), "metadrift.prof")
	servers := filepath.Join(filepath.Dir(b.program), "kube-apiserver.prof")
	saved := make(chan error, 1)
	go func() { saved <- b.profileServer(servers) }()
	file, err := os.Create(ours)
	sandbox.Must(b.t, err)
	sandbox.Must(b.t, pprof.StartCPUProfile(file))
	r := fleet.Sweep(b.ctx, members, true)
	pprof.StopCPUProfile()
	sandbox.Must(b.t, file.Close())
	sandbox.Must(b.t, <-saved)
	if r.Summary.Written != b.objects {
		b.t.Fatalf("the repair was incomplete: %s", r.Totals(true))
	}
	fmt.Printf("\nRead the profiles with:\n  go tool pprof -top -cum %s\n  go tool pprof -top -cum %s\n", ours, servers)
}

func (b *bench) profileServer(file string) error {
	data, err := b.Client.Discovery().RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", "5").DoRaw(b.ctx)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
