package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	kills = flag.Int("kills", 12, "how many times TestChaos kills llamasweep or its server")
	seed  = flag.Uint64("seed", 1, "the seed of TestChaos")
)

// One case cannot allocate its 4 GiB KV cache, and one cannot be run as asked.
const chaosSweep = `matrix: {context: 2k, kv: [f16, q8_0], ubatch: [128, 256]}
include:
  - {name: too-big, context: 2048k, --override-kv: qwen3moe.context_length=int:2097152}
  - {name: skipped, context: 2k, kv: q8_0, flash_attn: off}
rounds: 2
probes: {speed: {depths: [256, 1k], generate: 16, repeats: 2}}
`

// TestChaos kills llamasweep or its server at random moments of real sweeps, and
// resumes each sweep until it is done.
func TestChaos(t *testing.T) {
	w := newWorkspace(t, chaosSweep)
	w.write("cramped", `ulimit -v 4000000; exec "$@"`)
	w.write("s.yaml", strings.Replace(w.read("s.yaml"), `real: "`, `real: "sh cramped `, 1))
	start := time.Now()
	if out := w.run("run", "s.yaml", "--out", "undisturbed"); !strings.Contains(out, "4 ok, 1 out_of_memory, 1 unsupported") {
		t.Fatal(out)
	}
	c := chaos{workspace: w, random: rand.New(rand.NewPCG(*seed, 0)), span: time.Since(start) / 3}
	sweeps := 0
	for ; c.ours+c.servers < *kills; sweeps++ {
		folder := fmt.Sprint("sweep", sweeps)
		for finished := map[string]int{}; ; {
			done := c.disturb(w.start("run", "s.yaml", "--out", folder))
			w.awaitNoProcess()
			now := w.measured(folder)
			for key := range finished {
				if now[key] != 1 {
					t.Fatalf("%s: %s was finished, and now stands %d times", folder, key, now[key])
				}
			}
			if finished = now; done {
				break
			}
		}
		w.checkSame(folder, "undisturbed")
	}
	t.Logf("llamasweep was killed %d times and its server %d times, over %d sweeps", c.ours, c.servers, sweeps)
}

type chaos struct {
	workspace
	random        *rand.Rand
	span          time.Duration // the longest wait for a kill
	ours, servers int           // kills so far
}

// disturb may kill a run's server, and then kills the run, unless that ends first.
func (c *chaos) disturb(run *exec.Cmd) (done bool) {
	ended := make(chan error, 1)
	go func() { ended <- run.Wait() }()
	for server := c.random.IntN(3) > 0; ; server = false {
		select {
		case err := <-ended:
			if err != nil {
				c.Fatalf("%v\n%s", err, run.Stderr)
			}
			return true
		case <-time.After(time.Duration(c.random.Int64N(int64(c.span)))):
		}
		if server {
			c.servers += c.signalServers([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[c.random.IntN(2)])
			continue
		}
		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT}[c.random.IntN(3)]
		_ = run.Process.Signal(signal) // it may have just ended
		if <-ended == nil {
			return true
		}
		c.ours++
		return false
	}
}
