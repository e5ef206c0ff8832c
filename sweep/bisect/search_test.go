package bisect

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

// history is made-up commits, and a machine that times them.
type history struct {
	commits int
	// slowdowns are the factors by which some commits lengthen the goal's time.
	slowdowns map[int]float64
	fault     func(commit int) Fault // may be nil
	// noise is a launch's deviation, and drift the slowing of the machine with each launch.
	noise, drift float64

	random   *rand.Rand
	launches int
}

func (h *history) launch(commit, round int) results.Round {
	h.launches++
	seconds := math.Exp(h.noise*h.random.NormFloat64() + h.drift*float64(h.launches))
	for at, factor := range h.slowdowns {
		if commit >= at {
			seconds *= factor
		}
	}
	return results.Round{Number: round, Value: seconds}
}

func (h *history) measure(step Step) (Evidence, error) {
	e := Evidence{Better: results.Lower}
	for !step.Enough(e) {
		if e.Rounds++; e.Rounds%2 == 1 {
			e.Good, e.Tried = append(e.Good, h.launch(step.Good, e.Rounds)), append(e.Tried, h.launch(step.Tried, e.Rounds))
		} else {
			e.Tried, e.Good = append(e.Tried, h.launch(step.Tried, e.Rounds)), append(e.Good, h.launch(step.Good, e.Rounds))
		}
		if h.fault != nil {
			e.Fault = h.fault(step.Tried)
		}
	}
	return e, nil
}

func (h *history) search(seed int) Result {
	h.random = rand.New(rand.NewPCG(uint64(seed), 16))
	result, _ := Search(h.commits, DefaultRounds, h.measure) // measure never fails
	return result
}

// measureAll launches every commit in each of some rounds, sets all against the first as
// compare does, and returns the first that is proved slower, or 0.
func (h *history) measureAll(seed, rounds int) int {
	h.random = rand.New(rand.NewPCG(uint64(seed), 17))
	times := make([][]results.Round, h.commits)
	for round := 1; round <= rounds; round++ {
		for commit := range times {
			times[commit] = append(times[commit], h.launch(commit, round))
		}
	}
	var changes []results.Difference
	var family []stats.Contrast
	for _, own := range times[1:] {
		d := results.NewDifference(times[0], own, true)
		c := contrast(&d)
		c.Share, c.Siblings = 1/float64(h.commits-1), h.commits-2
		changes, family = append(changes, d), append(family, c)
	}
	for i, interval := range stats.Intervals(family) {
		if changes[i].Bound(interval); changes[i].Proved() == results.Higher {
			return i + 1
		}
	}
	return 0
}

// largestStep launches every commit once, and returns the one at which a single step fits
// the times best. It proves nothing, and always blames one.
func (h *history) largestStep(seed int) (blamed int) {
	h.random = rand.New(rand.NewPCG(uint64(seed), 18))
	var logs []float64
	for commit := range h.commits {
		logs = append(logs, math.Log(h.launch(commit, 1).Value))
	}
	best := math.Inf(-1)
	for at := 1; at < h.commits; at++ {
		if fit := (stat.Mean(logs[at:], nil) - stat.Mean(logs[:at], nil)) * math.Sqrt(float64(at*(h.commits-at))); fit > best {
			best, blamed = fit, at
		}
	}
	return blamed
}

// planted is the good commit and 64 more, of which one takes 10% longer.
func planted(seed int) (h *history, culprit int) {
	culprit = 1 + seed%64
	return &history{commits: 65, slowdowns: map[int]float64{culprit: 1.1}, noise: 0.02}, culprit
}

// The baseline is a sweep of all 65 commits. It gets four rounds, the fewest that prove a
// modest difference, though it needs more than that to name the commit as often.
func TestNamesPlantedSlowdownInAQuarterOfTheLaunches(t *testing.T) {
	const trials, baselineRounds = 640, 4
	for _, drift := range []float64{0, 0.002} {
		named, wrong, launches, guessed := 0, 0, 0, 0
		for seed := range trials {
			h, culprit := planted(seed)
			h.drift = drift
			if r := h.search(seed); r.Named() && r.Narrowest.Tried == culprit {
				named++
			} else if r.Named() {
				wrong++
			}
			if launches += h.launches; h.largestStep(seed) == culprit {
				guessed++
			}
		}
		t.Logf("drift %g: one launch of every commit showed it in %d", drift, guessed)
		t.Logf("drift %g: named in %d of %d, wrongly in %d, with %.1f launches", drift, named, trials, wrong, float64(launches)/trials)
		if named < 0.95*trials || wrong > trials/200 || launches > trials*65*baselineRounds/4 {
			t.Error("that misses the target")
		}
	}
	for _, rounds := range []int{baselineRounds, 6} {
		named := 0
		for seed := range 128 {
			if h, culprit := planted(seed); h.measureAll(seed, rounds) == culprit {
				named++
			}
		}
		t.Logf("measuring all, in %d launches, named it in %d of 128", 65*rounds, named)
		if rounds == baselineRounds && float64(named) > 0.95*128 {
			t.Error("the baseline has more rounds than it needs")
		}
	}
}

