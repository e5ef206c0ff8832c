package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"llamasweep/launcher"
	"llamasweep/launcher/process"
	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
	"llamasweep/receipts/views/plaintext"
)

// workload is a table to fill: prefill and decode speed at each depth.
type workload struct {
	name              string
	depths            []int
	generate, repeats int
}

func (b *bench) workloads() []workload {
	deepest := slices.Max(b.depths)
	var doubling, shallow []int
	for i := range 5 {
		doubling = append(doubling, deepest>>(4-i))
		shallow = append(shallow, deepest/4*(i+1)/5)
	}
	return []workload{
		{"even depths", b.depths, b.generate, b.repeats},
		{"doubling depths", doubling, b.generate, b.repeats},
		{"decode-bound", shallow, 8 * b.generate, b.repeats},
		{"single repeat", b.depths, b.generate, 1},
	}
}

// races times each contender from its start to its exit, model loading included.
func (b *bench) races(ctx context.Context) error {
	command, err := b.command(ctx) // this also warms the page cache for whoever is first
	if err != nil {
		return err
	}
	var rows [][]string
	for _, w := range b.workloads() {
		row, err := b.race(ctx, command, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		rows = append(rows, row)
	}
	fmt.Printf("\nSeconds to the same table: median of %d\n", b.trials)
	plaintext.WriteTable(os.Stdout, []string{
		"workload", "depths", ">generate", ">repeats", ">llamasweep", ">llama-bench", ">fresh loop",
		">outside the engine", ">ms a launch", ">of it in requests",
	}, rows)
	return nil
}

func (b *bench) race(ctx context.Context, command launcher.Command, w workload) ([]string, error) {
	var folders []string
	contenders := []func() error{
		func() error {
			folders = append(folders, filepath.Join(b.dir, fmt.Sprint(w.name, len(folders))))
			return b.sweep(ctx, w, folders[len(folders)-1])
		},
		func() error { return b.llamaBench(ctx, w) },
		func() error {
			return b.serve(ctx, command, func(connection *client.Client) error { return freshLoop(ctx, connection, w) })
		},
	}
	seconds := make([][]float64, len(contenders))
	for turn := range b.trials * len(contenders) {
		i := (turn + turn/len(contenders)) % len(contenders) // each trial has another go first
		start := time.Now()
		if err := contenders[i](); err != nil {
			return nil, err
		}
		seconds[i] = append(seconds[i], time.Since(start).Seconds())
	}
	var outside, perLaunch, handling []float64
	for i, folder := range folders {
		end, err := onlyLaunch(folder, w)
		if err != nil {
			return nil, err
		}
		outside = append(outside, 1-end.EngineSeconds/seconds[0][i])
		perLaunch = append(perLaunch, end.WallSeconds-end.EngineSeconds)
		handling = append(handling, end.HandlingSeconds)
	}
	ours := stats.Median(seconds[0])
	peer := func(i int) string {
		return fmt.Sprintf("%.2f (%.2fx)", stats.Median(seconds[i]), stats.Median(seconds[i])/ours)
	}
	return []string{
		w.name, commas(w.depths), strconv.Itoa(w.generate), strconv.Itoa(w.repeats), fmt.Sprintf("%.2f", ours), peer(1), peer(2),
		fmt.Sprintf("%.1f%%", 100*stats.Median(outside)), fmt.Sprintf("%.0f", 1000*stats.Median(perLaunch)),
		fmt.Sprintf("%.0f", 1000*stats.Median(handling)),
	}, nil
}

// sweep runs the real program, ledger, guards and report included.
func (b *bench) sweep(ctx context.Context, w workload, out string) error {
	args, _ := json.Marshal(append([]string{}, b.args...)) // strings always encode
	file := filepath.Join(b.dir, "bench.yaml")
	text := fmt.Sprintf("model: %q\nengines: {engine: [%q]}\nargs: %s\nmatrix: {context: [%d]}\nprobes:\n  speed: {depths: [%s], generate: %d, repeats: %d}\n",
		b.model, b.engine, args, b.context, commas(w.depths), w.generate, w.repeats)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	_, err := process.Run(ctx, process.Job{Argv: []string{b.llamasweep, "run", file, "--out", out}})
	return err
}

// onlyLaunch returns the end of a sweep's launch, having checked that it did all the work.
func onlyLaunch(folder string, w workload) (*receipts.End, error) {
	view, err := results.Load(folder)
	if err != nil {
		return nil, err
	}
	c := view.Cases()[0]
	if outcome, detail := c.Status(); outcome != receipts.OK || len(c.Launches) != 1 || len(c.Measurements()) != len(w.depths)*w.repeats {
		return nil, fmt.Errorf("llamasweep took %d measurements in %d launches, and ended %s %s", len(c.Measurements()), len(c.Launches), outcome, detail)
	}
	return c.Launches[0].End, nil
}

// llamaBench uses -d as people do: it times 512 more tokens of prompt at each
// depth, which is far quicker than timing the whole prompt with -p.
func (b *bench) llamaBench(ctx context.Context, w workload) error {
	argv := append([]string{
		filepath.Join(filepath.Dir(b.engine), "llama-bench"), "-m", b.model, "-o", "jsonl",
		"-d", commas(w.depths), "-p", "512", "-n", strconv.Itoa(w.generate), "-r", strconv.Itoa(w.repeats),
	}, b.args...)
	for i, word := range argv[:len(argv)-1] {
		if digit, ok := map[string]string{"on": "1", "off": "0"}[argv[i+1]]; ok && (word == "-fa" || word == "--flash-attn") {
			argv[i+1] = digit
		}
	}
	var table bytes.Buffer
	if _, err := process.Run(ctx, process.Job{Argv: argv, Stdout: &table}); err != nil {
		return err
	}
	if rows := strings.Count(table.String(), `"avg_ts"`); rows != 2*len(w.depths) {
		return fmt.Errorf("llama-bench printed %d rows, not %d", rows, 2*len(w.depths))
	}
	return nil
}

// freshLoop prefills every request in full. It is spared the costs of a real
// script: it has no warm-up, and draws its tokens at random.
func freshLoop(ctx context.Context, connection *client.Client, w workload) error {
	random := rand.New(rand.NewPCG(1, 1))
	for _, depth := range w.depths {
		for range w.repeats {
			prompt := make([]int, depth)
			for i := range prompt {
				prompt[i] = 300 + random.IntN(200) // ordinary tokens in any vocabulary
			}
			reply, err := connection.Complete(ctx, client.Completion{Prompt: prompt, Fresh: true, Options: client.Options{Generate: w.generate, Exact: true}})
			if client.Garbled(err) {
				continue
			}
			if err != nil {
				return err
			}
			if len(reply.Problems) > 0 {
				return fmt.Errorf("fresh loop: %s", strings.Join(reply.Problems, "; "))
			}
		}
	}
	return nil
}

func commas(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}
