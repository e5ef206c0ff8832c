package sweep

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"llamasweep/launcher"
	"llamasweep/probes"
	"llamasweep/probes/states"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// sharedStates is what a run knows of the states that its launches share.
type sharedStates struct {
	folder *states.Folder // nil until a launch needs it
	// unusable is set if no folder can be had.
	unusable bool
	// climbing holds the groups, as the launcher names them, that no longer share.
	climbing map[string]bool
	// groups keeps the group of each case by its id, since every launch asks for all of them.
	groups map[string]string
}

// close removes the states.
func (s *sharedStates) close() error {
	if s.folder == nil {
		return nil
	}
	return s.folder.Close()
}

// removeAbandonedStates cleans up after runs that were killed.
func removeAbandonedStates() {
	if root, err := states.Root(); err == nil {
		states.RemoveAbandoned(root)
	}
}

// launchStates is one launch's part in sharing states.
type launchStates struct {
	folder *states.Folder
	// peers are the settings of the cases that may borrow later.
	peers []receipts.Settings
	// group is nil until the server is ready. before is the group as it was then.
	group  *states.Group
	before states.Group
}

// stateGroup names the cases that may share states with one, or is "" if it shares none. A
// state lacks what a draft model or an MTP head has made of the text.
func (r *runner) stateGroup(c *results.Case) string {
	group, known := r.states.groups[c.ID]
	if !known {
		group = r.plan.Command(c.ID).StateGroup()
		r.states.groups[c.ID] = group
	}
	if drafter := c.Asked.Drafter; drafter != "" && drafter != "ngram" || r.states.climbing[group] {
		return ""
	}
	return group
}

// statesFor returns nil if a task has nothing to borrow and nobody to lend to.
func (r *runner) statesFor(t task) *launchStates {
	group, speed := r.stateGroup(t.c), r.plan.Record.Workload.Probes.Speed
	if group == "" || t.inFull && !t.proof || speed == nil || !speed.Samples() || r.states.unusable {
		return nil
	}
	var peers []receipts.Settings
	for _, c := range r.cases {
		if r.stateGroup(c) != group {
			continue
		}
		sameBatches := func(other receipts.Settings) bool {
			return receipts.Or(other.Batch, 0) == receipts.Or(c.Asked.Batch, 0) && receipts.Or(other.Ubatch, 0) == receipts.Or(c.Asked.Ubatch, 0)
		}
		if !slices.ContainsFunc(peers, sameBatches) && r.mayBorrowAfter(c, t) {
			peers = append(peers, c.Asked)
		}
	}
	if r.states.folder == nil && len(peers) > 0 {
		root, err := states.Root()
		if err == nil {
			r.states.folder, err = states.Open(root)
		}
		if r.states.unusable = err != nil; err != nil {
			r.log.Warn().Err(err).Msg("every case prefills for itself, since states cannot be saved: {error}")
		}
	}
	if r.states.folder == nil {
		return nil
	}
	return &launchStates{folder: r.states.folder, peers: peers}
}

// mayBorrowAfter reports whether a case may have a launch after a task's that needs only speeds
// at some depth. A search may give any case further rounds.
func (r *runner) mayBorrowAfter(c *results.Case, t task) bool {
	if r.run.Command == "tune" {
		return true
	}
	speedOnly := results.Deepest(workOf(c, results.Speed)...) > results.Deepest(workOf(c, results.Retrieval, results.Fidelity)...)
	return speedOnly && r.isOpen(c) && (c != t.c || t.round < r.plan.Record.Rounds || results.Deepest(t.work...) < c.Deepest())
}

// workOf returns the work that some probes have in a case.
func workOf(c *results.Case, probes ...string) []receipts.Work {
	return slices.DeleteFunc(slices.Clone(c.Work), func(w receipts.Work) bool { return !slices.Contains(probes, w.Probe) })
}

// sharing joins a ready server to its group. It returns nil if the server shares nothing.
func (l *launch) sharing() *probes.Sharing {
	c := l.task.c
	ready := c.Launches[len(c.Launches)-1].Ready
	if l.states == nil || ready.StateMiB == nil { // without it, the files' size cannot be foreseen
		return nil
	}
	// A server may choose these for itself, and a wrapper may add anything.
	runs := ready.Effective
	if addsDrafter(runs.Added) {
		return nil
	}
	key := fmt.Sprint(l.plan.Command(c.ID).StateGroup(), []any{runs.FlashAttn, runs.KType, runs.VType, receipts.Or(runs.Slots, 0), runs.Added})
	l.states.group = l.states.folder.Group(key)
	l.states.before = *l.states.group
	// What is free includes the weights that the page cache holds.
	free := int64(receipts.Or(l.monitor.Free().RAMMiB, 0) * (1 << 20))
	return &probes.Sharing{
		Group: l.states.group, Peers: l.states.peers, SpareRAM: free*3/4 - l.plan.Command(c.ID).Model.Bytes(),
		StateMiB: *ready.StateMiB, CheckpointMiB: receipts.Or(ready.CheckpointMiB, 0),
	}
}

// addsDrafter reports whether what a wrapper added may give the server a drafter, whose
// state would not be restored.
func addsDrafter(added string) bool {
	return slices.ContainsFunc(strings.Fields(added), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		s := settings.Spelled(name)
		return name == "-mtp" || s == settings.DraftModel || s == settings.RemoteDraft || s == settings.SpecType
	})
}

// blameSharing reports whether a launch may have failed only because it shared states. Its
// group then climbs, so that the next launch shows whether the case is at fault.
func (r *runner) blameSharing(l *launch, found evidence, f launchFailure) bool {
	if l.states == nil {
		return false
	}
	// A wrapper may run the server where it cannot see our folder.
	refused := l.states.group == nil && f.failure.Cause == receipts.BadArgument && strings.Contains(f.failure.Line, launcher.SaveFlag)
	if refused {
		r.states.climbing[r.stateGroup(l.task.c)] = true
	}
	return refused || errors.Is(found.cause, probes.ErrSharing) && f.outcome != receipts.Guard
}

// logSharing says why a launch has sent its group climbing.
func (l *launch) logSharing() {
	if l.states == nil || l.states.group == nil {
		return
	}
	now, before := l.states.group, l.states.before
	switch {
	case now.ClimbTo == before.ClimbTo:
	case now.ClimbTo == math.MaxInt || now.ClimbTo >= l.task.c.Deepest():
		l.log.Warn().Str("detail", now.Reason).Msg("cases like this one will prefill for themselves: {detail}")
	default:
		l.log.Info().Str("detail", now.Reason).Int("depth", now.ClimbTo).Msg("cases like this one will prefill for themselves up to depth {depth}: {detail}")
	}
	if now.Short != nil && before.Short == nil {
		l.log.Warn().Err(now.Short).Msg("cases like this one will prefill more for themselves: {error}")
	}
}
