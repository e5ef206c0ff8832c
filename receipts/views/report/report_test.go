package report_test

import (
	"html"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
)

var (
	sectionPattern = regexp.MustCompile(`(?s)<section id="(\w+)">(.*?)</section>`)
	tagPattern     = regexp.MustCompile(`(<[^>]*>|\s|\x{a0})+`)
)

// read returns the words of a report's header and of each section, by id.
func read(t *testing.T, r *results.Results) (words map[string]string, order []string) {
	t.Helper()
	var page strings.Builder
	must(t, report.HTML(&page, r, r.Cases(), ""))
	plain := func(markup string) string { return html.UnescapeString(tagPattern.ReplaceAllString(markup, " ")) }
	_, body, _ := strings.Cut(page.String(), "<header>")
	header, _, _ := strings.Cut(body, "</header>")
	words = map[string]string{"header": plain(header)}
	for _, section := range sectionPattern.FindAllStringSubmatch(body, -1) {
		words[section[1]], order = plain(section[2]), append(order, section[1])
	}
	return words, order
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%.3000s", phrase, text)
		}
	}
}

func TestTheReportOfANight(t *testing.T) {
	r := load(t, night(t, 4, 4))
	words, order := read(t, r)
	want := []string{"answer", "depth", "memory", "fit", "axes", "engines", "drafting", "timelines", "failures", "cases", "provenance"}
	if !slices.Equal(order, want) {
		t.Errorf("sections %q, want %q", order, want)
	}
	says(t, words["header"], "RTX 3090 24 GiB", "flash.gguf", "192 cases: 100 ok, 92 out_of_memory")
	says(t, words["answer"], "Best for the goal 56.8 s per request fork context=32k n_cpu_moe=42 kv=f16 ubatch=2048 mtp=2",
		"2.2× as fast as what you run today (124 s)", "Fastest prefill at 28k", "Fastest decode at 28k",
		"Drafted on generated text only", "Prefill is summed", "/opt/fork/bin/llama-server -m /models/flash.gguf",
		"128k fork context=128k n_cpu_moe=44 kv=q8_0 ubatch=2048 mtp=1 112k")
	says(t, words["answer"], "Is fork faster than upstream? Yes. The best case of fork gives 56.8 s per request, and the best of upstream gives 63.5.",
		"The change in speed is +12% (95% interval +7.9% to +16%).", "Does drafting pay in fork? Yes, on generated text.",
		"It leaves 9 MiB of VRAM free, with 5 MiB to spare before its min_free_vram guard.", "near its VRAM guard: it kept its guard by under")
	says(t, words["depth"], "fork context=32k n_cpu_moe=42 kv=f16 ubatch=2048 mtp=2 681 669 651 41.5 40.8 39.9")
	says(t, words["memory"], "The goal, lower is better", "today")
	says(t, words["fit"], "upstream 32k f16 512 OOM 22.6 20.8 19.1")
	// The fixture's fork prefills 15% faster, and four times the ubatch twice as fast.
	says(t, words["axes"], "upstream → fork +15%", "512 → 2048 2.0×", "44 → 42 +5.0%")
	says(t, words["engines"], "fork upstream +0.107", "faster (+15%)")
	says(t, words["drafting"], "Gain by draft depth", "Gain by context depth", "Acceptance by position", "seen on generated text",
		"fork mtp, draft depth 2 speed generated text 112k +19%")
	says(t, words["timelines"], "round 4, ok, peak VRAM 24.0 GiB", "486 more launches")
	says(t, words["failures"], "cudaMalloc failed: allocating 2945.60 MiB on device 0", "more failures")
	says(t, words["provenance"], r.Workers[0].Head.Hash)
}

func TestSaveShowsTheHeadOfTheLedgerAsItStands(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("a", "up", "", 512))
	dir := l.Write(t)
	path, err := report.Save(dir)
	must(t, err)
	page, err := os.ReadFile(path)
	must(t, err)
	says(t, string(page), load(t, dir).Workers[0].Head.Hash, "Not measured in full, and so not ranked: 1 of 1 case.")
}

