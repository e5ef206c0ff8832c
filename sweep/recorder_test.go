package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/guards"
	"llamasweep/matrices"
	"llamasweep/receipts"
)

func TestADisturbedUnitIsRetakenAtMostTwiceAndOnlyItsLastTakeCounts(t *testing.T) {
	s := smallSweep(t, "guards: {quiet_timeout: 0s}")
	s.Probes.Speed.Repeats = 2
	_, err := runWith(t.Context(), s, Options{}, "run", func(r *runner, ctx context.Context) error {
		c := r.cases[0]
		for i, disturbed := range [][]bool{{true, true, true}, {true, false}, {false}} {
			l := r.newLaunch(task{c: c, round: i + 1, work: c.Work})
			l.watch = r.monitor.Watch(receipts.Guards{}, nil, io.Discard)
			t.Cleanup(func() { _, _ = l.watch.Stop() })
			if err := r.journal.write(receipts.Row{Launch: &receipts.Launch{ID: l.id, Case: c.ID, Round: l.task.round}}); err != nil {
				return err
			}
			book := &probeRecorder{recorder: l.newRecorder(l.task), ctx: ctx, shown: func() map[string]bool { return nil }}
			for unit := range c.Work[0].Units {
				for take, pauses := range disturbed {
					if !book.Need(unit) {
						t.Errorf("%v: a discarded take settled %+v", disturbed, unit)
					}
					m := receipts.Measurement{Unit: unit, Request: &receipts.Request{GeneratedTokens: take}}
					if pauses {
						m.Flags = []string{receipts.FlagPaused}
					}
					book.Begin(unit)
					if again, err := book.Record(m); err != nil || again != (take < len(disturbed)-1) {
						t.Errorf("%v: take %d of %+v gave %v, %v", disturbed, take, unit, again, err)
					}
				}
				kept, last := c.Measurements(), len(disturbed)-1
				m := kept[len(kept)-1]
				if book.Need(unit) || m.Request.GeneratedTokens != last || slices.Contains(m.Flags, receipts.FlagPaused) != disturbed[last] {
					t.Errorf("%v: kept %+v", disturbed, m)
				}
			}
		}
		if got := len(c.Measurements()); got != 6 {
			t.Errorf("%d measurements count, not two of each launch", got)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestADisturbedProgramIsRetakenByTheSameRule(t *testing.T) {
	s, err := matrices.Parse(filepath.Join(t.TempDir(), "s.yaml"),
		[]byte("guards: {quiet_timeout: 0s}\nprobes: {command: {run: echo, workload: [shape], metric: ms}}"))
	if err != nil {
		t.Fatal(err)
	}
	summary, err := runWith(t.Context(), s, Options{}, "run", func(r *runner, ctx context.Context) error {
		c := r.cases[0]
		l := r.newLaunch(task{c: c, round: 1, work: c.Work})
		if err := r.journal.write(receipts.Row{Launch: &receipts.Launch{ID: l.id, Case: c.ID, Round: 1}}); err != nil {
			return err
		}
		output := &commandOutput{recorder: l.newRecorder(l.task), method: c.Work[0].Method, settings: r.plan.Sweep.Probes.Command}
		for take := 1; take == 1 || output.recorder.takeAgain(ctx); take++ {
			printed := fmt.Sprintf(`{"shape": "a", "ms": %[1]d}`+"\n"+`{"shape": "b", "ms": %[1]d}`+"\n", take)
			disturbed := guards.Verdict{Retake: true, Flags: []string{"busy"}}
			if err := errors.Join(output.read(strings.NewReader(printed), strings.Clone), output.finish(disturbed, time.Second, true)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range summary.Cases[0].Measurements() {
		got = append(got, fmt.Sprint(m.Outside.Workload, " ", *m.Outside.Value, " ", m.Flags))
	}
	if want := []string{"a 3 [busy]", "b 3 [busy]"}; !slices.Equal(got, want) {
		t.Errorf("kept %q, want %q", got, want)
	}
}
