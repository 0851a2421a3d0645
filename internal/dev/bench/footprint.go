package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// footprint is what the program takes before it has any work.
func (b *bench) footprint() {
	fmt.Println("\nThe program, with nothing to do")
	const nodes = 500
	b.setNodes(nodes)
	defer b.setNodes(0)
	source := b.source(sandbox.Policies("kinds: Node", "labels: {role: worker}"))
	b.process(b.program, "sync", source)
	version := b.besideBaseline("metadrift version", 1, b.version)[0]
	idle := b.besideBaseline("an idle daemon", nodes, func() result { return b.resident(source) })[0]
	file, err := os.Stat(b.program)
	sandbox.Must(b.t, err)
	atMost("the program, MB", float64(file.Size())/1e6, 55)
	atMost("metadrift version, MiB", version.peakMiB, 35)
	atMost("the idle daemon, MiB", idle.peakMiB, 60)
}

// version gives the program a full pipe to print to, which holds it until its peak has been read.
// The peak that Linux reports for an ended process is no use: it starts from that of its parent.
func (b *bench) version() result {
	return b.timed(func() float64 {
		reader, writer, err := os.Pipe()
		sandbox.Must(b.t, err)
		defer reader.Close()
		defer writer.Close()
		sandbox.Must(b.t, writer.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
		_, _ = writer.Write(make([]byte, 2<<20)) // It stops once the pipe is full.
		cmd := exec.CommandContext(b.ctx, b.program, "version")
		cmd.Env, cmd.Stdout = []string{}, writer
		sandbox.Must(b.t, cmd.Start())
		time.Sleep(2 * time.Second)
		peak := sandbox.PeakMiB(cmd.Process.Pid)
		sandbox.Must(b.t, cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
		return peak
	})
}
