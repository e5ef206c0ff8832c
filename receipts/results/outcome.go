package results

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
)

// maxMachineDowns is how often a case may be running when the machine goes down.
const maxMachineDowns = 2

// derived caches what follows from a case's own rows and the plan.
type derived struct {
	epoch  int // the Results.epoch that it holds for; 0 if stale
	live   []*Measurement
	byItem map[string][]*Measurement // live, once asked for
	// whole marks the launches whose usage, loading included, describes the case
	// fairly: they ended well and did nothing that no longer counts.
	whole        map[*Launch]bool
	usage        *receipts.Usage // see Usage; nil until asked for
	neverDrafted bool
	unpooled     string // see Unpooled
	failure      *Launch
	outcome      receipts.Outcome // never Pruned, which depends on other cases
	detail       string
}

func (c *Case) derive() *derived {
	d := &c.derived
	if d.epoch == c.results.epoch {
		return d
	}
	*d = derived{epoch: c.results.epoch}
	for _, l := range c.Launches {
		if !l.Superseded {
			collectLaunch(c, l)
		}
	}
	d.keepOneSetting()
	finished := 0
	for round := 1; round <= c.Rounds() && len(d.live) > 0; round++ {
		if c.Finished(round) {
			finished++
		}
	}
	d.neverDrafted = finished > 0 && neverDrafted(c)
	d.outcome, d.detail = judgeOutcome(c, finished)
	return d
}

// collectLaunch adds a launch to what is being derived.
func collectLaunch(c *Case, l *Launch) {
	d := &c.derived
	whole := l.End != nil && l.End.Outcome == receipts.OK
	for _, m := range l.Measurements {
		if c.latest[m.key()] == m && asksFor(c, m.Unit) {
			d.live = append(d.live, m)
		} else if m.Retaken || m.Depth > c.Deepest() {
			whole = false
		}
		if d.failure != nil && m.outdoes(d.failure) {
			d.failure = nil
		}
	}
	if whole {
		if d.whole == nil {
			d.whole = map[*Launch]bool{}
		}
		d.whole[l] = true
	}
	if l.failed() {
		d.failure = l
		if reopenedSince(c, l) {
			d.failure = nil
		}
	}
}

// failure returns why a launch ended as it did; it is empty if nothing says.
func (l *Launch) failure() receipts.Failure {
	if l.End == nil || l.End.Failure == nil {
		return receipts.Failure{}
	}
	return *l.End.Failure
}

// failed reports whether a launch ended badly through its case's own fault.
func (l *Launch) failed() bool {
	return l.End != nil && l.End.Outcome != receipts.OK && l.End.Outcome != receipts.Interrupted && !l.failure().Again
}

// outdoes reports whether a measurement got past the point of an earlier failure.
func (m *Measurement) outdoes(failed *Launch) bool {
	depth := m.Depth
	if m.Request != nil {
		depth = max(depth, m.Request.PromptTokens)
	}
	return depth >= failed.failure().Depth && (!failed.InFull || !m.IsSampled())
}

// reopenedSince reports whether the sweep file has since dropped what a launch failed on.
func reopenedSince(c *Case, l *Launch) bool {
	failure, deepest := l.failure(), c.Deepest()
	return deepest < l.deepest && deepest < failure.Depth ||
		failure.Breach != nil && loosened(*failure.Breach, l.guards, c.guards())
}

// neverDrafted reports whether a case that should draft generated without ever
// doing so. An n-gram drafter may rightly find nothing to draft, and servers
// with only the OpenAI API do not say.
func neverDrafted(c *Case) bool {
	asked := c.Asked
	if asked.Drafter == "" || asked.Drafter == "ngram" || asked.DraftDepth != nil && *asked.DraftDepth == 0 {
		return false
	}
	generated := false
	for _, m := range c.derived.live {
		if m.Request == nil {
			continue
		}
		if m.Request.Drafted() {
			return false
		}
		generated = generated || m.Request.GeneratedTokens > 2 && m.Request.DecodeMS != nil
	}
	return generated
}

// Problems say why a measurement is invalid: its own reasons, its launch's and
// its case's. A valid measurement has none.
func (c *Case) Problems(m *Measurement) []string {
	problems := slices.Clip(m.Problems)
	if l := m.From; l.failed() && l.End.Outcome == receipts.Invalid {
		if detail := cmp.Or(l.failure().Detail, "the launch did not run as asked"); !slices.Contains(problems, detail) {
			problems = append(problems, detail)
		}
	}
	if entry := m.From.LogLacks(); entry != "" {
		problems = append(problems, fmt.Sprintf("the log lacks the expected %q", entry))
	}
	if c.derive().neverDrafted {
		problems = append(problems, "drafting was asked for, but no token was ever drafted")
	}
	return problems
}

