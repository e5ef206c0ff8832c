package results_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
)

// sized makes a case from "context n_cpu_moe kv ubatch", which is also its id.
func sized(id string) receipts.Case {
	c := resultstest.Case(id, "engine", "", 2048, 8192)
	a := &c.Asked
	a.Context, a.CPUMoE, a.Ubatch, a.GPULayers = new(0), new(0), new(0), new(20)
	_, _ = fmt.Sscan(id, a.Context, a.CPUMoE, &a.KType, a.Ubatch)
	a.VType, c.Family = a.KType, "family"
	if *a.Ubatch > 2048 { // as the planner raises it
		a.Batch = a.Ubatch
	}
	return c
}

func free(vram, ram float64) receipts.Free {
	return receipts.Free{RAMMiB: &ram, VRAMMiB: []*float64{&vram}}
}

func onGPUs(gpus ...receipts.GPU) *resultstest.Ledger {
	l := resultstest.New()
	l.Record(receipts.Row{Run: &receipts.Run{Command: "run", Machine: receipts.Machine{Host: "box", Kind: "kind-box", GPUs: gpus}}})
	return l
}

// fail records a launch that failed with 9214 MiB of VRAM free.
func fail(l *resultstest.Ledger, id string, failure receipts.Failure) {
	end := receipts.End{Launch: strconv.Itoa(len(l.Launches)), Outcome: receipts.OutOfMemory, Failure: &failure}
	if failure.Breach != nil {
		end.Outcome = receipts.Guard
	}
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: end.Launch, Case: id, Round: 1, Free: free(9214, 64000)}}, receipts.Row{End: &end})
}

// The launches of an 8.5 GB model on an H100 with 9214 MiB free. One died at its
// first request, and 14 while loading.
const (
	diedLate = "16 0 q8_0 512"
	died     = diedLate + ",64 4 q8_0 512,64 8 f16 512,64 8 q8_0 4096,16 0 f16 512,16 0 f16 4096,16 0 q8_0 4096," +
		"64 0 f16 512,64 0 f16 4096,64 0 q8_0 512,64 0 q8_0 4096,64 4 f16 512,64 4 f16 4096,64 4 q8_0 4096,64 8 f16 4096"
	fitted = "16 4 f16 512,16 4 f16 4096,16 4 q8_0 512,16 4 q8_0 4096,16 8 f16 512,16 8 f16 4096,16 8 q8_0 512,16 8 q8_0 4096," +
		"16 16 f16 512,16 16 f16 4096,16 16 q8_0 512,16 16 q8_0 4096,64 8 q8_0 512,64 16 f16 512"
)

func TestPruningTheH100Grid(t *testing.T) {
	play := func(order []string, lateDepth int) (failures int) {
		l := onGPUs(receipts.GPU{})
		var cases []receipts.Case
		for _, id := range order {
			cases = append(cases, sized(id))
		}
		l.Planned(receipts.Plan{}, cases...)
		for _, id := range order {
			if strings.Contains(died, id) && l.Get(id).Open(false) {
				failure := receipts.Failure{Device: "CUDA0"}
				if id == diedLate {
					failure.Depth = lateDepth
				}
				fail(l, id, failure)
				failures++
			}
			for fits := range strings.SplitSeq(fitted, ",") {
				if outcome, detail := l.Get(fits).Status(); outcome != receipts.Pending {
					t.Fatalf("%s fits, but is %s: %s", fits, outcome, detail)
				}
			}
		}
		return failures
	}
	order := strings.Split(died+","+fitted, ",")
	// A quantized cache that fails on a prompt says nothing of f16.
	if first, deep := play(order, 0), play(order, 8192); first != 4 || deep != 5 {
		t.Errorf("%d launches failed, or %d with one failing at depth; want 4 and 5 of 15", first, deep)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		play(order, 8192*random.IntN(2))
	}
}

