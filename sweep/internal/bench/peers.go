package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"llamasweep/launcher"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/probes/client"
)

// The other programs take three repeats, the most that a sweep takes by default. At each
// depth they time 512 more tokens of prompt, which is far quicker than a whole prompt.
const (
	peerRepeats = "3"
	peerPrompt  = 512
)

// A peer is another program that measures one case, loading the model included.
type peer struct {
	name string
	run  func(context.Context, point) error
}

func (b *bench) peers() []peer {
	peers := []peer{{"llama-bench", b.llamaBench}}
	if b.benchy != "" {
		peers = append(peers, peer{"llama-benchy", b.llamaBenchy})
	}
	return peers
}

// flags returns a case's flags, as llama-server and llama-bench both spell them.
func (b *bench) flags(p point) []string {
	return slices.Concat(b.args, []string{"-ncmoe", strconv.Itoa(p.CPUMoE), "-ub", strconv.Itoa(p.Ubatch)})
}

func (b *bench) llamaBench(ctx context.Context, p point) error {
	argv := append([]string{
		filepath.Join(filepath.Dir(b.engine), "llama-bench"), "-m", b.model, "-o", "jsonl", "-fa", "1",
		"-d", commas(b.depths), "-p", strconv.Itoa(peerPrompt), "-n", strconv.Itoa(b.generate), "-r", peerRepeats,
	}, b.flags(p)...)
	return b.runForRows(ctx, process.Job{Argv: argv}, `"avg_ts"`)
}

// runForRows fails unless a program prints a row for prefill and one for decode at each
// depth. Each row holds the marker once.
func (b *bench) runForRows(ctx context.Context, job process.Job, marker string) error {
	var table bytes.Buffer
	job.Stdout = &table
	if _, err := process.Run(ctx, job); err != nil {
		return err
	}
	if rows := strings.Count(table.String(), marker); rows != 2*len(b.depths) {
		return fmt.Errorf("it printed %d rows, not %d:\n%s", rows, 2*len(b.depths), &table)
	}
	return nil
}

// llamaBenchy starts the case's server and runs llama-benchy against it. Its text is
// single letters, each one token in any vocabulary, so that it needs no download and its
// depths are the server's.
func (b *bench) llamaBenchy(ctx context.Context, p point) error {
	tokenizer := filepath.Join(b.dir, "tokenizer.json")
	if err := os.WriteFile(tokenizer, letterTokenizer(), 0o600); err != nil {
		return err
	}
	book := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		random := rand.New(rand.NewPCG(1, 1))
		for range 4 * b.context {
			fmt.Fprintf(w, "%c ", 'a'+random.IntN(26))
		}
	}))
	defer book.Close()
	return b.serve(ctx, p, func(url string) error {
		argv := []string{
			b.benchy, "--base-url", url + "/v1", "--model", "served", "--tokenizer", tokenizer, "--book-url", book.URL,
			"--pp", strconv.Itoa(peerPrompt), "--tg", strconv.Itoa(b.generate), "--exact-tg", "--runs", peerRepeats,
			"--skip-coherence", "--exit-on-first-fail", "--depth",
		}
		for _, depth := range b.depths {
			argv = append(argv, strconv.Itoa(depth-peerPrompt))
		}
		return b.runForRows(ctx, process.Job{Argv: argv, Env: []string{"HOME=" + b.dir}}, "| served ")
	})
}

// letterTokenizer is a Hugging Face tokenizer whose words are the letters a to z.
func letterTokenizer() []byte {
	ids := map[string]int{"?": 26}
	for i := range 26 {
		ids[string(rune('a'+i))] = i
	}
	vocabulary, _ := json.Marshal(ids) // strings and numbers always encode
	return fmt.Appendf(nil, `{"pre_tokenizer": {"type": "Whitespace"}, "model": {"type": "WordLevel", "unk_token": "?", "vocab": %s}}`, vocabulary)
}

// serve starts a case's server, and calls use once it answers.
func (b *bench) serve(ctx context.Context, p point, use func(url string) error) error {
	engine, err := launcher.Inspect(ctx, launcher.Spec{Name: "engine", Command: []string{b.engine}, Dir: b.dir}, identity.NewHasher(ctx, nil))
	if err != nil {
		return err
	}
	command, err := engine.Command(launcher.Recipe{Model: b.model, Args: [][]string{b.flags(p), {"-fa", "on", "-c", strconv.Itoa(b.context)}}})
	if err != nil {
		return err
	}
	server, err := launcher.Start(command, filepath.Join(b.dir, "server.log"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		<-server.Exited()
		cancel(errors.New("the server exited"))
	}()
	if _, err = client.Connect(ctx, client.Target{URL: server.URL, Alias: server.Alias}); err == nil {
		err = use(server.URL)
	}
	_, stopErr := server.Stop()
	return errors.Join(err, stopErr)
}
