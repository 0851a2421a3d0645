package daemon

import (
	"log/slog"
	"strings"
	"sync"
)

// condition logs an error when it starts or changes, and again when it ends, but not on every retry.
type condition struct {
	mu   sync.Mutex
	last string
}

func (c *condition) set(log *slog.Logger, err error, failing, recovered string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil && err.Error() != c.last:
		c.last = err.Error()
		log.Error(failing, "error", err)
	case err == nil && c.last != "":
		c.last = ""
		log.Info(recovered)
	}
}

// serverWarnings puts the API server's warnings in the log.
type serverWarnings struct{ log *slog.Logger }

func (w serverWarnings) Write(line []byte) (int, error) {
	w.log.Warn("the API server warns", "warning", strings.TrimSpace(strings.TrimPrefix(string(line), "Warning: ")))
	return len(line), nil
}
