package launcher

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/internal/fixture"
	"llamasweep/receipts"
)

func onEveryBuild(t *testing.T, test func(t *testing.T, number int)) {
	for _, number := range enginetest.Builds {
		t.Run(fmt.Sprint(number), func(t *testing.T) { test(t, number) })
	}
}

func TestEffectiveSettings(t *testing.T) {
	model, draft := enginetest.Model(t, synth.Plain()), enginetest.Model(t, synth.Draft())
	onEveryBuild(t, func(t *testing.T, number int) {
		r := recipe(model, "-t 1 -ngl 0 -b 256 --host 0.0.0.0 --port 1", "context=1024 ubatch=128 kv=q8_0/f16 flash_attn=on parallel=2 draft=3 load_mode=none")
		r.DraftModel = draft
		s := start(t, build(t, number), r)
		if answer := s.complete(t); !strings.Contains(answer, `"draft_n"`) || !strings.Contains(answer, s.Alias) {
			t.Errorf("the answer lacks drafts or the alias %s: %s", s.Alias, answer)
		}
		g := s.CheckSettings(t.Context(), Reported{})
		const want = `{"context":1024,"slot_context":512,"slots":2,"batch":256,"ubatch":128,"k_type":"q8_0","v_type":"f16",` +
			`"flash_attn":"on","gpu_layers":0,"threads":1,"drafter":"model"}`
		if got := string(fixture.Must(json.Marshal(g.Effective))(t)); got != want || g.Failure != nil || g.Notes != nil {
			t.Errorf("got %s\nwant %s\nfailure %v, notes %q", got, want, g.Failure, g.Notes)
		}
		log := fixture.ReadFile(s.logPath)
		if !strings.Contains(log, "mmap = false") || strings.Contains(log, "direct_io = true") || !strings.Contains(log, s.URL) || len(log) > 100<<10 {
			t.Errorf("the log of %d bytes shows a flood, another load mode or another address", len(log))
		}
		exit := fixture.Must(s.Stop())(t)
		if outcome, failure := s.Diagnose(); !exit.Stopped || outcome != "" || s.Progress() == 0 {
			t.Errorf("exit %+v, outcome %q, failure %v, progress %d", exit, outcome, failure, s.Progress())
		}
	})
}

func TestTrialRunsOfFittingAreNotTheSettings(t *testing.T) {
	s := start(t, build(t, enginetest.Newest), recipe(enginetest.Model(t, synth.MTP()), "-t 1 --fit on", "context=512 kv=q8_0 mtp=2"))
	if answer := s.complete(t); !strings.Contains(answer, `"draft_n"`) {
		t.Errorf("no drafts: %s", answer)
	}
	g := s.CheckSettings(t.Context(), Reported{})
	if got := g.Effective; g.Failure != nil || *got.Context != 512 || got.KType != "q8_0" || got.Drafter != "mtp" || got.FlashAttn != "on" {
		t.Errorf("%+v, %v", got, g.Failure)
	}
}

func TestSilentChanges(t *testing.T) {
	short := synth.Plain()
	short.Context = 512
	plain, hybrid, draft := enginetest.Model(t, short), enginetest.Model(t, synth.Hybrid()), enginetest.Model(t, synth.Draft())
	for _, test := range []struct {
		build                        int
		model, axes, invalid, inNote string
		gpu                          identity.GPUSupport
	}{
		{build: 7700, model: plain, axes: "context=1024", invalid: "context per slot is 512, not 1024"},
		{build: 6441, model: plain, axes: "context=512 batch=16", invalid: "batch is 64, not 16"},
		{build: 9222, model: plain, axes: "context=256 ubatch=512", invalid: "ubatch is 256, not 512"},
		{build: 9222, model: plain, axes: "context=256 batch=512", inNote: "cut from 512"},
		{build: 9222, model: plain, axes: "context=256 -lv=1", inNote: "are unproved"},
		{build: 8646, model: hybrid, axes: "context=256 draft=2", invalid: "switched drafting off"},
		{build: 6441, model: plain, axes: "context=256 gpu_layers=99", inNote: "runs on the CPU"},
		{build: 6441, model: plain, axes: "context=256 gpu_layers=99", gpu: identity.GPUBuild, invalid: "fell back to the CPU"},
	} {
		t.Run(test.invalid+test.inNote, func(t *testing.T) {
			e := inspect(t, Spec{Command: []string{enginetest.Server(t, test.build)}})
			e.identity.GPU = test.gpu
			r := recipe(test.model, "-t 1", test.axes)
			r.DraftModel = draft
			s := start(t, e, r)
			s.complete(t)
			g := s.CheckSettings(t.Context(), Reported{})
			if (g.Failure != nil) != (test.invalid != "") || g.Failure != nil && !strings.Contains(g.Failure.Detail, test.invalid) ||
				!strings.Contains(strings.Join(g.Notes, ""), test.inNote) {
				t.Errorf("failure %+v, notes %q", g.Failure, g.Notes)
			}
		})
	}
}

