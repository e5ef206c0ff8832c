package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/guards"
	"llamasweep/internal/wait"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// The least losses of free memory, in MiB, that are put down to another process.
const (
	vramSlack = 256
	ramSlack  = 2048
)

// headroom tracks the memory that is free between launches, so that a case is not
// blamed for what other processes take.
type headroom struct {
	monitor *guards.Monitor
	limits  receipts.Guards
	log     zerolog.Logger
	// usual is what was free before the latest launch that found the guards unbroken.
	usual receipts.Free
}

// await waits, within quiet_timeout each, for the GPU to fall idle and for the usual
// memory to be free again. It returns what is free then. A loss that outlasts the wait
// is taken as usual from then on, unless it breaks a guard.
func (h *headroom) await(ctx context.Context, env map[string]string) receipts.Free {
	timeout := h.limits.QuietTimeout.Duration()
	if !h.monitor.WaitQuiet(ctx, env, timeout) && ctx.Err() == nil {
		h.log.Warn().Msg("the GPU is busy with other work; measuring anyway, with disturbed figures flagged")
	}
	free := h.monitor.Free()
	taken := func() bool { return vramFell(h.usual, free) || h.guardNewlyBroken(free) }
	if taken() && timeout > 0 {
		h.log.Warn().Float64("seconds", timeout.Seconds()).Msg("another process has taken memory; waiting up to {seconds} for it to come back")
		wait.Until(ctx, timeout, 200*time.Millisecond, func() bool {
			free = h.monitor.Free()
			return !taken()
		})
	}
	if !h.guardNewlyBroken(free) {
		h.usual = free
	}
	return free
}

// takenByOthers reports whether another process had some of the memory that a launch
// lacked: it took that meanwhile, or was still giving it back, as a large server does
// for a while after a hook has told it to stop. before and after are what was free
// around the launch.
func (h *headroom) takenByOthers(lacked results.Memory, before, after receipts.Free) bool {
	vramMoved := vramFell(before, after) || vramFell(after, before)
	ramMoved := fell(before.RAMMiB, after.RAMMiB, ramSlack) || fell(after.RAMMiB, before.RAMMiB, ramSlack)
	return lacked != 0 && h.guardNewlyBroken(before) ||
		lacked&results.VRAM != 0 && vramMoved ||
		lacked&results.RAM != 0 && ramMoved
}

// guardAlreadyBroken reports whether what is free with no server running breaks a guard.
// One GPU with enough is enough, since the case may use only that.
func (h *headroom) guardAlreadyBroken(free receipts.Free) bool {
	under := func(mib *float64, floor receipts.MiB) bool { return mib != nil && *mib < float64(floor) }
	hasEnough := func(mib *float64) bool { return !under(mib, h.limits.MinFreeVRAM) }
	return under(free.RAMMiB, h.limits.MinFreeRAM) || len(free.VRAMMiB) > 0 && !slices.ContainsFunc(free.VRAMMiB, hasEnough)
}

// guardNewlyBroken is guardAlreadyBroken for a guard that held earlier in the run.
func (h *headroom) guardNewlyBroken(free receipts.Free) bool {
	return h.usual.RAMMiB != nil && h.guardAlreadyBroken(free) && !h.guardAlreadyBroken(h.usual)
}

func fell(then, now *float64, slack float64) bool {
	return then != nil && now != nil && *now < *then-slack
}

func vramFell(then, now receipts.Free) bool {
	for i := range min(len(then.VRAMMiB), len(now.VRAMMiB)) {
		if fell(then.VRAMMiB[i], now.VRAMMiB[i], vramSlack) {
			return true
		}
	}
	return false
}