func TestAReportWhileTheFirstEngineIsBuilding(t *testing.T) {
	l := resultstest.New()
	l.Record(receipts.Row{Stage: &receipts.Stage{Engine: "mine", Name: "resolve", OK: true}})
	if _, order := read(t, l.Results); !slices.Equal(order, []string{"builds", "provenance"}) {
		t.Errorf("sections %q", order)
	}
}

func TestStagesOfWorkersThatBuildAtOnceAreListedOnce(t *testing.T) {
	l := resultstest.New()
	for _, name := range []string{"resolve", "resolve", "apply", "apply", "build"} {
		l.Record(receipts.Row{Stage: &receipts.Stage{Engine: "mine", Name: name, OK: true}})
	}
	words, _ := read(t, l.Results)
	says(t, words["builds"], "mine resolve ok 0.0 apply ok 0.0 build ok")
}

func TestLabelsAreHonestAndEmptySectionsLeftOut(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Models: []receipts.Model{{Name: receipts.SyntheticModel}}}, resultstest.Case("a", "up", "", 512))
	measured := l.Speeds("a", 100, 10)
	measured[0].Request.PromptMS, measured[0].Request.DecodeMS, measured[0].Prefill.MS, measured[0].Prefill.Summed = nil, nil, nil, false
	l.Launch("a", 1, receipts.End{Outcome: receipts.OK}, measured...)
	words, order := read(t, l.Results)
	if want := []string{"answer", "depth", "cases", "provenance"}; !slices.Equal(order, want) {
		t.Errorf("sections %q, want %q", order, want)
	}
	says(t, words["header"], "speeds mean nothing")
	says(t, words["answer"], "Leader, unconfirmed: 1 launch.", "Client's clock", "client's clock: the server gave no timings")
	if strings.Contains(words["answer"], "summed") || strings.Contains(words["cases"], "VRAM") {
		t.Errorf("it claims what was not measured:\n%s\n%s", words["answer"], words["cases"])
	}
}

func TestTheGainOverTheBaseline(t *testing.T) {
	for want, decode := range map[string]float64{
		"25% faster than what you run today (8.00 tokens/s).": 8,
		"1% faster than what you run today":                   9.9,
		"This is what you run today.":                         12,
		"what you run today has no figure here":               0,
		"what you run today broke a guard":                    -1,
	} {
		l := resultstest.New()
		today := resultstest.Case("today", "up", "kv=f16", 512)
		today.Baseline = true
		l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, today, resultstest.Case("new", "up", "kv=q8_0", 512))
		if l.Measure("new", 1, 100, 10); decode > 0 {
			l.Measure("today", 1, 100, decode)
		} else if decode < 0 {
			l.Launch("today", 1, receipts.End{Outcome: receipts.Guard})
		}
		words, _ := read(t, l.Results)
		goal, _, _ := strings.Cut(words["answer"], "Fastest prefill")
		says(t, goal, want)
	}
}

func TestASearchShowsWhatItMeasuredAndTheGainOverTheServersFitting(t *testing.T) {
	l := resultstest.New()
	today, automatic := resultstest.Case("today", "up", "ubatch=512", 512), resultstest.Case("own", "up", "gpu_layers=auto", 512)
	today.Baseline, automatic.Name = true, results.AutomaticName
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, today, automatic,
		resultstest.Case("new", "up", "ubatch=256", 512), resultstest.Case("untried", "up", "ubatch=77", 512))
	for id, decode := range map[string]float64{"today": 10, "own": 12, "new": 15} {
		l.Measure(id, 1, 100, decode)
	}
	l.Launches[0].Run.Command = "tune"
	words, _ := read(t, l.Results)
	says(t, words["header"], "left out 1 of 4 cases")
	says(t, words["answer"], "50% faster than what you run today", "25% faster than the server's own fitting")
	if all := words["fit"] + words["cases"]; strings.Contains(all, "pending") {
		t.Error(all)
	}
}