// The wrapper passes the log on only after the first answer, as a slow relay would.
func TestALogThatComesLateIsStillChecked(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	onEveryBuild(t, func(t *testing.T, number int) {
		dir, server := t.TempDir(), enginetest.Server(t, number)
		wrapper := fixture.WriteScript(t, `case $1 in --help|--version) exec `+server+` "$1";; esac; `+
			server+` "$@" >held 2>&1 & until [ -e answered ]; do sleep 0.02; done; sleep 0.1; tail -n +1 -f held`)
		e := inspect(t, Spec{Command: []string{wrapper}, Dir: dir})
		e.identity.GPU = identity.GPUBuild
		s := start(t, e, recipe(model, "-t 1", "context=256 gpu_layers=99"))
		s.complete(t)
		fixture.WriteFile(t, filepath.Join(dir, "answered"), "")
		g := s.CheckSettings(t.Context(), Reported{})
		if g.Failure == nil || !strings.Contains(g.Failure.Detail, "fell back to the CPU") || !s.logged().Complete {
			t.Errorf("failure %+v, notes %q, from the log %+v", g.Failure, g.Notes, s.logged())
		}
	})
}

// The engine has no GPU here, so a wrapper says what a CUDA build does of a card that is nearly full.
func TestAServerThatIsToldToChooseMayPutNoLayerOnTheGPU(t *testing.T) {
	const device = "llama_model_load_from_file_impl: using device CUDA0 (Some Card) - 970 MiB free"
	model := enginetest.Model(t, synth.Plain())
	for _, test := range []struct {
		says, axes string
		valid      bool
	}{{device, "gpu_layers=auto", true}, {device, "", false}, {"no device", "gpu_layers=auto", false}} {
		e := inspect(t, Spec{Command: []string{fixture.WriteScript(t, `echo '`+test.says+`' >&2; exec `+enginetest.Server(t, 7700)+` "$@"`)}})
		e.identity.GPU = identity.GPUBuild
		s := start(t, e, recipe(model, "-t 1 -c 256", test.axes))
		s.complete(t)
		g := s.CheckSettings(t.Context(), Reported{})
		if (g.Failure == nil) != test.valid || strings.Contains(strings.Join(g.Notes, ""), "no layer on the GPU") != test.valid {
			t.Errorf("%+v: failure %+v, notes %q", test, g.Failure, g.Notes)
		}
	}
}

