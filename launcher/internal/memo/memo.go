// Package memo remembers the results of slow computations.
package memo

import "sync"

// Map computes the value of each key once, however many goroutines ask.
type Map[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]*memoized[V]
}

type memoized[V any] struct {
	once  sync.Once
	value V
	err   error
}

// Get returns the value of a key, computing it if no caller has yet.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	m.mu.RLock()
	entry := m.values[key]
	m.mu.RUnlock()
	if entry == nil {
		m.mu.Lock()
		if m.values == nil {
			m.values = map[K]*memoized[V]{}
		}
		if entry = m.values[key]; entry == nil {
			entry = &memoized[V]{}
			m.values[key] = entry
		}
		m.mu.Unlock()
	}
	entry.once.Do(func() { entry.value, entry.err = compute() })
	return entry.value, entry.err
}
