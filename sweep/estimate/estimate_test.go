package estimate

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/resultstest"
	"llamasweep/launcher"
	"llamasweep/launcher/gguf"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/identity"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// fixture is a made-up ledger on a machine with 8191 MiB of VRAM free, and real commands.
type fixture struct {
	*testing.T
	*Estimator
	ledger   *resultstest.Ledger
	engine   *launcher.Engine
	path     string
	commands map[string]*launcher.Command
}

func newFixture(t *testing.T, spec synth.Spec, build int, guards receipts.Guards, gpus ...receipts.GPU) *fixture {
	f := &fixture{T: t, ledger: resultstest.New(), commands: map[string]*launcher.Command{}}
	var err error
	if f.path, err = spec.Write(filepath.Join(t.TempDir(), "m.gguf")); err != nil {
		t.Fatal(err)
	}
	f.engine, err = launcher.Inspect(t.Context(), launcher.Spec{Command: []string{enginetest.Server(t, build)}}, identity.NewHasher(t.Context(), nil))
	if err != nil {
		t.Fatal(err)
	}
	f.ledger.Record(receipts.Row{Run: &receipts.Run{Machine: receipts.Machine{Kind: "k", GPUs: gpus}}})
	f.ledger.Planned(receipts.Plan{Guards: guards})
	f.Estimator = New(f.ledger.Results, "k", f)
	f.ledger.SetFree("k", free)
	return f
}

var free = receipts.Free{VRAMMiB: []*float64{new(8191.0)}}

// newH200 has the tensors of the 8 GiB mixture of experts that was measured on an H200.
func newH200(t *testing.T) *fixture {
	spec := synth.Plain()
	spec.KVHeads, spec.HeadWidth = 4, 128
	f := newFixture(t, spec, enginetest.Newest, receipts.Guards{MinFreeVRAM: 512}, receipts.GPU{Name: "H200"})
	header, err := gguf.Read(f.path)
	if err != nil {
		t.Fatal(err)
	}
	header.Layers, header.Tensors = 24, []gguf.Tensor{{Name: "token_embd.weight", Bytes: 35 * mib}, {Name: "output.weight", Bytes: 35 * mib}}
	for i := range header.Layers {
		header.Tensors = append(header.Tensors,
			gguf.Tensor{Name: fmt.Sprintf("blk.%d.ffn_up_exps.weight", i), Bytes: 324 * mib},
			gguf.Tensor{Name: fmt.Sprintf("blk.%d.attn_output.weight", i), Bytes: 11.125 * mib})
	}
	f.headers[f.path] = header
	return f
}

func (f *fixture) Command(id string) *launcher.Command { return f.commands[id] }

func (f *fixture) Candidates(string) (int, func(int) *launcher.Command) {
	return 25, func(i int) *launcher.Command {
		command := f.commands[f.add("-c 8192 -ngl 99 -ncmoe "+strconv.Itoa(24-i)).ID]
		command.Case.Fit = "n_cpu_moe"
		return command
	}
}

func (f *fixture) add(args string) *results.Case {
	command, err := f.engine.Command(launcher.Recipe{Model: f.path, Args: [][]string{strings.Fields(args)}})
	if err != nil {
		f.Fatal(err)
	}
	command.Case.Work = resultstest.Case("", "", "", 4096).Work
	f.commands[command.Case.ID] = &command
	f.ledger.Record(receipts.Row{Case: &command.Case})
	return f.ledger.Case(command.Case.ID, "k")
}

func (f *fixture) succeed(c *results.Case, peakMiB float64) {
	end := receipts.End{Outcome: receipts.OK, WallSeconds: 20, Usage: receipts.Usage{PeakVRAMMiB: &peakMiB}}
	f.ledger.Launch(c.ID, 1, end, f.ledger.Speeds(c.ID, 1000, 50)...)
	f.ledger.Launches[len(f.ledger.Launches)-1].Free = free
	f.ledger.SetFree("k", free)
}

func TestTheHeaderGivesWhatTheEngineSaidOnAGPU(t *testing.T) {
	f := newH200(t)
	for args, want := range map[string][2]float64{
		"-ngl 99":                               {8078, 1536},
		"-ngl 99 -ncmoe 16":                     {2894, 1536},
		"-ngl 99 -ncmoe 6 -ctk q8_0 -ctv q8_0":  {6134, 816},
		"-ngl 99 -cmoe":                         {302, 1536},
		`-ngl 99 -ot blk\.[0-9]\.ffn.*exps=CPU`: {4838, 1536},
		"-ngl 12":                               {3721, 704},
	} {
		c := f.add("-c 32768 " + args)
		if got := f.shapeOf(f.Command(c.ID), c.Case).header.GPU; math.Abs(got.Weights-want[0]) > 1 || got.Cache != want[1] {
			t.Errorf("%s: got %v, want %v", args, got, want)
		}
	}
}