func TestRealFailures(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	cutOff := enginetest.Model(t, synth.Plain())
	if err := os.Truncate(cutOff, fixture.Must(os.Stat(cutOff))(t).Size()-64); err != nil {
		t.Fatal(err)
	}
	onEveryBuild(t, func(t *testing.T, number int) {
		e := inspect(t, Spec{Command: []string{fixture.WriteScript(t, `ulimit -c 0; ulimit -v 4000000; exec `+enginetest.Server(t, number)+` "$@"`)}})
		for _, test := range []struct {
			model, axes, line string
			outcome           receipts.Outcome
			cause             receipts.Cause
			device            string
		}{
			{model, "context=16777216", "allocate", receipts.OutOfMemory, "", "host"},
			{model, "context=256 -ot=a=NOWHERE", "-ot", receipts.Crashed, receipts.BadArgument, ""},
			{cutOff, "context=256", "file bounds", receipts.Crashed, receipts.UnreadableModel, ""},
		} {
			var outcome receipts.Outcome
			var f receipts.Failure
			fixture.Eventually(t, "a log gives the cause", func() bool {
				outcome, f = start(t, e, recipe(test.model, "-t 1", test.axes)).failure(t)
				return f.Cause != receipts.Unexplained
			})
			if outcome != test.outcome || f.Cause != test.cause || f.Device != test.device || !strings.Contains(f.Line, test.line) {
				t.Errorf("%s: %s, %+v", test.axes, outcome, f)
			}
		}

		// This one ends like a failed allocation, and mostly before its cause is written.
		s := start(t, e, recipe(model, "-t 1", "context=256 kv=q8_0 flash_attn=off"))
		outcome, f := s.failure(t)
		want := receipts.Unexplained
		if strings.Contains(fixture.ReadFile(s.logPath), "requires flash_attn") {
			want = receipts.BadArgument
		}
		if outcome != receipts.Crashed || f.Cause != want {
			t.Errorf("a quantized V cache without flash attention: %s, %+v", outcome, f)
		}
	})
}

func TestKilledFromOutside(t *testing.T) {
	model, server := enginetest.Model(t, synth.Plain()), enginetest.Server(t, enginetest.Newest)
	pidFile := filepath.Join(t.TempDir(), "pid")
	for name, ending := range map[string]string{"waiting wrapper": "wait $!", "forking wrapper": "exit"} {
		e := inspect(t, Spec{Command: []string{fixture.WriteScript(t, server+` "$@" & echo $! >`+pidFile+"; "+ending)}})
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			s := start(t, e, recipe(model, "-t 1 -c 256", ""))
			s.complete(t)
			if err := syscall.Kill(fixture.PidIn(t, pidFile), signal); err != nil {
				t.Fatal(err)
			}
			if outcome, f := s.failure(t); outcome != receipts.Crashed || f.Cause != receipts.Killed {
				t.Errorf("%s, %v: %s, %+v", name, signal, outcome, f)
			}
		}
	}
}

func TestSecretsWorkAndStayHidden(t *testing.T) {
	const key, token, inherited = "first-s3cret", "hf_t0kenvalue", "inherited-passw0rd"
	t.Setenv("REGISTRY_PASSWORD", inherited)
	t.Setenv("LLAMA_ARG_DRAFT_MAX", "4") // it would make the server exit
	model := enginetest.Model(t, synth.Plain())
	keyFile := fixture.WriteFile(t, filepath.Join(t.TempDir(), "keys"), key+"\nanother-key\n")
	e := inspect(t, Spec{Command: []string{fixture.WriteScript(t, `echo "$@" >&2; env >&2; exec `+enginetest.Server(t, enginetest.Newest)+` "$@"`)}})
	for _, test := range []struct{ args, axes, variable string }{
		{args: "--api-key " + key + ",second-key"},
		{args: "--api_key=" + key},
		{axes: "--api-key=" + key},
		{variable: "LLAMA_API_KEY"},
		{args: "--api-key-file " + keyFile},
	} {
		r := recipe(model, "-t 1 -c 256 --tags x"+inherited+" "+test.args, test.axes)
		if r.Env = map[string]string{"HF_TOKEN": token}; test.variable != "" {
			r.Env[test.variable] = key
		}
		s := start(t, e, r)
		s.complete(t)
		fixture.Must(s.Stop())(t)
		written := fixture.ReadFile(s.logPath) + string(fixture.Must(json.Marshal(s.command.Case))(t))
		for _, secret := range []string{key, "second-key", token, inherited} {
			if strings.Contains(written, secret) {
				t.Errorf("%+v: %s was written", test, secret)
			}
		}
		if s.APIKey != key || !strings.Contains(written, "HF_TOKEN="+receipts.Redacted) {
			t.Errorf("%+v: the key is %q, or the token did not reach the server", test, s.APIKey)
		}
	}
}
