package sweep

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"llamasweep/guards"
	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

var soakLaunches = flag.Int("launches", 40, "how many launches TestSoak makes")

// smallSweep is a quick sweep of a real server. The text adds to its file.
func smallSweep(t *testing.T, text string) *matrices.Sweep {
	t.Helper()
	s, err := matrices.Parse(filepath.Join(t.TempDir(), "s.yaml"), fmt.Appendf(nil,
		"model: %q\nengines: {real: %q}\nargs: -t 1 -c 512\nprobes: {speed: {depths: [192], generate: 4, repeats: 1}}\n%s",
		enginetest.Model(t, synth.Draft()), enginetest.Server(t, enginetest.Newest), text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// goDown leaves the ledger as a machine does that fails during a launch of the case.
func goDown(t *testing.T, summary *Summary, id string) {
	t.Helper()
	run := *summary.Results.Workers[0].Run
	run.Machine.BootID = fmt.Sprint("a boot at ", time.Now())
	j, err := openJournal(summary.Results.Dir, run)
	if err != nil {
		t.Fatal(err)
	}
	defer j.writer.Close()
	if err := j.write(receipts.Row{Launch: &receipts.Launch{ID: fmt.Sprint("down", len(j.Launches)), Case: id, Round: 1}}); err != nil {
		t.Fatal(err)
	}
}

func TestACaseThatTookTheMachineDownRunsLastAndAtMostTwice(t *testing.T) {
	s := smallSweep(t, "matrix: {ubatch: [32, 64, 128]}\nrounds: 2")
	planned, _ := Run(t.Context(), s, Options{Deadline: time.Now()})
	once, twice, never := planned.Cases[0].ID, planned.Cases[1].ID, planned.Cases[2].ID
	for _, id := range []string{once, twice, twice} {
		goDown(t, planned, id)
	}
	summary, err := Run(t.Context(), s, Options{Retry: true})
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, l := range summary.Results.Launches[3:] {
		order = append(order, l.Case)
	}
	if want := []string{never, never, once, once}; !slices.Equal(order, want) || summary.Cases[1].Outcome() != receipts.Crashed {
		t.Errorf("launched %v, want %v; the case that went down twice is %s", order, want, summary.Cases[1].Outcome())
	}
}

func TestAnotherModelAtAURLIsAnotherCase(t *testing.T) {
	var serving atomic.Pointer[scripted.Server]
	serve := func(model string) { serving.Store(scripted.New(scripted.Script{Alias: model})) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serving.Load().ServeHTTP(w, r) }))
	defer front.Close()
	s, err := matrices.Parse(filepath.Join(t.TempDir(), "s.yaml"), fmt.Appendf(nil,
		"engines: {running: {url: %q}}\nprobes: {speed: {depths: [192], generate: 4, repeats: 1}}", front.URL))
	if err != nil {
		t.Fatal(err)
	}
	serve("otter")
	first, _ := Run(t.Context(), s, Options{})
	replaced, _ := runWith(t.Context(), s, Options{Rounds: 2}, "run", func(r *runner, ctx context.Context) error {
		serve("heron")
		return r.runMissing(ctx)
	})
	if c := replaced.Cases[0]; c.ID != first.Cases[0].ID || !c.Finished(1) || c.Finished(2) {
		t.Errorf("after a change during the run, the case is %s: %+v", c.Outcome(), c.Launches[len(c.Launches)-1].End.Failure)
	}
	if second, err := Run(t.Context(), s, Options{}); err != nil || second.Cases[0].ID == first.Cases[0].ID {
		t.Errorf("another model was taken for the same case: %v", err)
	}
}

func TestADeadlineHoldsThroughASuspend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		asleepFromTheFirstHour := func() time.Time {
			if time.Since(start) > time.Hour {
				return time.Now().Add(6 * time.Hour)
			}
			return time.Now()
		}
		ctx, release := withWallDeadline(t.Context(), start.Add(8*time.Hour), asleepFromTheFirstHour)
		defer release()
		<-ctx.Done()
		if awake := time.Since(start); awake != 2*time.Hour || !errors.Is(context.Cause(ctx), errOutOfTime) {
			t.Errorf("it ended after %s awake: %v", awake, context.Cause(ctx))
		}
	})
}

