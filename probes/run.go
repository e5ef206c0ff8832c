package probes

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// open starts the session of a launch.
func (s *Suite) open(ctx context.Context, server *client.Client, recorder Recorder) (*Session, error) {
	session := &Session{
		Client: server, Sampling: client.Sampling{Sampling: s.workload.Sampling}, Thinking: s.workload.Thinking,
		recorder: recorder, text: s.text, states: map[reflect.Type]any{},
	}
	if seed := server.Settings.SamplingSeed; seed != nil {
		session.Sampling.ByServer, session.Sampling.Seed = true, *seed
	}
	if !server.TakesTokens() {
		return session, nil
	}
	var err error
	session.prompts, err = s.newPrompts(ctx, server)
	return session, err
}

// prepare lays out the ladder and warms the server up. The layout follows from
// all the climbing units, so that a resumed launch stops at the same heights.
func (s *Session) prepare(ctx context.Context, climbing, needed []plannedUnit) (err error) {
	if !s.TakesTokens() {
		s.ladder = newChatLadder(s)
	} else if s.ladder, err = s.newTokenLadder(ctx, climbing); err != nil {
		return err
	}
	deepest := slices.MaxFunc(needed, func(a, b plannedUnit) int { return a.Depth - b.Depth }).Depth
	if err := s.ladder.warmUp(ctx, deepest); !client.Garbled(err) {
		return err
	}
	return nil // each unit will be flagged, if it fares no better
}

// newTokenLadder finds the depths to climb, and how far short of each to stop.
func (s *Session) newTokenLadder(ctx context.Context, climbing []plannedUnit) (*tokenLadder, error) {
	l := &tokenLadder{Session: s, stride: stride(s.Settings), reuses: true}
	s.ladder = l // a Reach may ask where the facts lie
	if err := s.prompts.learn(ctx, s.textsToTokenize(climbing)); err != nil {
		return nil, err
	}
	for _, planned := range climbing {
		s.unit = planned.Unit
		reach, err := planned.probe.(Climber).Reach(ctx, s, planned.Unit)
		if err != nil && !invalidatesUnit(err) {
			return nil, err
		}
		l.reach, l.planned = max(l.reach, reach), append(l.planned, planned.Depth)
		if !s.recorder.Need(planned.Unit) {
			continue
		}
		l.depths = append(l.depths, planned.Depth)
		if speed, ok := planned.probe.(speed); !ok {
			l.qualityTo = planned.Depth
		} else if speed.fresh {
			l.reuses = false
		} else if planned.Item == receipts.ProofItem && len(l.depths) == 1 {
			// A proof alone is worth a sample beside it, and not a climb.
			state := l.lendable(planned.Depth, planned.Depth)
			l.reuses = state != nil && state.Height > planned.Depth/2
		}
	}
	l.planned, l.depths = slices.Compact(l.planned), slices.Compact(l.depths)
	// On a CPU, a batch of under 64 tokens takes a path through attention that is
	// several times slower. Under 32 it still pays, by keeping weights off the bus.
	if l.reach >= 32 {
		l.reach = max(l.reach, 64+5) // with the tail of a hybrid's prompt
	}
	return l, nil
}

// textsToTokenize lists the texts that the climb is known to need.
func (s *Session) textsToTokenize(climbing []plannedUnit) (texts []string) {
	deepest := 0
	for _, planned := range climbing {
		s.unit, deepest = planned.Unit, planned.Depth
		if speed, ok := planned.probe.(speed); ok {
			texts = append(texts, s.ending(speed.question(planned.Unit, 0), 0))
		}
	}
	return append(texts, s.prompts.sections(deepest)...)
}

// take measures a unit until the recorder asks for no retake. The climb to a depth
// belongs to the first unit there, and is retaken with it.
func (s *Session) take(ctx context.Context, t plannedUnit) error {
	if !s.recorder.Need(t.Unit) {
		return nil
	}
	_, climbs := t.probe.(Climber)
	climbs = climbs && t.Depth > s.depth
	for s.unit, s.Attempt = t.Unit, 0; ; s.Attempt++ {
		s.recorder.Begin(t.Unit)
		measurement, err := s.measure(ctx, t, climbs)
		if client.Garbled(err) {
			measurement = receipts.Measurement{Flags: []string{receipts.FlagUnparsed}}
		} else if invalidatesUnit(err) {
			measurement = receipts.Measurement{Problems: []string{err.Error()}}
		} else if err != nil {
			return err
		}
		measurement.Unit = t.Unit
		if again, err := s.recorder.Record(measurement); err != nil || !again {
			return err
		}
	}
}

// invalidatesUnit reports whether an error concerns one unit, and not the launch.
func invalidatesUnit(err error) bool {
	return errors.Is(err, ErrTooShallow) || errors.Is(err, ErrShortCorpus) || errors.Is(err, errors.ErrUnsupported)
}

// measure takes a unit once. With climbs, it first brings the server to its depth.
func (s *Session) measure(ctx context.Context, t plannedUnit, climbs bool) (m receipts.Measurement, err error) {
	if climbs {
		s.depth = t.Depth
		s.recorder.Progress(PhasePrefill, t.Depth, 0, t.Depth)
		if err := s.ladder.climb(ctx, t.Depth); err != nil {
			return m, err
		}
	}
	s.recorder.Progress(t.Probe, t.Depth, 0, 0)
	return s.measureUntilTimed(ctx, t)
}

// measureUntilTimed takes a unit again while it is mistimed. Timings that a busy
// machine spoiled soon come right, and those of a server that misreports or buffers
// never do, so a launch spends its tries on only one unit of such a server.
func (s *Session) measureUntilTimed(ctx context.Context, t plannedUnit) (receipts.Measurement, error) {
	const mostTries = 8
	for try := 1; ; try++ {
		m, err := s.measureOnce(ctx, t)
		if try > 1 {
			m.Flags = distinct(append(m.Flags, receipts.FlagAskedAgain))
		}
		if err != nil || !slices.ContainsFunc(m.Problems, client.IsMistimed) {
			return m, err
		}
		if try == mostTries || s.staysMistimed {
			s.staysMistimed = true
			return m, nil
		}
		s.Attempt++
	}
}

// measureOnce has the probe take a unit, and adds what the server's counters say of
// its drafts.
func (s *Session) measureOnce(ctx context.Context, t plannedUnit) (m receipts.Measurement, err error) {
	before, err := s.DraftTotals(ctx)
	if err != nil {
		return m, err
	}
	if m, err = t.probe.Measure(ctx, s, t.Unit); err != nil || m.Request == nil {
		return m, err
	}
	after, err := s.DraftTotals(ctx)
	client.AttributeDrafts(m.Request.Draft, before, after)
	return m, err
}
