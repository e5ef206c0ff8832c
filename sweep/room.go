package sweep

import (
	"context"
	"slices"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// The least losses of free memory, in MiB, that are put down to another process.
const (
	vramSlack = 256
	ramSlack  = 2048
)

// noteFree reads the free memory, which decides what stays pruned.
func (r *runner) noteFree() { r.journal.SetFree(r.run.Machine.Kind, r.monitor.Free()) }

func fell(then, now *float64, slack float64) bool {
	return then != nil && now != nil && *now < *then-slack
}

func lostVRAM(then, now receipts.Free) bool {
	for i := range min(len(then.VRAMMiB), len(now.VRAMMiB)) {
		if fell(then.VRAMMiB[i], now.VRAMMiB[i], vramSlack) {
			return true
		}
	}
	return false
}

// belowFloor reports whether free memory breaks a guard with no server running.
func belowFloor(free receipts.Free, limits receipts.Guards) bool {
	under := func(mib *float64, floor receipts.MiB) bool { return mib != nil && *mib < float64(floor) }
	return under(free.RAMMiB, limits.MinFreeRAM) || len(free.VRAMMiB) > 0 &&
		!slices.ContainsFunc(free.VRAMMiB, func(mib *float64) bool { return !under(mib, limits.MinFreeVRAM) })
}

// squeezed reports whether other processes have broken a guard that held earlier in the run.
func (r *runner) squeezed(free receipts.Free) bool {
	limits := r.plan.Record.Guards
	return r.room.RAMMiB != nil && belowFloor(free, limits) && !belowFloor(r.room, limits)
}

// awaitRoom waits, within quiet_timeout each, for the GPU to fall idle and for
// memory that was free earlier in the run to be free again. A loss that outlasts
// the wait is the new normal, unless it breaks a guard.
func (r *runner) awaitRoom(ctx context.Context, env map[string]string) receipts.Free {
	patience := duration(r.plan.Record.Guards.QuietTimeout)
	if !r.monitor.WaitQuiet(ctx, env, patience) && ctx.Err() == nil {
		r.Log.Warn().Msg("the GPU is busy with other work; measuring anyway, with disturbed figures flagged")
	}
	free := r.monitor.Free()
	taken := func() bool { return lostVRAM(r.room, free) || r.squeezed(free) }
	if taken() && patience > 0 {
		r.Log.Warn().Msgf("another process has taken memory; waiting up to %s for it to come back", patience)
	}
	for until := time.Now().Add(patience); taken() && ctx.Err() == nil && time.Now().Before(until); free = r.monitor.Free() {
		wait.Sleep(ctx, 200*time.Millisecond)
	}
	if !r.squeezed(free) {
		r.room = free
	}
	return free
}

// crowded reports whether a guard was broken before the launch began.
func (l *launch) crowded() bool { return belowFloor(l.free, l.plan.Record.Guards) }

// robbed reports whether another process had some of the memory that a launch lacked:
// it took that meanwhile, or was still giving it back, as a large server does for
// a while after a hook has told it to stop. now is what is free once ours is gone.
func (l *launch) robbed(lacked results.Memory, now receipts.Free) bool {
	lost := func(from, to receipts.Free) bool {
		return lacked&results.VRAM != 0 && lostVRAM(from, to) || lacked&results.RAM != 0 && fell(from.RAMMiB, to.RAMMiB, ramSlack)
	}
	return lacked != 0 && l.squeezed(l.free) || lost(l.free, now) || lost(now, l.free)
}