func TestWhatAFailureProves(t *testing.T) {
	const failed = "32 8 q8_0 1024"
	gpu, host := receipts.Failure{Device: "CUDA0"}, receipts.Failure{Device: "host"}
	deep := receipts.Failure{Device: "CUDA0", Depth: 8192}
	breach := func(guard string, limit, value float64) receipts.Failure {
		return receipts.Failure{Breach: &receipts.Breach{Guard: guard, Limit: limit, Value: value}}
	}
	setFree := func(f receipts.Free) func(*resultstest.Ledger) {
		return func(l *resultstest.Ledger) { l.SetFree("kind-box", f) }
	}
	replan := func(change func(*receipts.Plan)) func(*resultstest.Ledger) {
		return func(l *resultstest.Ledger) {
			plan := l.Plan
			change(&plan)
			l.Record(receipts.Row{Plan: &plan})
		}
	}
	for name, test := range map[string]struct {
		failure receipts.Failure
		other   string
		change  func(*receipts.Case)
		gpus    []receipts.GPU
		then    func(*resultstest.Ledger)
		pruned  bool
	}{
		"more of everything":             {failure: gpu, other: "64 4 f16 2048", pruned: true},
		"less context":                   {failure: gpu, other: "16 4 f16 2048"},
		"more experts on the CPU":        {failure: gpu, other: "64 9 f16 2048"},
		"a smaller KV type":              {failure: gpu, other: "64 4 q4_0 2048"},
		"an unknown KV type":             {failure: gpu, other: "64 4 turbo3 2048"},
		"mixed KV types":                 {failure: gpu, change: func(c *receipts.Case) { c.Asked.KType = "f16" }},
		"a smaller ubatch":               {failure: gpu, other: "64 4 f16 512"},
		"an unset ubatch":                {failure: gpu, change: func(c *receipts.Case) { c.Asked.Ubatch = nil }},
		"a smaller batch":                {failure: gpu, change: func(c *receipts.Case) { c.Asked.Batch = new(1024) }},
		"more layers on the GPU":         {failure: gpu, change: func(c *receipts.Case) { c.Asked.GPULayers = new(21) }, pruned: true},
		"fewer layers on the GPU":        {failure: gpu, change: func(c *receipts.Case) { c.Asked.GPULayers = new(19) }},
		"other flags":                    {failure: gpu, change: func(c *receipts.Case) { c.Family = "other" }},
		"as deep":                        {failure: deep, pruned: true},
		"not as deep":                    {failure: deep, change: func(c *receipts.Case) { c.Work[0].Depths = []int{4096} }},
		"another probe":                  {failure: deep, change: func(c *receipts.Case) { c.Work[0].Probe = "retrieval" }},
		"a larger KV type at depth":      {failure: deep, other: "64 8 f16 1024"},
		"RAM, more experts on the CPU":   {failure: host, other: "32 9 q8_0 1024", pruned: true},
		"RAM, fewer experts on the CPU":  {failure: host, other: "64 4 q8_0 1024"},
		"RAM, more of it free":           {failure: host, then: setFree(free(9214, 64040))},
		"RAM, a wobble":                  {failure: host, then: setFree(free(9214, 64010)), pruned: true},
		"no device named":                {pruned: true},
		"no device named, experts move":  {other: "64 4 q8_0 1024"},
		"two GPUs":                       {failure: gpu, gpus: make([]receipts.GPU, 2), pruned: true},
		"two GPUs, experts move":         {failure: gpu, gpus: make([]receipts.GPU, 2), other: "64 4 q8_0 1024"},
		"unified memory, experts move":   {failure: gpu, gpus: []receipts.GPU{{Unified: true}}, other: "64 4 q8_0 1024"},
		"less VRAM free":                 {failure: gpu, then: setFree(free(9000, 99000)), pruned: true},
		"more VRAM free":                 {failure: gpu, then: setFree(free(9714, 64000))},
		"more VRAM, but under the floor": {failure: gpu, then: setFree(free(9713, 64000)), pruned: true},
		"free VRAM unknown":              {failure: gpu, then: setFree(receipts.Free{})},
		"not the case's fault":           {failure: receipts.Failure{Device: "CUDA0", Again: true}},
		"min_free_vram":                  {failure: breach("min_free_vram", 500, 100), pruned: true},
		"min_free_vram, more free":       {failure: breach("min_free_vram", 500, 100), then: setFree(free(9614, 64000))},
		"min_free_vram, too little more": {failure: breach("min_free_vram", 500, 100), then: setFree(free(9613, 64000)), pruned: true},
		"max_vram, more free":            {failure: breach("max_vram", 8000, 8100), then: setFree(free(9999, 64000)), pruned: true},
		"max_vram loosened":              {failure: breach("max_vram", 8000, 8100), then: replan(func(p *receipts.Plan) { p.Guards.MaxVRAM = 8200 })},
		"a speed guard":                  {failure: breach("min_decode_tps", 10, 5)},
		"--no-prune":                     {failure: gpu, then: replan(func(p *receipts.Plan) { p.NoPrune = true })},
		"other hardware": {failure: gpu, then: func(l *resultstest.Ledger) {
			l.RunOn("other", "kind-other")
			l.SetFree("kind-other", free(9214, 64000))
		}},
		"the proof is corrected": {failure: gpu, then: func(l *resultstest.Ledger) {
			l.Record(receipts.Row{Correction: &receipts.Correction{Launches: []string{"0"}}})
		}},
		"the proof fits on a retry": {failure: gpu, then: func(l *resultstest.Ledger) {
			l.Measure(failed, 1, 1000, 30)
			l.SetFree("kind-box", free(9214, 64000))
		}},
	} {
		if test.other == "" {
			test.other = "64 8 q8_0 1024"
		}
		if test.gpus == nil {
			test.gpus = make([]receipts.GPU, 1)
		}
		l, other := onGPUs(test.gpus...), sized(test.other)
		if test.change != nil {
			test.change(&other)
		}
		l.Planned(receipts.Plan{Guards: receipts.Guards{MinFreeVRAM: 500, MaxVRAM: 8000, MinDecodeTPS: 10}}, sized(failed), other)
		fail(l, failed, test.failure)
		if test.then != nil {
			l.Get(other.ID).Outcome() // so that a stale proof would show
			test.then(l)
		}
		outcome, detail := l.Get(other.ID).Status()
		if (outcome == receipts.Pruned) != test.pruned || test.pruned && !strings.Contains(detail, "case "+failed) {
			t.Errorf("%s: %s: %s", name, outcome, detail)
		}
	}
}

