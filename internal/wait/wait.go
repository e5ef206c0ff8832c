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
