// Command bench times a whole sweep against llama-bench and llama-benchy, on one engine
// and model, and checks the sweep's figures against those of fresh prompts.
// docs/performance.md says how to read its tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"llamasweep/launcher/gguf/synth"
)

// bench is the table that every contender fills, and the programs that do it.
type bench struct {
	engine, model, llamasweep, benchy string
	args                              []string // for both llama-server and llama-bench
	context, generate                 int      // tokens
	depths, cpuMoE, ubatches          []int
	// peerCases and freshCases are how many cases the other programs run, and how many
	// are measured again with fresh prompts.
	peerCases, freshCases int
	trials                int
	dir                   string // for the model and the results
}

func main() {
	b := &bench{}
	pflag.StringVar(&b.engine, "engine", "llama-server", "the server, with its llama-bench beside it")
	pflag.StringVar(&b.model, "model", "", "a GGUF `file` (default: a generated hybrid mixture of experts)")
	pflag.StringVar(&b.llamasweep, "llamasweep", "llamasweep", "the `program` to time")
	pflag.StringVar(&b.benchy, "benchy", "", "the llama-benchy `program`, to time it too")
	args := pflag.String("args", "-b 2048", "`flags` for both llama-server and llama-bench")
	pflag.IntVar(&b.context, "context", 32768, "the context, in `tokens`")
	pflag.IntSliceVar(&b.depths, "depths", []int{4096, 8192, 16384, 28672}, "the depths, in `tokens`")
	pflag.IntSliceVar(&b.cpuMoE, "n-cpu-moe", []int{1, 2, 3, 4}, "the `values` of that axis")
	pflag.IntSliceVar(&b.ubatches, "ubatch", []int{256, 512, 1024}, "the `values` of that axis")
	pflag.IntVar(&b.generate, "generate", 128, "`tokens` that each request generates")
	pflag.IntVar(&b.peerCases, "peer-cases", 3, "`cases` that the other programs run; their time is scaled to the whole matrix")
	pflag.IntVar(&b.freshCases, "fresh-cases", 3, "`cases` to measure again with fresh prompts")
	pflag.IntVar(&b.trials, "trials", 1, "`times` to run everything")
	pflag.StringVar(&b.dir, "keep", "", "a new `folder` in which to keep the results")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := b.run(ctx, *args); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, args string) (err error) {
	if pflag.NArg() > 0 || min(b.trials, len(b.depths), len(b.cases())-1) < 1 || min(b.peerCases, b.freshCases) < 0 {
		return errors.New("bad usage; see --help")
	}
	if b.args, err = shell.Fields(args, nil); err != nil {
		return fmt.Errorf("--args: %w", err)
	}
	if b.dir != "" {
		err = os.Mkdir(b.dir, 0o700)
	} else if b.dir, err = os.MkdirTemp("", "llamasweep-bench"); err == nil {
		defer os.RemoveAll(b.dir)
	}
	if err != nil {
		return err
	}
	if err := b.findFiles(); err != nil {
		return err
	}
	fmt.Printf("%s\n%s, context %d, depths %s, %s\n", b.engine, filepath.Base(b.model), b.context, commas(b.depths), args)
	var trials []*trial
	for number := range b.trials {
		t, err := b.runTrial(ctx, number)
		if err != nil {
			return err
		}
		trials = append(trials, t)
	}
	b.writeTimes(trials)
	b.writeAgreement(trials)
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