func TestFeedForwardWeightsAreCountedLikeLayers(t *testing.T) {
	f := newH200(t)
	for i, tensor := range f.headers[f.path].Tensors {
		f.headers[f.path].Tensors[i].Name = strings.Replace(tensor.Name, "_exps", "", 1)
	}
	f.succeed(f.add("-c 8192 -ngl 99 -ncffn 12"), 5000)
	for args, layers := range map[string]float64{"-ncffn 11": 1, "-ncffn 1": 11} {
		// That it cannot fit is certain only if the engine's rule does not make it another family.
		if m := f.Memory(f.add("-c 8192 -ngl 99 " + args)); *m.VRAMMiB != 5000+324*layers || m.CannotFit() != (layers > 9) {
			t.Errorf("%s: got %v MiB, and %+v", args, *m.VRAMMiB, m)
		}
	}
}

func TestOnlyALaunchOfTheFamilyLetsAnEstimateSkip(t *testing.T) {
	f := newH200(t)
	at := func(layers int, more string) *results.Case {
		return f.add(fmt.Sprint("-c 8192 -ngl 99 -ncmoe ", layers, more))
	}
	if m := f.Memory(at(2, "")); m.Fits() || m.CannotFit() {
		t.Errorf("before any launch: %+v", m)
	}
	f.succeed(at(12, ""), 5428)
	for c, want := range map[*results.Case]string{
		at(6, ""):            "7372 true false",
		at(5, ""):            "7696 false false", // 17 MiB over
		at(2, ""):            "8668 false true",
		at(2, " -t 3"):       "8668 false true",
		at(2, " --swa-full"): "8668 false false",
	} {
		if m := f.Memory(c); fmt.Sprintf("%.0f %v %v", *m.VRAMMiB, m.Fits(), m.CannotFit()) != want {
			t.Errorf("%v: got %.0f MiB, %+v, want %s", c.Serve, *m.VRAMMiB, m, want)
		}
	}
	// The header overstates the cache of sliding windows, so alone it rules out no context.
	if m := f.Memory(at(12, " -c 131072")); m.Fits() || m.CannotFit() {
		t.Errorf("a long context: %+v", m)
	}
	if got := f.Next([]*results.Case{at(0, ""), at(4, ""), at(2, "")}); got != at(4, "") {
		t.Errorf("of cases that should not fit, %v went first", got.Serve)
	}
	f.ledger.SetFree("k", receipts.Free{VRAMMiB: []*float64{new(24000.0)}})
	if m := f.Memory(at(2, "")); !m.Fits() || m.CannotFit() {
		t.Errorf("with memory freed: %+v", m)
	}
}

func TestTheEdgeNeedsNoFailedLaunch(t *testing.T) {
	// The guard leaves 7679 MiB, and a layer takes 324. The driver takes 12 more than the peak shows.
	for peak, wantRuledOut := range map[float64]bool{7600: true, 7346: true, 7340: false} {
		f := newH200(t)
		f.succeed(f.add("-c 8192 -ngl 99 -ncmoe 6"), peak)
		f.ledger.Launches[0].End.Usage.MinFreeVRAMMiB = new(8191 - 12 - peak)
		if index, ruledOut := f.NextFit(t.Context(), &receipts.Case{}, Bracket{Low: 18, High: 25, Tries: 1}); index != 19 || ruledOut != wantRuledOut {
			t.Errorf("after a peak of %v: got %d, %v", peak, index, ruledOut)
		}
	}
}

func TestAFailureIsNotRepeatedForOtherThreadsOrLoading(t *testing.T) {
	f := newH200(t)
	f.succeed(f.add("-c 8192 -ngl 99 -ncmoe 6 -t 1"), 7372)
	twin := f.add("-c 8192 -ngl 99 -ncmoe 5 --no-mmap -t 2")
	if f.Memory(twin).CannotFit() {
		t.Error("17 MiB ruled a case out")
	}
	f.ledger.Launch(f.add("-c 8192 -ngl 99 -ncmoe 5 -t 1").ID, 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "CUDA0"}})
	f.ledger.Launches[1].Free = free
	f.ledger.SetFree("k", free)
	if !f.Memory(twin).CannotFit() {
		t.Error("the twin would be launched")
	}
}