func TestTheVerdictOnAFork(t *testing.T) {
	for _, test := range []struct {
		rounds  int
		speed   float64 // the fork's, over upstream's
		phrases []string
	}{
		{4, 0.5, []string{"upstream? No. ", "The change in speed is -50%", "slower (-50%) -50% to -50% slower (-50%)"}},
		{4, 1, []string{"upstream? No, they are tied."}},
		{1, 1.25, []string{"upstream? Ahead, but not proved.", "The change in speed is +25%.", "undecided (+25%) undecided (+25%)"}},
		{1, 0.8, []string{"upstream? Behind, but not proved."}},
		{1, 0, []string{"upstream? No verdict. No case of fork can lead.", "it is crashed, where the baseline ran"}},
	} {
		l := resultstest.New()
		l.Planned(receipts.Plan{}, resultstest.Case("a", "upstream", "", 512), resultstest.Case("b", "fork", "", 512))
		for round := 1; round <= test.rounds; round++ {
			if l.Measure("a", round, 100, 10); test.speed == 0 {
				l.Launch("b", round, receipts.End{Outcome: receipts.Crashed})
			} else {
				l.Measure("b", round, 100*test.speed, 10*test.speed)
			}
		}
		words, _ := read(t, l.Results)
		says(t, words["answer"]+words["engines"], test.phrases...)
		if strings.Contains(words["answer"], "This is the best of") {
			t.Errorf("the answer says nothing: %s", words["answer"])
		}
	}
}

func TestPrunedCasesAreFailuresAndLabelsAreExplained(t *testing.T) {
	sized := func(id string, context int) receipts.Case {
		c := resultstest.Case(id, "up", "context="+strconv.Itoa(context), 512)
		c.Family, c.Asked.Context = "family", &context
		return c
	}
	l := resultstest.New()
	l.Planned(receipts.Plan{}, sized("small", 1024), sized("large", 2048), sized("larger", 4096))
	speeds := l.Speeds("small", 100, 10)
	speeds[0].Flags = []string{receipts.FlagLooping}
	l.Launch("small", 1, receipts.End{Outcome: receipts.OK}, speeds...)
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: "failed", Case: "large", Round: 1, Free: receipts.Free{RAMMiB: new(9000.0)}}},
		receipts.Row{End: &receipts.End{Launch: "failed", Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "host"}}})
	words, _ := read(t, l.Results)
	_, reason := l.Get("larger").Status()
	says(t, words["failures"], "context=4k pruned "+reason, "pruned: another case's failure proves")
	says(t, words["cases"], "looping: an answer kept repeating itself")
	says(t, words["fit"], "OOM: the server ran out of memory")
}

func TestAGainIsQualifiedByWhatItRestsOn(t *testing.T) {
	l := resultstest.New()
	l.Record(receipts.Row{Run: &receipts.Run{Machine: receipts.Machine{Kind: "gpu", GPUs: []receipts.GPU{{VRAMMiB: new(24576.0)}}}}})
	today, short := resultstest.Case("today", "up", "context=49152", 512), resultstest.Case("short", "up", "context=16384", 512)
	today.Name, today.Baseline, today.Asked.Context, short.Asked.Context = "today", true, new(49152), new(16384)
	l.Planned(receipts.Plan{}, today, short)
	l.Measure("short", 1, 100, 120)
	l.Measure("today", 1, 100, 55)
	l.Measure("today", 2, 100, 5)
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: "third", Case: "short", Round: 2, Free: receipts.Free{VRAMMiB: []*float64{new(6144.0)}}}})
	words, _ := read(t, l.Results)
	says(t, words["answer"], "4.2× as fast as what you run today (39.4 s), but with 16k of context, not 48k. That figure is unsteady.", "baseline; unsteady")
	l.Measure("short", 3, 100, 240)
	again, _ := read(t, l.Results)
	says(t, again["answer"], "Unsteady.", "Measure it again")
	says(t, words["header"], "at most 6.00 GiB of VRAM was free")
	says(t, words["fit"], "16k 48k ok ok today")
}

