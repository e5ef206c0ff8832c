package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"scripted-server": scripted.Main, "llamasweep": main})
}

func TestScripts(t *testing.T) {
	testdata, _ := filepath.Abs("../../testdata")
	paths := map[string]string{"OLLAMA": enginetest.Ollama(t)}
	for _, build := range enginetest.Builds {
		paths["B"+strconv.Itoa(build)] = enginetest.Server(t, build)
	}
	for _, quantization := range []string{"F16", "Q8_0", "Q4_0"} {
		paths["TRAINED_"+quantization] = enginetest.Trained(t, quantization)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "../../testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("TESTDATA", testdata)
			for name, path := range paths {
				env.Setenv(name, path)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "model": model},
	})
}

// exits is the script command "exits STATUS PROGRAM ARG...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// model is the script command "model KIND FILE".
func model(ts *testscript.TestScript, _ bool, args []string) {
	attentive := synth.Plain() // its output depends on its KV cache
	attentive.Mix, attentive.Sharpness = 1, 4
	kinds := map[string]synth.Spec{
		"plain": synth.Plain(), "draft": synth.Draft(), "eos": synth.EagerEOS(), "hybrid": synth.Hybrid(),
		"mtp": synth.MTP(), "granite": synth.Granite(), "sliding": synth.Sliding(), "attentive": attentive,
	}
	_, err := kinds[args[0]].Write(ts.MkAbs(args[1]))
	ts.Check(err)
}
