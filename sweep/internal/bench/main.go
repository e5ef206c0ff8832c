// Command bench times llamasweep against llama-bench and against a loop of fresh
// prompts, on one engine and model, and checks the ladder's figures against those
// of fresh prompts. docs/method.md says how to read its tables.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/shell"

	"llamasweep/launcher/gguf/synth"
)

// bench is what every contender is given.
type bench struct {
	engine, model, llamasweep, log string
	args                           []string
	context                        int
	depths                         []int
	generate, repeats              int
	trials, pairs                  int
	relaunch                       bool
	dir                            string // for the model, logs and results
}

func main() {
	b := &bench{}
	flag.StringVar(&b.engine, "engine", "llama-server", "the server, with its llama-bench beside it")
	flag.StringVar(&b.model, "model", "", "a GGUF `file` (default: a generated hybrid mixture of experts)")
	flag.StringVar(&b.llamasweep, "llamasweep", "llamasweep", "the `program` to time")
	args := flag.String("args", "-fa on -b 2048 -ub 512", "`flags` for both llama-server and llama-bench")
	flag.IntVar(&b.context, "context", 16384, "the context, in `tokens`")
	depths := flag.String("depths", "", "comma-separated `tokens` (default: five, evenly up to 90% of the context)")
	flag.IntVar(&b.generate, "generate", 32, "`tokens` that each request generates")
	flag.IntVar(&b.repeats, "repeats", 3, "requests at each depth")
	flag.IntVar(&b.trials, "trials", 1, "times to run each race; the median counts")
	flag.IntVar(&b.pairs, "pairs", 4, "pairs of ladder and fresh runs")
	flag.BoolVar(&b.relaunch, "relaunch", false, "start a new server for every run of a pair")
	flag.StringVar(&b.log, "log", "", "a `file` to keep the server's log in")
	only := flag.String("only", "", "run one `part`: race or agreement")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := b.run(ctx, *args, *depths, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, args, depths, only string) (err error) {
	if !slices.Contains([]string{"", "race", "agreement"}, only) || flag.NArg() > 0 || min(b.trials, b.pairs, b.repeats, b.generate-1) < 1 {
		return errors.New("bad usage; see -help")
	}
	if b.args, err = shell.Fields(args, nil); err != nil {
		return fmt.Errorf("-args: %w", err)
	}
	if b.depths, err = parseDepths(depths, b.context); err != nil {
		return fmt.Errorf("-depths: %w", err)
	}
	if b.dir, err = os.MkdirTemp("", "llamasweep-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.log = cmp.Or(b.log, filepath.Join(b.dir, "server.log"))
	if err := b.findFiles(); err != nil {
		return err
	}
	fmt.Printf("%s\n%s, context %d, %s\n", b.engine, filepath.Base(b.model), b.context, args)
	if only != "agreement" {
		if err := b.races(ctx); err != nil {
			return err
		}
	}
	if only != "race" {
		if depths == "" { // depths that end inside a batch are the harder test
			b.depths = evenDepths(b.context, 1)
		}
		return b.agreement(ctx)
	}
	return nil
}

func (b *bench) findFiles() (err error) {
	if b.model == "" {
		if b.model, err = synth.Hybrid().Write(filepath.Join(b.dir, "hybrid-moe.gguf")); err != nil {
			return err
		}
	}
	if b.model, err = filepath.Abs(b.model); err != nil {
		return err
	}
	if b.engine, err = exec.LookPath(b.engine); err != nil {
		return err
	}
	b.engine, err = filepath.Abs(b.engine)
	return err
}

// evenDepths spreads five multiples of grain up to 90% of the context.
func evenDepths(context, grain int) []int {
	depths := make([]int, 5)
	for i := range depths {
		depths[i] = context * 18 * (i + 1) / 100 / grain * grain
	}
	return depths
}

func parseDepths(list string, context int) ([]int, error) {
	if list == "" {
		return evenDepths(context, max(context/16, 1)), nil // rounded as a sweep file's are
	}
	var depths []int
	for word := range strings.SplitSeq(list, ",") {
		depth, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || depth < 1 || depth >= context {
			return nil, fmt.Errorf("%q is not a number of tokens below the context", word)
		}
		depths = append(depths, depth)
	}
	slices.Sort(depths)
	return slices.Compact(depths), nil
}
