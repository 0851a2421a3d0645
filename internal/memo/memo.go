// Package memo remembers the results of work that must not be done twice.
package memo

import "sync"

// Table computes each value once, however many ask at the same time. The zero value is ready to use.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() V
}

// Get returns the key's value.
func (t *Table[K, V]) Get(key K, compute func() V) V {
	t.mu.Lock()
	if t.values == nil {
		t.values = map[K]func() V{}
	}
	value := t.values[key]
	if value == nil {
		value = sync.OnceValue(compute)
		t.values[key] = value
	}
	t.mu.Unlock()
	return value()
}