// A command in use often leaves an axis to the server.
func TestAnAxisThatOnlyTheBaselineLacksIsComparedAmongTheOthers(t *testing.T) {
	l := resultstest.New()
	today := resultstest.Case("today", "up", "kv=f16", 512)
	today.Baseline = true
	l.Planned(receipts.Plan{}, today, resultstest.Case("few", "up", "kv=q8_0 threads=12", 512),
		resultstest.Case("many", "up", "kv=q8_0 threads=16", 512), resultstest.Case("wide", "up", "kv=f16 threads=12", 512))
	for id, decode := range map[string]float64{"today": 9, "few": 10, "many": 15, "wide": 11} {
		l.Measure(id, 1, 100, decode)
	}
	words, _ := read(t, l.Results)
	says(t, words["axes"], "12 → 16 +0.0% +50%")
}

func TestHardwareIsRankedApartAndShownSideBySide(t *testing.T) {
	l := resultstest.New()
	cases := []receipts.Case{resultstest.Case("a", "up", "kv=f16", 512), resultstest.Case("b", "up", "kv=q8_0", 512)}
	l.Planned(receipts.Plan{}, cases...)
	l.Measure("a", 1, 100, 20)
	l.Measure("b", 1, 100, 10)
	l.RunOn("rack", "kind-rack")
	l.Planned(receipts.Plan{}, cases...)
	l.Launch("a", 1, receipts.End{Outcome: receipts.OutOfMemory})
	l.Measure("b", 1, 900, 90)
	words, _ := read(t, l.Results)
	box, rack, _ := strings.Cut(words["answer"], "rack")
	says(t, box, "s per request kv=f16")
	says(t, rack, "s per request kv=q8_0")
	says(t, words["hosts"], "kv=f16 100 out_of_memory 20.0 out_of_memory kv=q8_0 100 900 10.0 90.0")
	if strings.Contains(words["header"], "shared a host") {
		t.Error("workers on two hosts are said to share one")
	}
}

func TestWorkersThatSharedAHost(t *testing.T) {
	for seconds, shared := range map[float64]bool{600: true, 2: false} {
		l := resultstest.New()
		l.Planned(receipts.Plan{}, resultstest.Case("a", "up", "kv=f16", 512), resultstest.Case("b", "up", "kv=q8_0", 512))
		l.Launch("a", 1, receipts.End{Outcome: receipts.OK, WallSeconds: seconds}, l.Speeds("a", 100, 10)...)
		l.Worker = "box-shard2"
		l.Record(receipts.Row{Run: l.Workers[0].Run})
		l.Measure("b", 1, 100, 10)
		if words, _ := read(t, l.Results); strings.Contains(words["header"], "shared a host") != shared {
			t.Errorf("with a first launch of %v s: %s", seconds, words["header"])
		}
	}
}

