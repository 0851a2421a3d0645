//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// step is a command in a page's console block, with the output that the page shows.
type step struct{ command, output string }

var consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")

// steps takes the lines of a here-document, and those after a backslash, as part of the command.
func steps(page string) (all []step) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, text := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			var s step
			for line := range strings.Lines(strings.TrimSuffix(text, "\n") + "\n") {
				inDocument := strings.Contains(s.command, "<<'EOF'") && !strings.HasSuffix(s.command, "\nEOF\n")
				if s.command == "" || inDocument || strings.HasSuffix(s.command, "\\\n") {
					s.command += line
				} else {
					s.output += line
				}
			}
			all = append(all, s)
		}
	}
	return all
}

var (
	hashOrTime = regexp.MustCompile(`\b[0-9a-f]{7,40}\b|\d{4}-\d\d-\d\d[T ][\d:]+Z?|\b[\d.]+m?s\b`)
	blanks     = regexp.MustCompile(` +`)
)

// matches lets commits, ids, times and the widths of columns differ. "..." in the page stands for any text, and a line of it for any lines.
func (s step) matches(got string) bool {
	plain := func(text string) string {
		text = blanks.ReplaceAllString(hashOrTime.ReplaceAllString(strings.TrimRight(text, "\n")+"\n", "#"), " ")
		if strings.HasPrefix(text, "TIME ") { // The writes of one sweep come in any order.
			text = strings.Join(slices.Sorted(strings.Lines(text)), "")
		}
		return text
	}
	pattern := strings.NewReplacer("\n\\.\\.\\.\n", `\n(.*\n)*`, `\.\.\.`, `.*`).Replace("\n" + regexp.QuoteMeta(plain(s.output)))
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString("\n" + plain(got))
}

// The guides carry on from Getting started, in the same shell, before it cleans up.
func TestGettingStartedAndTheGuidesThatFollowIt(t *testing.T) {
	t.Parallel()
	start, cleanUp, _ := strings.Cut(read(t, "docs/getting-started.md"), "\n## Clean up\n")
	all := steps(start + read(t, "docs/guides/incident.md") + read(t, "docs/undo.md") + cleanUp)
	const marker = "--- exit code "
	var script strings.Builder
	for _, s := range all {
		fmt.Fprintf(&script, "%scode=$?; echo '%s'$code; (exit $code)\n", s.command, marker)
	}
	outputs := regexp.MustCompile(`(?s)(.*?)`+marker+`(\d+)\n`).FindAllStringSubmatch(runInShell(t, script.String()), -1)
	for i, s := range all {
		if i == len(outputs) {
			t.Fatalf("this never ended: %s", s.command)
		}
		got, code := outputs[i][1], outputs[i][2]
		showsItsCode := i+1 < len(all) && all[i+1].command == "echo $?\n"
		if !s.matches(got) || code != "0" && !showsItsCode {
			t.Errorf("$ %sexited %s, and printed:\n%s\nThe page has:\n%s", s.command, code, got, s.output)
		}
	}
}

// runInShell gives a script an empty folder and an empty cluster, and ends whatever it leaves in the background.
func runInShell(t *testing.T, script string) string {
	cluster, err := sandbox.Start(t.Context(), t.Output())
	sandbox.Must(t, err)
	t.Cleanup(cluster.Stop)
	kubectl, err := sandbox.Kubectl(t.Context(), t.Output())
	sandbox.Must(t, err)
	home := t.TempDir()
	output, err := os.Create(filepath.Join(home, "output"))
	sandbox.Must(t, err)
	defer output.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = t.TempDir(), output, output, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(append(os.Environ(), sandbox.GitEnv...), "HOME="+home, "KUBECONFIG="+cluster.Kubeconfig,
		"PATH="+filepath.Dir(kubectl)+string(os.PathListSeparator)+os.Getenv("PATH"))
	sandbox.Must(t, shell.Start())
	_ = shell.Wait()                                      // Each step's own code is in the output.
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // It fails if nothing is left.
	printed, err := os.ReadFile(output.Name())
	sandbox.Must(t, err)
	return string(printed)
}
