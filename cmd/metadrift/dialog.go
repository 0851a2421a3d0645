package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
)

// lines prints whole lines as each cluster gets to them, with its name if there are several.
type lines struct {
	mu             sync.Mutex
	stdout, stderr io.Writer
}

func newLines(cmd *cobra.Command) *lines {
	return &lines{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
}

func (l *lines) output() fleet.Output { return fleet.Output{Say: l.say, Warn: l.warn} }

func (l *lines) say(context, format string, args ...any) {
	l.print(l.stdout, "", context, format, args)
}

func (l *lines) warn(context, format string, args ...any) {
	l.print(l.stderr, "warning: ", context, format, args)
}

func (l *lines) print(w io.Writer, prefix, context, format string, args []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(w, prefix+report.InContext(context, report.Line(fmt.Sprintf(format, args...))))
}

// confirmed asks a question, and reports whether the answer is yes.
func confirmed(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}