// everything has one of each kind of record, and puts text wherever a user's or
// a server's can be.
func everything(text string) *resultstest.Ledger {
	l := resultstest.New()
	a, b := resultstest.Case("a", "up", "", 512), resultstest.Case("b", text, "", 512)
	a.Name, a.Axes, b.Axes, a.Env = text, receipts.Axes{{Name: text, Value: text}}, receipts.Axes{{Name: text, Value: "1"}}, map[string]string{"GGML_X": text}
	a.Serve = append(a.Serve, "-ot", text)
	for _, probe := range []string{"retrieval", "command", "bench"} {
		a.Work = append(a.Work, receipts.Work{Probe: probe, Repeats: 1})
	}
	a.Work[3].Items = []string{"tg55"}
	wrong := resultstest.Case("c", "up", "kv=q2", 512)
	wrong.Work = a.Work[:2]
	l.Record(receipts.Row{Stage: &receipts.Stage{Engine: text, Name: "resolve", OK: true, Detail: text}},
		receipts.Row{Stage: &receipts.Stage{Engine: text, Name: "build", Detail: "no compiler", Seconds: 12, Files: []receipts.File{{Path: "logs/build.log"}}}})
	l.Planned(receipts.Plan{Name: text, Notes: "1. 2048 / 512 in /srv/m.gguf at 9 tokens/s\n===\n\n    " + text}, a, b, wrong)
	superseded := l.Launch("a", 1, receipts.End{Outcome: receipts.OK}, resultstest.Speed(unit("speed", "method", 512, ""), 7777, 7777))
	l.Record(receipts.Row{Correction: &receipts.Correction{Selector: text, Reason: "a game was running", Launches: []string{superseded}}})
	speed := resultstest.Speed(unit("speed", "method", 512, ""), 100, 10)
	retrieval := func(found bool) receipts.Measurement {
		return receipts.Measurement{Unit: unit("retrieval", "", 0, ""), Findings: receipts.Findings{Retrieval: &receipts.Retrieval{Facts: []receipts.Fact{{Found: found}}}}}
	}
	printed := func(item string, o receipts.Outside) receipts.Measurement {
		return receipts.Measurement{Unit: unit("command", "", 0, item), Findings: receipts.Findings{Outside: &o}}
	}
	l.Launch("a", 1, receipts.End{Outcome: receipts.OK}, speed, retrieval(true),
		receipts.Measurement{Unit: unit("bench", "", 0, "tg55"), Findings: receipts.Findings{Bench: &receipts.Bench{GeneratedTokens: 55, Nanoseconds: 1e9}}},
		printed("1", receipts.Outside{Workload: "gemm", Solution: "tiled", Metric: "ms", Value: new(1.5)}),
		printed("2", receipts.Outside{Workload: "gemm", Solution: text, Metric: "ms", Error: "wrong result", Last: true}))
	l.Launch("b", 1, receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Detail: text, Line: text}})
	l.Launch("c", 1, receipts.End{Outcome: receipts.OK}, resultstest.Speed(speed.Unit, 200, 20), retrieval(false))
	return l
}

func unit(probe, method string, depth int, item string) receipts.Unit {
	return receipts.Unit{Probe: probe, Method: method, Depth: depth, Item: item, Repeat: 1}
}

func TestQualityBuildsCorrectionsAndOutsideBenchmarks(t *testing.T) {
	words, _ := read(t, everything("mine").Results)
	says(t, words["quality"], "kv=q2 retrieval: 0 of 1 facts right", "found share")
	says(t, words["builds"], "mine resolve ok", "build failed 12.0 no compiler logs/build.log")
	says(t, words["engines"], "No score: its build stage failed")
	says(t, words["corrections"], "a game was running")
	says(t, words["outside"], "llama-bench", "tg55 55", "gemm tiled ms 1.50", "gemm mine ms wrong result")
	says(t, words["answer"], "Best for the goal 56.3 s per request mine:") // not the faster case that answers wrongly
	for id, text := range words {
		if strings.Contains(text, "7777") {
			t.Errorf("section %s shows a superseded figure", id)
		}
	}
}

