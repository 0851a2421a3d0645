package sandbox

import (
	"io"
	"net"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Balancer is a TCP load balancer in front of the API server.
type Balancer struct {
	Config *rest.Config

	mu          sync.Mutex
	noBackend   bool
	connections map[net.Conn]bool
}

// Balancer returns one whose Config has the administrator's credentials.
func (a Actor) Balancer() *Balancer {
	a.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(a.t, err)
	b := &Balancer{Config: rest.CopyConfig(a.Config), connections: map[net.Conn]bool{}}
	b.Config.Host = "https://" + listener.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			serving.Go(func() { b.forward(client, strings.TrimPrefix(a.Config.Host, "https://")) })
		}
	})
	a.t.Cleanup(func() {
		_ = listener.Close()
		b.SetBackend(false)
		serving.Wait()
	})
	return b
}

// forward ends when either side does. Whatever goes wrong, the client sees its connection closed.
func (b *Balancer) forward(client net.Conn, backend string) {
	defer client.Close()
	b.mu.Lock()
	refused := b.noBackend
	b.connections[client] = true
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.connections, client)
	}()
	if refused {
		_, _ = client.Read(make([]byte, 16<<10)) // With the client's hello unread, closing would reset the connection.
		return
	}
	server, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// DropConnections closes all that are open.
func (b *Balancer) DropConnections() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for c := range b.connections {
		_ = c.Close()
	}
}

// SetBackend says whether there is one. Without, the balancer accepts each connection and closes it.
func (b *Balancer) SetBackend(present bool) {
	b.mu.Lock()
	b.noBackend = !present
	b.mu.Unlock()
	if !present {
		b.DropConnections()
	}
}