// breach returns the first of today's guards that a measurement or its launch breaks.
func (c *Case) breach(m *Measurement) *receipts.Breach {
	guards := c.guards()
	if m.From.Imported() {
		return nil
	}
	var ofLaunch *receipts.Breach
	if c.derive().whole[m.From] {
		ofLaunch = overLimit(guards, m.From.End.Usage)
	}
	return cmp.Or(TooSlow(guards, m.Measurement), ofLaunch, overLimit(guards, m.Usage))
}

func judgeOutcome(c *Case, finished int) (receipts.Outcome, string) {
	d := &c.derived
	if c.Skip != "" {
		return receipts.Unsupported, c.Skip
	}
	complete := finished == c.Rounds()
	if !complete && c.MachineDowns() >= maxMachineDowns {
		return receipts.Crashed, "the machine went down twice while this case ran; only --redo runs it again"
	}
	if d.failure != nil && (!complete || d.failure.InFull) {
		return d.failure.End.Outcome, d.failure.failure().Detail
	}
	for _, m := range d.live {
		if problems := c.Problems(m); len(problems) > 0 {
			return receipts.Invalid, problems[0]
		}
	}
	for _, m := range d.live {
		if breach := c.breach(m); breach != nil {
			return receipts.Guard, Describe(*breach)
		}
	}
	switch {
	case complete:
		return receipts.OK, cmp.Or(d.unpooled, c.fittedNote(), c.fitNote())
	case finished > 0:
		return receipts.Pending, fmt.Sprintf("%d of %d rounds done", finished, c.Rounds())
	case len(c.Launches) == 0 && c.Estimate != nil:
		return receipts.Pending, fmt.Sprintf("left out of a run, as by an estimate it is %.0f MiB too large; --no-prune launches it", c.Estimate.ShortMiB)
	case len(c.Launches) == 0:
		return receipts.Pending, ""
	}
	last := c.Launches[len(c.Launches)-1]
	if last.End == nil {
		return receipts.Pending, "running, or cut off"
	} else if last.Superseded || last.failed() {
		return receipts.Pending, "reopened"
	}
	return receipts.Pending, last.failure().Detail
}

// Status returns where the case stands, and why in a line for people.
func (c *Case) Status() (outcome receipts.Outcome, detail string) {
	d := c.derive()
	if d.outcome == receipts.Pending && !c.results.Plan.NoPrune {
		if detail, ok := whyUnreadable(c); ok {
			return receipts.Unsupported, detail
		}
		if detail, ok := whyPruned(c); ok {
			return receipts.Pruned, detail
		}
	}
	return d.outcome, d.detail
}

// Outcome is Status without the detail.
func (c *Case) Outcome() receipts.Outcome {
	outcome, _ := c.Status()
	return outcome
}

// Failure returns the launch whose failure stands, or nil. A case that is OK has
// one only if a launch beyond the plan's rounds failed.
func (c *Case) Failure() *Launch {
	d := c.derive()
	if d.failure != nil && d.outcome == receipts.OK && d.failure.Round <= c.Rounds() {
		return nil
	}
	return d.failure
}

// FailureLog returns the log of a case's Failure, relative to the results folder,
// and its deciding line. Each is "" if there is none.
func FailureLog(c *Case) (path, line string) {
	if failed := c.Failure(); failed != nil {
		return receipts.LogPath(failed.ID), failed.failure().Line
	}
	return "", ""
}

// MachineDowns counts the launches during which the machine went down.
func (c *Case) MachineDowns() int {
	count := 0
	for _, l := range c.Launches {
		if !l.Superseded && l.failure().Cause == receipts.MachineDown {
			count++
		}
	}
	return count
}

// Open reports whether a run should launch the case for the rounds that it
// misses: it is pending or, with retry, it failed.
func (c *Case) Open(retry bool) bool {
	switch c.Outcome() {
	case receipts.Pending:
		return true
	case receipts.Unsupported:
		return retry && c.Skip == "" && c.Failure() != nil // the engine said so when it was launched
	case receipts.OK, receipts.Pruned:
		return false
	}
	return retry && c.MachineDowns() < maxMachineDowns
}