func TestTheGoalsCardStandsOutAndLegendsNameOnlyWhatIsDrawn(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("a", "up", "kv=f16", 512), resultstest.Case("b", "up", "kv=q8_0", 512), resultstest.Case("c", "up", "kv=q2", 512))
	end := receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakVRAMMiB: new(1262.0)}}
	served := l.Launch("a", 1, end, l.Speeds("a", 100, 10)...)
	l.Launch("b", 1, end, l.Speeds("b", 100, 5)...)
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: "bench", Case: "a", Round: 1, Program: []string{"llama-bench"}}})
	dir := l.Write(t)
	writeSamples(t, dir, served, 1262, 5)
	writeSamples(t, dir, "bench", 900, 5)
	r := load(t, dir)
	var page strings.Builder
	must(t, report.HTML(&page, r, r.Cases(), ""))
	says(t, page.String(), "<div class=\"card main\">\n<h4>Best for the goal")
	words, _ := read(t, r)
	says(t, words["memory"], "kv=f16 kv=q8_0 leader")
	server, _, _ := strings.Cut(words["timelines"], "outside benchmark, round 1")
	says(t, server, "round 1, ok, peak VRAM 1262 MiB")
	says(t, words["timelines"], "outside benchmark, round 1")
}

func TestEveryCasesCommandIsFilteredInPublic(t *testing.T) {
	l, slow := resultstest.New(), resultstest.Case("slow", "up", "kv=q8_0", 512)
	slow.Serve, slow.Env = append(slow.Serve, "--slot-save-path", "/srv/private/slots", "-ub", "77"), map[string]string{"MINE": "private"}
	l.Planned(receipts.Plan{Dir: "/srv/private"}, resultstest.Case("fast", "up", "kv=f16", 512), slow)
	l.Measure("fast", 1, 100, 10)
	l.Launch("slow", 1, receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Detail: "a private line"}})
	var own, public strings.Builder
	must(t, report.HTML(&own, l.Results, l.Cases(), ""))
	must(t, report.PublicHTML(&public, l.Results, l.Cases(), ""))
	says(t, own.String(), "/srv/private/slots", "Warning: case slow is crashed: a private line.")
	if says(t, public.String(), "-ub 77", "not known to work"); strings.Contains(public.String(), "private") {
		t.Error("the public page holds private text")
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	l := everything("a|b `c` <i>*d*</i> [e](f) @g #1\n# h")
	var post strings.Builder
	must(t, report.Markdown(&post, l.Results, l.Cases(), ""))
	says(t, post.String(), "### a\\|b \\`c\\` \\<i\\>\\*d\\*\\</i\\> \\[e\\](f) @&#8288;g \\#&#8288;1 \\#&#8288; h\n",
		"| # | case | request s | prefill tokens/s | decode tokens/s | launches | note |", "| 56.3 | 100 | 10.0 | 1 | leader, unconfirmed |")
	says(t, post.String(), "#### Outside benchmarks", "| tg55 | 55 |", "#### Corrections", "| a game was running | 1 |")
	says(t, post.String(), "\n1\\. 2048 / 512 in m.gguf at 9 tokens/s  \n\\===\n\na\\|b \\`c")
	above := 0
	for line := range strings.Lines(post.String()) {
		bars := strings.Count(line, "|") - strings.Count(line, `\|`)
		if above > 0 && line[0] == '|' && bars != above {
			t.Errorf("a row has %d cells, and the one above it %d: %s", bars-1, above-1, line)
		}
		above = bars
	}
}

// processorTime is what this process has used. Unlike the clock, it ignores other work.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkHTML fails if ten times the cases cost much over ten times as much.
func BenchmarkHTML(b *testing.B) {
	var times [2]time.Duration
	dirs := [2]string{night(b, 21, 1), night(b, 210, 1)}
	for b.Loop() {
		for i, dir := range dirs {
			runtime.GC()
			began := processorTime()
			r := load(b, dir)
			must(b, report.HTML(io.Discard, r, r.Cases(), ""))
			times[i] += processorTime() - began
		}
	}
	growth := float64(times[1]) / float64(times[0])
	b.ReportMetric(times[0].Seconds()/float64(b.N), "cpu-s/1008cases")
	if b.ReportMetric(growth, "x/10xcases"); growth > 14 {
		b.Errorf("ten times the cases take %.0f times as long", growth)
	}
}