// The header makes a large ubatch look larger than a case that ran out of memory.
func TestASuccessOutweighsAFailureThatOnlyLooksSmaller(t *testing.T) {
	f := newH200(t)
	f.ledger.Launch(f.add("-c 8192 -ngl 99 -ncmoe 5 -t 1").ID, 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "CUDA0"}})
	f.succeed(f.add("-c 8192 -ngl 99 -ncmoe 6 -b 8192 -ub 8192 -t 1"), 7500)
	for layers, want := range map[string]bool{"6": true, "5": false} {
		if m := f.Memory(f.add("-c 8192 -ngl 99 -ncmoe " + layers + " -b 8192 -ub 8192 -t 2")); m.Fits() != want {
			t.Errorf("n_cpu_moe %s: %+v", layers, m)
		}
	}
}

func TestAFailureThatLooksSmallerThanASuccessRulesNothingOutBelowThat(t *testing.T) {
	f := newH200(t)
	f.succeed(f.add("-c 8192 -ngl 99 -ncmoe 6"), 7600)
	f.ledger.Launch(f.add("-c 8192 -ngl 99 -ncmoe 8 -ub 2048").ID, 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "CUDA0"}})
	for args, want := range map[string]bool{"-ncmoe 6 -ub 256": true, "-ncmoe 7 -ub 2048 -t 1": false} {
		if m := f.Memory(f.add("-c 8192 -ngl 99 " + args)); m.Fits() != want {
			t.Errorf("%s: %+v", args, m)
		}
	}
}

func TestAFailureDoesNotOutliveItsCause(t *testing.T) {
	f := newH200(t)
	f.ledger.Launch(f.add("-c 8192 -ngl 99 -ncmoe 12 -t 1").ID, 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "CUDA0"}})
	f.succeed(f.add("-c 8192 -ngl 99 -ncmoe 6 -t 2"), 7372) // another program has let go of its memory
	f.ledger.Launch(f.add("-c 8192 -ngl 99 -ncmoe 6 --mlock").ID, 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "host"}})
	f.ledger.SetFree("k", free)
	if m := f.Memory(f.add("-c 8192 -ngl 99 -ncmoe 6 -t 1")); !m.Fits() {
		t.Errorf("got %+v", m)
	}
}

// The peaks are those of the same model on an H100, at a depth of 28k.
func TestAQuantizedCacheTakesScratchMemoryAtDepth(t *testing.T) {
	f := newH200(t)
	deep := func(args string) *results.Case {
		c := f.add("-c 32768 -ngl 99 -ub 1024 " + args)
		c.Work[0].Depths = []int{28672}
		return c
	}
	f.succeed(deep("-ncmoe 9"), 7706)
	if got := *f.Memory(deep("-ncmoe 7 -ctk q8_0 -ctv q8_0")).VRAMMiB; math.Abs(got-7700) > 20 {
		t.Errorf("got %.0f MiB", got)
	}
}

func TestTheEngineCorrectsTheHeader(t *testing.T) {
	for _, build := range []int{7700, enginetest.Newest} {
		f := newFixture(t, synth.Sliding(), build, receipts.Guards{MaxRAM: 1000})
		c := f.add("-c 65536 -ngl 99")
		before := 1000 - f.Memory(c).SpareMiB
		// Only one layer of six keeps the whole context.
		if asked, after := f.Ask(t.Context(), c), 1000-f.Memory(c).SpareMiB; !asked || before != 192 || after < 32 || after > 40 {
			t.Errorf("b%d: %v MiB became %v", build, before, after)
		}
		if f.Ask(t.Context(), f.add("-c 65536 -ngl 99 -t 3")) {
			t.Error("asked again for other threads")
		}
	}
}

func TestTimeFollowsTheLaunchesAndNotTheMostRepeats(t *testing.T) {
	f := newH200(t)
	first, second, tooLarge := f.add("-c 8192 -ngl 99 -ncmoe 12"), f.add("-c 8192 -ngl 99 -ncmoe 10"), f.add("-c 8192 -ngl 99")
	if f.Seconds(first, first.Work) != nil {
		t.Error("a time from nothing")
	}
	f.succeed(first, 5428)
	second.Work[0].Repeats, second.Work[0].Precision = 100, 0.02
	if left := *f.SecondsLeft([]*results.Case{first, second, tooLarge}, 1); left != 20 {
		t.Errorf("%v s left", left)
	}
	if deeper := *f.Seconds(second, []receipts.Work{{Depths: []int{12288}}}); deeper != 40 {
		t.Errorf("%v s for twice the work", deeper)
	}
}
