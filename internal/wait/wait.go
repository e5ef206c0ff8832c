// Package wait holds the ways of waiting that end with a context.
package wait

import (
	"context"
	"time"
)

// Sleep returns after d, or sooner if ctx is done.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Until calls done at once and then at each interval. It reports whether done came
// true before the timeout had passed and before ctx was done.
func Until(ctx context.Context, timeout, interval time.Duration, done func() bool) bool {
	for end := time.Now().Add(timeout); !done(); Sleep(ctx, interval) {
		if ctx.Err() != nil || !time.Now().Before(end) {
			return false
		}
	}
	return true
}

// Stalled returns true once progress has stood still for the limit, and false when
// ctx is done. With a limit of zero it returns false at once.
func Stalled(ctx context.Context, limit time.Duration, progress func() int64) bool {
	last, moved := progress(), time.Now()
	for limit > 0 && ctx.Err() == nil {
		if now := progress(); now != last {
			last, moved = now, time.Now()
		} else if time.Since(moved) > limit {
			return true
		}
		Sleep(ctx, min(limit/10, time.Second))
	}
	return false
}