func TestARecordedPeakPrunesUnderATighterGuard(t *testing.T) {
	l := onGPUs(receipts.GPU{})
	shallow := sized("64 4 f16 512")
	shallow.Work[0].Depths = []int{2048}
	l.Planned(receipts.Plan{Guards: receipts.Guards{MaxVRAM: 8000}}, sized("32 8 f16 512"), sized("64 8 f16 512"), shallow)
	l.Launch("32 8 f16 512", 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakVRAMMiB: new(8100.0)}}, l.Speeds("32 8 f16 512", 1000, 30)...)
	if deep, shallow := l.Get("64 8 f16 512").Outcome(), l.Get(shallow.ID).Outcome(); deep != receipts.Pruned || shallow != receipts.Pending {
		t.Errorf("the case that goes as deep is %s, and the shallower one %s", deep, shallow)
	}
}

// BenchmarkPrune judges 100,000 cases of one family, a thousand of which failed.
func BenchmarkPrune(b *testing.B) {
	l := onGPUs(receipts.GPU{})
	var cases []receipts.Case
	for i := range 100_000 {
		cases = append(cases, sized(fmt.Sprint(i/2000, i/40%50, " f16 ", i%40)))
	}
	l.Planned(receipts.Plan{}, cases...)
	for i, failed := 0, 0; failed < 1000; i++ {
		if a := cases[i].Asked; *a.Context+*a.Ubatch-*a.CPUMoE == 30 {
			fail(l, cases[i].ID, receipts.Failure{Device: "CUDA0"})
			failed++
		}
	}
	all := l.Cases()
	for b.Loop() {
		l.SetFree("kind-box", free(9214, 64000))
		for _, c := range all {
			c.Outcome()
		}
	}
}
