package slurm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/matrices"
)

// standIns puts shell scripts on PATH in place of Slurm's commands. The result
// returns the command lines that they were given.
func standIns(t *testing.T, scripts map[string]string) (asked func() string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	log := filepath.Join(dir, "asked")
	for name, script := range scripts {
		text := fmt.Sprintf("#!/bin/sh\necho %s \"$@\" >> '%s'\n%s\n", name, log, script)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return func() string {
		text, _ := os.ReadFile(log) // there is none until something was asked
		return string(text)
	}
}

func TestAWorkerGetsItsWordsUnchangedAndItsOwnShard(t *testing.T) {
	words := []string{`my "sweep".yaml`, "--where=kv == 'f16' && $(echo x)", "two\nlines", "", "*"}
	script, err := Array{Dir: "/r", Workers: 4, Command: append([]string{"printf", "%s|"}, words...)}.Script()
	if err != nil {
		t.Fatal(err)
	}
	worker := exec.Command("sh", "-c", script)
	worker.Env = append(os.Environ(), "SLURM_ARRAY_TASK_ID=3")
	got, err := worker.Output()
	if want := strings.Join(words, "|") + "|--shard|3/4|"; string(got) != want || err != nil {
		t.Errorf("the worker got %q (%v), want %q", got, err, want)
	}
}

func TestOptionsAreQuotedForSbatchAndOursComeLast(t *testing.T) {
	array := Array{Dir: "/r", Workers: 2, Options: matrices.Slurm{
		Gres: "gpu:1", Options: []string{"--comment", `night #2 "a\b"`, "--array=0-9"},
	}}
	script, err := array.Script()
	want := `#SBATCH --gres=gpu:1
#SBATCH --comment "night #2 \"a\\b\""
#SBATCH --array=0-9
#SBATCH --job-name=` + jobName("/r") + `
#SBATCH --array=1-2
exec`
	if err != nil || !strings.Contains(script, want) {
		t.Errorf("got (%v)\n%s\nwant it to hold\n%s", err, script, want)
	}
	array.Options.Partition = "gpu\necho hello"
	if _, err := array.Script(); err == nil || !strings.Contains(err.Error(), "line break") {
		t.Errorf("a line break in an option gave %v", err)
	}
}

func TestASubmissionWaitsForTheFoldersEarlierJobs(t *testing.T) {
	for active, dependency := range map[string]string{"": "", `12\n7\n12\n`: "--dependency=afterany:12:7 "} {
		asked := standIns(t, map[string]string{"squeue": "printf '" + active + "'", "sbatch": "echo '41;cluster'"})
		array := Array{Dir: filepath.Join(t.TempDir(), "s.results"), Workers: 2}
		id, err := array.Submit(t.Context())
		want := "sbatch --parsable " + dependency + filepath.Join(array.Dir, scriptFile) + "\n"
		if id != "41" || err != nil || !strings.HasSuffix(asked(), want) || !strings.Contains(asked(), "--name="+jobName(array.Dir)) {
			t.Errorf("got job %q (%v) after\n%swant 41 after %s", id, err, asked(), want)
		}
	}
}

func TestNothingIsSubmittedWhileEarlierJobsAreUnknown(t *testing.T) {
	asked := standIns(t, map[string]string{"squeue": "echo no controller >&2; exit 1", "sbatch": "echo 41"})
	_, err := Array{Dir: t.TempDir(), Workers: 2}.Submit(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no controller") || strings.Contains(asked(), "sbatch") {
		t.Errorf("got %v after\n%s", err, asked())
	}
}

func TestJobsAreListedOnlyForASubmittedFolder(t *testing.T) {
	asked := standIns(t, map[string]string{"squeue": `printf '41_1|RUNNING|node3\n41_2|PENDING|(a|b is down)\n'`})
	dir := t.TempDir()
	if jobs, err := Jobs(t.Context(), dir); jobs != nil || err != nil || asked() != "" {
		t.Errorf("before any submission: %v (%v) after %q", jobs, err, asked())
	}
	if err := os.WriteFile(filepath.Join(dir, scriptFile), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	jobs, err := Jobs(t.Context(), dir)
	if want := []Job{{"41_1", "RUNNING", "node3"}, {"41_2", "PENDING", "(a|b is down)"}}; !slices.Equal(jobs, want) || err != nil {
		t.Errorf("got %v (%v), want %v", jobs, err, want)
	}
}

func TestEndTime(t *testing.T) {
	for script, want := range map[string]struct {
		end   time.Time
		fails bool
	}{
		`[ "$SLURM_TIME_FORMAT" = %s ] && echo 1800000000 8:00:00`: {end: time.Unix(1800000000, 0)},
		"echo 1831536000 UNLIMITED":                                {},
		"echo N/A 8:00:00":                                         {fails: true},
		"exit 1":                                                   {fails: true},
	} {
		standIns(t, map[string]string{"squeue": script})
		if end, err := EndTime(t.Context(), "41_1"); !end.Equal(want.end) || (err != nil) != want.fails {
			t.Errorf("%s: got %v (%v), want %+v", script, end, err, want)
		}
	}
}

func TestAnArrayTaskIsKnownByItsArrayAndIndex(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "43")
	t.Setenv("SLURM_ARRAY_TASK_ID", "2")
	for array, want := range map[string]string{"": "43", "41": "41_2"} {
		t.Setenv("SLURM_ARRAY_JOB_ID", array)
		if got := OwnJob(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
