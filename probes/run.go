package probes

import (
	"context"
	"errors"

	"llamasweep/receipts"
)

func (s *Suite) open(ctx context.Context, client *Client, recorder Recorder) (*Session, error) {
	return nil, errors.ErrUnsupported
}
func (s *Session) prepare(ctx context.Context, climbing, needed []task) error { return nil }
func (s *Session) take(ctx context.Context, t task) error                     { return nil }
func newSpeed(receipts.Workload) (Probe, error)                               { return nil, nil }
