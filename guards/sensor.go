package guards

import (
	"sync"
	"time"
)

// sensor makes a call into a driver safe to rely on. The call may hang or panic;
// at most one is in flight, so one that never returns costs one goroutine.
type sensor[T any] struct {
	read func() T

	mu      sync.Mutex
	pending chan struct{} // closed when the call in flight returns
	began   time.Time
	last    answer[T]
}

type answer[T any] struct {
	value T
	at    time.Time // zero if there has been none
	cost  time.Duration
}

// poll starts a call unless one is in flight, waits until that call is as old as
// the timeout, and returns the latest answer, which may be an earlier call's.
func (s *sensor[T]) poll(timeout time.Duration) answer[T] {
	s.mu.Lock()
	if s.pending == nil {
		s.pending, s.began = make(chan struct{}), time.Now()
		go s.call()
	}
	done, wait := s.pending, timeout-time.Since(s.began)
	s.mu.Unlock()
	if wait > 0 {
		select {
		case <-done:
		case <-time.After(wait):
		}
	}
	return s.latest()
}

// fresh is poll for an answer that is of use only if it is recent. Without one it
// returns the zero value.
func (s *sensor[T]) fresh(timeout time.Duration) (value T) {
	if last := s.poll(timeout); time.Since(last.at) < time.Second {
		return last.value
	}
	return value
}

func (s *sensor[T]) latest() answer[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func (s *sensor[T]) call() {
	var value T
	defer func() {
		_ = recover() // the answer is then the zero value: unknown
		s.mu.Lock()
		defer s.mu.Unlock()
		s.last = answer[T]{value, time.Now(), time.Since(s.began)}
		close(s.pending)
		s.pending = nil
	}()
	value = s.read()
}
