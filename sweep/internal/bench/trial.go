package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// point is one case of the matrix. Its JSON is that of a sweep file's include entry.
type point struct {
	CPUMoE int `json:"n_cpu_moe"`
	Ubatch int `json:"ubatch"`
}

func (p point) String() string { return fmt.Sprintf("n_cpu_moe=%d ubatch=%d", p.CPUMoE, p.Ubatch) }

func (b *bench) cases() (all []point) {
	for _, cpuMoE := range b.cpuMoE {
		for _, ubatch := range b.ubatches {
			all = append(all, point{cpuMoE, ubatch})
		}
	}
	return all
}

// spread picks up to n cases that lie evenly along both axes.
func (b *bench) spread(n int) (picked []point) {
	if all := b.cases(); n >= len(all) {
		return all
	}
	for i := range n {
		middle := func(values []int) int { return values[(2*i+1)*len(values)/(2*n)] }
		picked = append(picked, point{middle(b.cpuMoE), middle(b.ubatches)})
	}
	return slices.Compact(picked)
}

// trial is one run of every contender.
type trial struct {
	sweep, fresh *sweepRun
	// peers holds the seconds that each other program took for each of its cases.
	peers map[string]map[point]float64
}

// sweepRun is what one `llamasweep run` took and found.
type sweepRun struct {
	seconds, engineSeconds float64
	caseSeconds            map[point]float64 // over all of a case's launches
	laterSeconds           []float64         // of each launch but the first and those that prove the leader
	rows                   []exportRow
}

// exportRow is the part of `export --format jsonl` that the tables need.
type exportRow struct {
	Axes       point   `json:"axes"`
	Depth      int     `json:"depth"`
	Repeat     int     `json:"repeat"`
	PrefillTPS float64 `json:"prefill_tps"`
	DecodeTPS  float64 `json:"decode_tps"`
	Method     string  `json:"prefill_method"`
	Output     string  `json:"output_sha256"`
}

func (b *bench) runTrial(ctx context.Context, number int) (t *trial, err error) {
	t = &trial{peers: map[string]map[point]float64{}}
	matrix := fmt.Sprintf("matrix: {n_cpu_moe: [%s], ubatch: [%s]}", commas(b.cpuMoE), commas(b.ubatches))
	if t.sweep, err = b.runSweep(ctx, fmt.Sprint("sweep-", number), matrix, ""); err != nil {
		return nil, err
	}
	if b.freshCases > 0 {
		include, _ := json.Marshal(b.spread(b.freshCases)) // numbers always encode
		if t.fresh, err = b.runSweep(ctx, fmt.Sprint("fresh-", number), "include: "+string(include), ", prefill: fresh, repeats: 1"); err != nil {
			return nil, err
		}
	}
	for _, peer := range b.peers() {
		t.peers[peer.name] = map[point]float64{}
		for _, p := range b.spread(b.peerCases) {
			start := time.Now()
			if err := peer.run(ctx, p); err != nil {
				return nil, fmt.Errorf("%s, %s: %w", peer.name, p, err)
			}
			t.peers[peer.name][p] = time.Since(start).Seconds()
			fmt.Fprintf(os.Stderr, "%s, %s: %.1f s\n", peer.name, p, t.peers[peer.name][p])
		}
	}
	return t, nil
}

// runSweep times the real program from its start to its exit: planning, guards, the ledger
// and the report included. cases and speedKeys are text for the sweep file.
func (b *bench) runSweep(ctx context.Context, name, cases, speedKeys string) (*sweepRun, error) {
	args, _ := json.Marshal(slices.Concat(b.args, []string{"-fa", "on", "-c", fmt.Sprint(b.context)})) // strings always encode
	file, out := filepath.Join(b.dir, name+".yaml"), filepath.Join(b.dir, name+".results")
	text := fmt.Sprintf("model: %q\nengines: {engine: [%q]}\nargs: %s\n%s\nprobes: {speed: {depths: [%s], generate: %d%s}}\n",
		b.model, b.engine, args, cases, commas(b.depths), b.generate, speedKeys)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return nil, err
	}
	start := time.Now()
	if _, err := process.Run(ctx, process.Job{Argv: []string{b.llamasweep, "run", file}}); err != nil {
		return nil, err
	}
	run := &sweepRun{seconds: time.Since(start).Seconds(), caseSeconds: map[point]float64{}}
	fmt.Fprintf(os.Stderr, "llamasweep, %s: %.1f s\n", name, run.seconds)
	if err := run.readLaunches(out); err != nil {
		return nil, err
	}
	var exported bytes.Buffer
	if _, err := process.Run(ctx, process.Job{Argv: []string{b.llamasweep, "export", out, "--format", "jsonl"}, Stdout: &exported}); err != nil {
		return nil, err
	}
	for line := range bytes.Lines(exported.Bytes()) {
		var row exportRow
		if err := json.Unmarshal(line, &row); err != nil {
			return nil, err
		}
		run.rows = append(run.rows, row)
	}
	return run, nil
}

// readLaunches adds up the launches' times, and fails unless every case did all its work.
func (r *sweepRun) readLaunches(folder string) error {
	view, err := results.Load(folder)
	if err != nil {
		return err
	}
	for _, c := range view.Cases() {
		if outcome, detail := c.Status(); outcome != receipts.OK {
			return fmt.Errorf("%s ended %s: %s", c.Axes, outcome, detail)
		}
		var p point
		axes, _ := json.Marshal(c.Axes) // axes always encode
		if err := json.Unmarshal(axes, &p); err != nil {
			return err
		}
		for _, launch := range c.Launches {
			r.caseSeconds[p] += launch.End.WallSeconds
			if launch != view.Launches[0] && !launch.InFull {
				r.laterSeconds = append(r.laterSeconds, launch.End.WallSeconds)
			}
			r.engineSeconds += launch.End.EngineSeconds
		}
	}
	return nil
}

func commas(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}
