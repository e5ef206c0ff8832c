package slurm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"llamasweep/launcher/process"
)

const (
	// scriptFile is the copy of the last submitted script, in the results folder.
	scriptFile = "slurm.sh"
	// answerTimeout bounds the wait for a controller that does not answer.
	answerTimeout = 30 * time.Second
)

// Job is one worker as Slurm sees it.
type Job struct {
	ID    string // ARRAY_TASK
	State string // such as PENDING or COMPLETED
	// Place is the job's node, or why it has none.
	Place string
}

// Submit queues the array and returns its id. It starts only when the folder's
// earlier jobs have ended, since shares of different sizes would overlap.
func (a Array) Submit(ctx context.Context) (string, error) {
	script, err := a.Script()
	if err != nil {
		return "", err
	}
	// Without --states, squeue lists the jobs that have not ended.
	active, err := ask(ctx, "squeue", "--noheader", "--me", "--name="+jobName(a.Dir), "--format=%F")
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(a.Dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(a.Dir, scriptFile)
	if err := os.WriteFile(path, []byte(script), 0o644); err != nil {
		return "", err
	}
	argv := []string{"sbatch", "--parsable"}
	if earlier := slices.Compact(slices.Sorted(strings.FieldsSeq(active))); len(earlier) > 0 {
		argv = append(argv, "--dependency=afterany:"+strings.Join(earlier, ":"))
	}
	answer, err := ask(ctx, append(argv, path)...)
	id, _, _ := strings.Cut(answer, ";") // a cluster's name may follow
	return id, err
}

// Jobs lists the workers submitted for a results folder that Slurm still
// remembers. Slurm is not asked about a folder that was never submitted.
func Jobs(ctx context.Context, dir string) ([]Job, error) {
	dir, err := filepath.Abs(dir)
	if err != nil || !submitted(dir) {
		return nil, err
	}
	answer, err := ask(ctx, "squeue", "--noheader", "--array", "--states=all", "--sort=i", "--name="+jobName(dir), "--format=%i|%T|%R")
	var jobs []Job
	for line := range strings.Lines(answer) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 3); len(fields) == 3 {
			jobs = append(jobs, Job{fields[0], fields[1], fields[2]})
		}
	}
	return jobs, err
}

func submitted(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, scriptFile))
	return err == nil
}

// OwnJob is the id of the job that this process runs in, or "".
func OwnJob() string {
	if array := os.Getenv("SLURM_ARRAY_JOB_ID"); array != "" {
		return array + "_" + os.Getenv("SLURM_ARRAY_TASK_ID")
	}
	return os.Getenv("SLURM_JOB_ID")
}

// EndTime is when a running job reaches its time limit; zero if it has none.
func EndTime(ctx context.Context, job string) (time.Time, error) {
	answer, err := ask(ctx, "squeue", "--noheader", "--jobs="+job, "--format=%e %l")
	end, limit, _ := strings.Cut(answer, " ")
	if err != nil || limit == "UNLIMITED" {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseInt(end, 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("squeue gave %q for the end of job %s", end, job)
	}
	return time.Unix(seconds, 0), nil
}

// ask runs one of Slurm's commands and returns what it printed.
func ask(ctx context.Context, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var out strings.Builder
	if _, err := process.Run(ctx, process.Job{Argv: argv, Env: []string{"SLURM_TIME_FORMAT=%s"}, Stdout: &out}); err != nil {
		return "", fmt.Errorf("asking Slurm with %s: %w", argv[0], err)
	}
	return strings.TrimSpace(out.String()), nil
}
