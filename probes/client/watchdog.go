package client

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"llamasweep/internal/wait"
)

// pace is the longest prefill so far, with the size of its request.
type pace struct {
	took  time.Duration
	bytes int
}

// allowance is the extra silence that a request may keep before its first token.
// Many servers say nothing during a prefill, however long it is, so the time is
// scaled from the longest one seen, generously because the rate falls with depth.
func (p pace) allowance(bytes int) time.Duration {
	if p.bytes == 0 {
		return 0
	}
	return time.Duration(4 * float64(p.took) * float64(bytes) / float64(p.bytes))
}

// watchdog cancels a request that makes no progress.
type watchdog struct {
	start  time.Time
	bytes  int          // of the request
	frames atomic.Int64 // those that showed progress
	cancel context.CancelCauseFunc
}

func (w *watchdog) stop() { w.cancel(nil) }

// startWatchdog returns the context for a request of so many bytes.
func (c *Client) startWatchdog(ctx context.Context, path string, bytes int) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &watchdog{start: time.Now(), bytes: bytes, cancel: cancel}
	c.mu.Lock()
	allowance := c.pace.allowance(bytes)
	c.mu.Unlock()
	progress := func() int64 {
		count := watch.frames.Load()
		if count == 0 {
			count = int64(min(time.Since(watch.start), allowance)) // it moves while the allowance lasts
		}
		if c.Alive != nil {
			count += c.Alive()
		}
		return count
	}
	if timeout := c.StallTimeout; timeout > 0 {
		go func() {
			if wait.Stalled(ctx, timeout, progress) {
				cancel(fmt.Errorf("%w: no progress on %s for %v; raise guards.stall_timeout if it is only slow", ErrStalled, path, timeout))
			}
		}()
	}
	return ctx, watch
}
