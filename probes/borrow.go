package probes

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"llamasweep/probes/client"
	"llamasweep/probes/states"
	"llamasweep/receipts"
)

// ErrSharing ends a launch whose server died or hung over a state file. It is no fault
// of the case, and the group climbs from then on.
var ErrSharing = errors.New("the server failed to save or restore a state")

// Sharing lets a launch save the text's cached state for the others of its group, and
// restore what they saved. The server's --slot-save-path must be the group's folder.
type Sharing struct {
	Group *states.Group
	// Peers are the settings of the cases that may borrow from this launch.
	Peers []receipts.Settings
	// StateMiB is the size of the server's whole cache. CheckpointMiB is the part of it that
	// cannot be cut back to a shorter prompt, which is 0 for a plain model.
	StateMiB, CheckpointMiB float64
	// SpareRAM is how many bytes of the page cache the weights leave to state files.
	SpareRAM int64
}

// nearTokens is so few that a state which lacks them is as good as one that has them.
const nearTokens = 64

// cutsBack reports whether a state also serves for every lower height. If it does not,
// a prompt must extend it exactly.
func (l *tokenLadder) cutsBack() bool { return l.sharing.CheckpointMiB == 0 && l.tail == 0 }

// lendable returns the state that brings the server nearest to a height, or nil if the
// launch is to climb there. The probes of quality must see the case's own prefill.
func (l *tokenLadder) lendable(height, depth int) (best *states.State) {
	if l.sharing == nil || depth <= max(l.qualityTo, l.sharing.Group.ClimbTo) || depth < l.sharing.Group.CheckedFrom {
		return nil
	}
	for _, s := range l.sharing.Group.States() {
		usable := s.Checked && s.Height > l.at && s.Height < receipts.Or(l.SlotContext, math.MaxInt)
		if usable && (s.Height < height || l.cutsBack() && (best == nil || best.Height < height)) {
			best = s
		}
	}
	return best
}

// borrow restores a state from which a short request leads to a height, if there is one.
func (l *tokenLadder) borrow(ctx context.Context, height int) error {
	state := l.lendable(height, l.height)
	if state == nil {
		return nil
	}
	const slowestDisk = 20 << 20 // bytes a second
	limited, cancel := context.WithTimeout(ctx, 20*time.Second+time.Duration(state.Bytes/slowestDisk)*time.Second)
	defer cancel()
	err := l.RestoreState(limited, state.Name)
	if state.LimitCaching(l.sharing.SpareRAM) {
		l.recorder.Begin(l.unit) // or the guards would take its reading for weights being paged in
	}
	if err != nil {
		l.exact = false // the next request fills the slot again
		return l.giveUpSharing(ctx, "restore", err)
	}
	// The first request after a restore may pay for it, so it is not timed.
	l.at = state.Height
	reply, err := l.extend(ctx, min(state.Height+1, height))
	if err != nil {
		return err
	}
	switch l.borrowed = true; {
	case reply.Cached() == 0:
		l.sharing.Group.Climb(math.MaxInt, "the server prefills a restored prompt again")
	case reply.Cached() < min(state.Height, height)/2:
		// The states hold another text, as after midnight with a template that prints the date.
		l.sharing.Group.Clear()
	}
	return nil
}

// giveUpSharing has the group climb. It returns nil if the server answered, and so can go on.
func (l *tokenLadder) giveUpSharing(ctx context.Context, action string, err error) error {
	l.sharing.Group.Climb(math.MaxInt, fmt.Sprintf("the server could not %s a state: %v", action, err))
	l.sharing.Group.Clear()
	if ctx.Err() == nil && (client.Status(err) != 0 || errors.Is(err, states.ErrElsewhere)) {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrSharing, err)
}

func (l *tokenLadder) lends() bool {
	return l.sharing != nil && len(l.sharing.Peers) > 0 && l.sharing.Group.ClimbTo < math.MaxInt
}

// trySaving has the first server of a group save its warm-up. A wrapper that names
// another folder is then found out by a small file, and not by one of many GB.
func (l *tokenLadder) trySaving(ctx context.Context) error {
	if !l.lends() || l.sharing.Group.Tried {
		return nil
	}
	l.sharing.Group.Tried = true
	state, err := l.save(ctx, 0)
	if state != nil {
		l.sharing.Group.Remove(state)
	}
	return err
}

// wantedHeights lists, rising, where the samples of the peers begin on the way to a
// height. A state that can be cut back is saved only once a stop, at its top.
func (l *tokenLadder) wantedHeights(upTo int) (heights []int) {
	if !l.lends() || l.cutsBack() {
		return nil
	}
	for _, peer := range l.sharing.Peers {
		for _, depth := range l.depths {
			for _, stop := range l.stops(stride(peer), depth) {
				// One token is left for the request that follows a restore.
				if start, ok := l.sampleStart(stride(peer), stop); ok && start-1 > l.at && start <= upTo {
					heights = append(heights, start-1)
				}
			}
		}
	}
	slices.Sort(heights)
	return slices.DeleteFunc(slices.Compact(heights), l.isSaved)
}

func (l *tokenLadder) isSaved(height int) bool {
	return slices.ContainsFunc(l.sharing.Group.States(), func(s *states.State) bool {
		return height-nearTokens <= s.Height && s.Height <= height
	})
}

// lend saves what the server holds, unless the group has that already.
func (l *tokenLadder) lend(ctx context.Context) error {
	if !l.lends() || l.height <= l.sharing.Group.ClimbTo || l.isSaved(l.at) {
		return nil
	}
	state, err := l.save(ctx, l.at)
	if state != nil {
		l.saved = append(l.saved, state)
		state.LimitCaching(l.sharing.SpareRAM)
	}
	return err
}

// save returns no state and no error if the launch can go on without one.
func (l *tokenLadder) save(ctx context.Context, height int) (*states.State, error) {
	sharing := l.sharing
	share := float64(height) / float64(max(receipts.Or(l.SlotContext, 0), height, 1))
	mib := sharing.CheckpointMiB + share*(sharing.StateMiB-sharing.CheckpointMiB)
	state, err := sharing.Group.Save(height, int64(mib*(1<<20)), func(name string) error { return l.SaveState(ctx, name) })
	if noRoom, ok := errors.AsType[*states.NoRoom](err); ok {
		sharing.Group.Short = noRoom
		return nil, nil
	} else if err != nil {
		return nil, l.giveUpSharing(ctx, "save", err)
	}
	return state, nil
}

// checkSamples has the group climb as far as the deepest depth at which the samples of this
// launch missed what it really prefilled. Its latest noise is the best known.
func (l *tokenLadder) checkSamples() {
	if l.sharing == nil {
		return
	}
	for _, cost := range l.sums {
		if len(cost.Steps) > 0 { // with a large ubatch, the samples may be all that was timed
			l.sharing.Group.CheckedFrom = min(l.sharing.Group.CheckedFrom, cost.Tokens)
		}
		if off := *cost.SampledMS / *cost.MS - 1; !receipts.Agrees(off, l.sums[len(l.sums)-1].Noise) {
			l.sharing.Group.Climb(cost.Tokens, fmt.Sprintf("samples gave a prefill time %+.1f%% off the sum of all steps at depth %d", 100*off, cost.Tokens))
		}
	}
	for _, state := range l.saved {
		if state.Checked = state.Height < l.estimated; !state.Checked {
			l.sharing.Group.Remove(state)
		}
	}
}
