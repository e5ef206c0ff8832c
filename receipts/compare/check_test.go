package compare_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
)

func TestACheckWithTooFewRoundsFailsAndSaysHowManyToAdd(t *testing.T) {
	for _, speed := range []float64{1.0 / 12, 1, 12} {
		err := within(t, duel(1, speed), "").Check()
		if want := "add 3 rounds with 'llamasweep run sweep.yaml --rounds 4'"; err == nil || strings.Count(err.Error(), want) != 1 {
			t.Errorf("one round at %.3g times the speed: %v", speed, err)
		}
	}
	for rounds := 1; rounds <= 4; rounds++ {
		if within(t, duel(rounds, 1.0/12), "").Check() == nil {
			t.Errorf("a twelfth of the speed passed in %d rounds", rounds)
		}
	}
}

func TestACheckPassesNoUnfinishedCandidate(t *testing.T) {
	l := planned(of("a", "main", "n=1"), of("b", "patch", "n=1"), of("c", "main", "n=2"), of("d", "patch", "n=2"))
	for round := 1; round <= 4; round++ {
		for _, id := range []string{"a", "b", "c"} {
			l.Measure(id, round, 1000, 30)
		}
	}
	if err := within(t, l, "").Check(); err == nil || !strings.Contains(err.Error(), "n=2: it has not finished a round") {
		t.Errorf("got %v", err)
	}
}

func TestACheckLooksBeyondTheGoal(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "prefill"}}, of("a", "main", ""), of("b", "patch", ""))
	for round, decode := range []float64{10, 28, 12, 25} { // much slower, but too unsteady to prove
		l.Measure("a", round+1, 1000, 30)
		l.Measure("b", round+1, 1000, decode)
	}
	if c := within(t, l, ""); c.Pairs[0].Rows[0].Verdict != compare.Same || c.Check() == nil {
		t.Errorf("the goal is %s, and the check gave %v", c.Pairs[0].Rows[0].Verdict, c.Check())
	}
}

func TestACheckOfThroughputPassesInSpiteOfANoisyPercentile(t *testing.T) {
	for wallMS, passes := range map[float64]bool{1000: true, 1100: false} {
		a, b := of("a", "main", ""), of("b", "patch", "")
		a.Work = []receipts.Work{{Probe: "load", Items: []string{"1"}, Repeats: 1}}
		b.Work = a.Work
		l := resultstest.New()
		l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "throughput", Streams: 1}}, a, b)
		burst := func(id string, round int, wallMS float64, gapMS float32) {
			m := receipts.Measurement{Unit: receipts.Unit{Probe: "load", Item: "1", Repeat: 1}}
			m.Load = &receipts.Load{WallMS: wallMS, GapsMS: []float32{gapMS}, Streams: []receipts.Request{{GeneratedTokens: 100}}}
			l.Launch(id, round, receipts.End{Outcome: receipts.OK}, m)
		}
		for round, gap := range []float32{9, 30, 8, 20} {
			burst("a", round+1, 1000, 10)
			burst("b", round+1, wallMS, gap)
		}
		if err := within(t, l, "").Check(); (err == nil) != passes {
			t.Errorf("a burst of %v ms: %v", wallMS, err)
		}
	}
}

func TestACandidateWithoutRoomForTheGoalFailsTheGate(t *testing.T) {
	a, b := of("a", "main", ""), of("b", "patch", "")
	a.Asked.Context, b.Asked.Context = new(8192), new(5000)
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Prompt: 4096, Generate: 2048}}, a, b)
	if err := within(t, run(l, 4), "").Check(); err == nil || !strings.Contains(err.Error(), "cannot hold the goal's 6144 tokens") {
		t.Errorf("got %v", err)
	}
}

// Each trial follows the check's advice until it passes, or has had four tries.
func TestFollowingTheAdviceEndsInTheRightAnswer(t *testing.T) {
	const trials = 40
	for _, test := range []struct {
		slowdown    float64
		least, most int
	}{{0, trials - 2, trials}, {0.03, 0, 0}} {
		passed := 0
		for seed := range trials {
			s := world{engines: 2, settings: 1, noise: 0.01, slowdown: test.slowdown}.start(seed)
			for try, total := 0, 1; try < 4; try++ {
				s.runTo(total)
				err := within(t, s.Ledger, "").Check()
				if err == nil {
					passed++
					break
				}
				_, advised, open := strings.Cut(err.Error(), "--rounds ")
				if !open {
					break
				}
				if _, err := fmt.Sscanf(advised, "%d", &total); err != nil || total <= s.rounds {
					t.Fatalf("after %d rounds the advice is %q", s.rounds, advised)
				}
			}
		}
		t.Logf("a slowdown of %v passed in %d of %d", test.slowdown, passed, trials)
		if passed < test.least || passed > test.most {
			t.Errorf("want %d to %d", test.least, test.most)
		}
	}
}

func TestAdviceIsGivenOnceAndNamesTheSweepFile(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("night.yml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	l := duel(3, 1)
	l.Measure("b", 4, 900, 20)
	l.Measure("a", 4, 900, 27)
	l.Plan.Name = "night"
	for dir, want := range map[string]string{"night.results": "run night.yml --redo", "my out": "run night.yml --out 'my out' --redo"} {
		l.Dir = dir
		c := within(t, l, "")
		if said := fmt.Sprint(c.Summary(), c.Check()); strings.Count(said, "llamasweep") != 1 || !strings.Contains(said, want) {
			t.Errorf("with results in %s: %s", dir, said)
		}
	}
}

func TestWhatASearchLeftOutIsNotCompared(t *testing.T) {
	l := planned(of("a", "main", "n=1"), of("b", "patch", "n=1"), of("c", "main", "n=2"), of("d", "patch", "n=2"))
	l.Measure("a", 1, 1000, 30)
	l.Measure("b", 1, 1000, 30)
	l.Launches[0].Run.Command = "tune"
	if c := within(t, l, ""); len(c.Pairs) != 1 || !strings.Contains(c.Advice, "--where") {
		t.Errorf("%d pairs, and the advice %q", len(c.Pairs), c.Advice)
	}
}