func TestBlamesNoCommitWithoutProof(t *testing.T) {
	gradual := map[int]float64{}
	for commit := 1; commit < 65; commit++ {
		gradual[commit] = 1.002
	}
	for name, slowdowns := range map[string]map[int]float64{"no change": nil, "a gain": {20: 0.9}, "a little in every commit": gradual} {
		blamed := 0
		for seed := range 100 {
			if (&history{commits: 65, slowdowns: slowdowns, noise: 0.02}).search(seed).Named() {
				blamed++
			}
		}
		if t.Logf("%s: blamed in %d of 100", name, blamed); blamed > 5 {
			t.Error("that is too often")
		}
	}
}

func TestFollowsTheLargerOfTwoSlowdowns(t *testing.T) {
	for _, slowdowns := range []map[int]float64{{10: 1.05, 50: 1.2}, {10: 1.2, 50: 1.05}, {10: 1.1, 50: 1.1}, {10: 0.9, 50: 1.3}} {
		r := (&history{commits: 65, slowdowns: slowdowns, noise: 0.005}).search(1)
		want := max(slowdowns[10], slowdowns[50])
		if f := r.Narrowest; !r.Named() || slowdowns[f.Tried] != want || *f.Change.Low > want || *f.Change.High < want {
			t.Errorf("%v: got %+v", slowdowns, f)
		}
	}
}

func TestStepsRoundCommitsThatCannotBeJudged(t *testing.T) {
	for _, c := range []struct {
		broken    [2]int
		good, bad int
	}{{[2]int{25, 38}, 39, 40}, {[2]int{38, 41}, 37, 42}, {[2]int{39, 39}, 38, 40}} {
		h := &history{commits: 65, slowdowns: map[int]float64{40: 1.1}, noise: 0.005, fault: func(commit int) Fault {
			return map[bool]Fault{true: Unbuilt}[commit >= c.broken[0] && commit <= c.broken[1]]
		}}
		if r := h.search(1); r.Narrowest.Good != c.good || r.Narrowest.Tried != c.bad || r.Narrowest.Fault != Slower || len(r.Skipped) > 7 {
			t.Errorf("with %v broken, got %+v", c.broken, r)
		}
	}
}

func TestOtherFaultsTakeOneRoundAStep(t *testing.T) {
	for _, fault := range []Fault{Quality, DoesNotFit, Fails} {
		h := &history{commits: 65, slowdowns: map[int]float64{9: 2}, noise: 0.02, fault: func(commit int) Fault {
			return map[bool]Fault{true: fault}[commit >= 23]
		}}
		if r := h.search(1); !r.Named() || r.Narrowest.Tried != 23 || r.Narrowest.Fault != fault || h.launches > 2*8 {
			t.Errorf("%s: got %+v in %d launches", fault, r, h.launches)
		}
	}
}

func TestResumesFromTheSameEvidence(t *testing.T) {
	h, culprit := planted(37)
	h.random = rand.New(rand.NewPCG(1, 2))
	var steps [][2]int
	var recorded []Evidence
	stopped := errors.New("stopped")
	for err := stopped; err != nil; {
		var r Result
		fresh := true // each search measures one new step
		r, err = Search(h.commits, DefaultRounds, func(step Step) (Evidence, error) {
			pair := [2]int{step.Good, step.Tried}
			if i := slices.Index(steps, pair); i >= 0 && step.Enough(recorded[i]) {
				return recorded[i], nil
			} else if i >= 0 {
				t.Fatalf("step %v was reopened", pair)
			} else if !fresh {
				return Evidence{}, stopped
			}
			e, err := h.measure(step)
			steps, recorded, fresh = append(steps, pair), append(recorded, e), false
			return e, err
		})
		if f := r.Narrowest; f.Good >= culprit || f.Tried < culprit || err == nil && !r.Named() {
			t.Fatalf("after %v, got %+v", steps, f)
		}
	}
}