// A desktop disturbs every long prefill, and none of the short answers between them.
func TestRetakesCostATenthOfTheNight(t *testing.T) {
	var budget retakeBudget
	prefill := guards.Verdict{Length: 10 * time.Minute}
	for range 50 {
		for take := 0; budget.spend(prefill, take < maxRetakes); take++ {
		}
		budget.spend(guards.Verdict{Length: 20 * time.Second}, false)
	}
	if share := budget.discarded.Seconds() / budget.kept.Seconds(); share < 0.08 || share > 0.12 {
		t.Errorf("retakes added %.0f%%", share*100)
	}
	budget.discarded += time.Hour
	if prefill.Problems = []string{"suspended"}; !budget.spend(prefill, true) {
		t.Error("an invalid take stands for want of time")
	}
}

func TestOnlyTheMemoryThatRanShortExcusesACase(t *testing.T) {
	free := func(vram, ram float64) receipts.Free { return receipts.Free{VRAMMiB: []*float64{&vram}, RAMMiB: &ram} }
	gpu := launchFailure{receipts.OutOfMemory, receipts.Failure{Device: "CUDA0"}}
	for name, test := range map[string]struct {
		end     launchFailure
		now     receipts.Free
		excused bool
	}{
		"a game starts":           {gpu, free(5000, 64000), true},
		"production has now gone": {gpu, free(23000, 64000), true},
		"the desktop wobbles":     {gpu, free(8950, 63500), false},
		"the other shard loads":   {gpu, free(9000, 20000), false},
		"and RAM is what ran out": {*guardBroken(receipts.Breach{Guard: "min_free_ram"}), free(9000, 20000), true},
		"its own use is too high": {*guardBroken(receipts.Breach{Guard: "max_vram"}), free(5000, 20000), false},
	} {
		if got := new(headroom).takenByOthers(test.end.lackedMemory(), free(9000, 64000), test.now); got != test.excused {
			t.Errorf("%s: excused is %v", name, got)
		}
	}
}

// holdings is what the process holds between launches.
type holdings struct{ heapKiB, goroutines, descriptors int }

func hold(t *testing.T) holdings {
	time.Sleep(200 * time.Millisecond) // for goroutines that are on their way out
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	return holdings{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(open)}
}

func TestSoak(t *testing.T) {
	s := smallSweep(t, "matrix: {ubatch: [32, 64, 128, 256]}\nhooks: {after_case: 'true'}")
	rounds := *soakLaunches / 4
	var early, late holdings
	summary, err := runWith(t.Context(), s, Options{Rounds: rounds}, "run", func(r *runner, ctx context.Context) error {
		for round := 1; round <= rounds; round++ {
			if err := r.runRound(ctx, func(*results.Case) bool { return true }, round); err != nil {
				return err
			}
			if round == 2 {
				early = hold(t)
			}
		}
		late = hold(t)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	launches := len(summary.Results.Launches)
	// The results themselves grow, by as much as it takes to load them.
	empty := hold(t)
	loaded, err := results.Load(summary.Results.Dir)
	if err != nil {
		t.Fatal(err)
	}
	loaded.Rank(loaded.Cases(), receipts.Goal{})
	resultsKiB := hold(t).heapKiB - empty.heapKiB
	runtime.KeepAlive(loaded)
	runtime.KeepAlive(summary)
	t.Logf("after 8 launches: %+v; after %d: %+v; the results take %d KiB", early, launches, late, resultsKiB)
	if launches < *soakLaunches || late.goroutines > early.goroutines || late.descriptors > early.descriptors ||
		late.heapKiB > early.heapKiB+resultsKiB*3/2+256 {
		t.Fail()
	}
}
