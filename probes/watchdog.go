package probes

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// pace is the longest prefill so far, with the size of its request.
type pace struct {
	took  time.Duration
	bytes int
}

// allowance is the silence that a request has earned before its first token.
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
	bytes  int // of the request
	beats  atomic.Int64
	cancel context.CancelCauseFunc
}

func (w *watchdog) stop() { w.cancel(nil) }

func (c *Client) watch(ctx context.Context, path string, bytes int) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	dog := &watchdog{start: time.Now(), bytes: bytes, cancel: cancel}
	if c.StallTimeout > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		go dog.patrol(ctx, path, c.StallTimeout, c.pace.allowance(bytes), c.Alive)
	}
	return ctx, dog
}

func (w *watchdog) patrol(ctx context.Context, path string, timeout, allowance time.Duration, alive func() int64) {
	progress := func() (counts [2]int64) {
		if counts[0] = w.beats.Load(); alive != nil {
			counts[1] = alive()
		}
		return counts
	}
	ticker := time.NewTicker(max(timeout/8, time.Millisecond))
	defer ticker.Stop()
	last, since := progress(), w.start
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := progress(); now != last {
			last, since = now, time.Now()
		}
		if last[0] > 0 {
			allowance = 0
		}
		if silence := time.Since(since); silence > timeout+allowance {
			w.cancel(fmt.Errorf("%w: no progress on %s for %v; raise guards.stall_timeout if it is only slow",
				ErrStalled, path, silence.Round(time.Second/10)))
			return
		}
	}
}
