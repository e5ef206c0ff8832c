package scripted

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// engineFlags are the llama-server flags that the command accepts. Each is its
// spellings, then a placeholder if it takes a value.
var engineFlags = []string{
	"-m, --model FNAME", "-a, --alias STRING", "--host HOST", "--port PORT", "--api-key KEY",
	"-c, --ctx-size N", "-b, --batch-size N", "-ub, --ubatch-size N", "-np, --parallel N", "-t, --threads N",
	"-ctk, --cache-type-k TYPE", "-ctv, --cache-type-v TYPE", "-fa, --flash-attn [on|off|auto]",
	"-ngl, --gpu-layers, --n-gpu-layers N", "-ncmoe, --n-cpu-moe N", "--fit [on|off]", "-cram, --cache-ram N",
	"-md, --model-draft FNAME", "--spec-type none,draft-simple,draft-mtp,ngram-mod", "--spec-draft-n-max N",
	"--slot-save-path PATH", "-lv, --verbosity N", "--no-context-shift", "--no-mmap", "--mlock", "--jinja", "--metrics", "--no-webui",
}

// command is a parsed command line.
type command struct {
	Script
	flags *flag.FlagSet

	loadTime            time.Duration
	quietLoad, failLoad bool
	ignoreTerm          bool
	logLine, once       string
	floodMiB            int
}

// Main runs the server as a program that passes for llama-server. Its --help
// lists the switches that script it.
func Main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	c := newCommand()
	version := c.flags.Bool("version", false, "show the version")
	switch err := c.flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		c.help()
		return nil
	case err != nil:
		return fmt.Errorf("error: invalid argument: %w", err)
	case *version:
		fmt.Fprintln(os.Stderr, "version: 1 (scripted)\nbuilt with Go")
		return nil
	}
	c.applyFlags()
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", c.value("port", "8080")))
	if err != nil {
		return fmt.Errorf("couldn't bind HTTP server socket: %w", err)
	}
	if c.ignoreTerm {
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT)
	}
	server := New(c.Script)
	server.loading.Store(true)
	served := make(chan error)
	go func() { served <- http.Serve(listener, server) }()
	if err := c.load(); err != nil {
		return err
	}
	server.loading.Store(false)
	fmt.Fprintf(os.Stderr, "main: server is listening on http://%s\n", listener.Addr())
	return <-served
}

func newCommand() *command {
	f := flag.NewFlagSet("scripted-server", flag.ContinueOnError)
	f.Usage = func() {}
	c := &command{flags: f}
	for _, line := range engineFlags {
		words := strings.Fields(line)
		value := new(textValue)
		for _, word := range words {
			if name, ok := strings.CutPrefix(word, "-"); ok {
				f.Var(value, strings.Trim(name, "-,"), "")
			}
		}
		value.bare = strings.HasPrefix(words[len(words)-1], "-")
	}
	f.StringVar((*string)(&c.Answers), "answers", "", "right, wrong, forgetful, prose, endless or unclosed")
	f.BoolVar(&c.NoReuse, "no-reuse", false, "process every prompt from its start")
	f.Float64Var(&c.Blur, "blur", 0, "how far to move each log-probability")
	f.DurationVar(&c.TokenTime, "token-time", 0, "time to generate a token")
	f.DurationVar(&c.PrefillTime, "prefill-time", 0, "time to process a prompt token")
	f.StringVar((*string)(&c.Fault), "fault", "", "wedge, error-frame, cut, reset or crash")
	f.StringVar((*string)(&c.States), "states", "", "work, refused, hangs, crashes, flatters, drag or fault")
	f.IntVar(&c.FaultDepth, "fault-depth", 0, "spare prompts shorter than this")
	f.StringVar(&c.FaultPath, "fault-path", "", "spare all other endpoints")
	f.StringVar(&c.FaultLine, "fault-line", "", "log this as the fault comes")
	f.StringVar(&c.once, "fault-once", "", "create this name plus .struck, and have no fault if it was there")
	f.DurationVar(&c.loadTime, "load-time", 0, "time to load, logging progress")
	f.BoolVar(&c.quietLoad, "quiet-load", false, "log no progress while loading")
	f.BoolVar(&c.failLoad, "fail-load", false, "exit 1 at the end of loading")
	f.StringVar(&c.logLine, "log-line", "", "log this while loading")
	f.IntVar(&c.floodMiB, "flood", 0, "log this many MiB while loading")
	f.BoolVar(&c.ignoreTerm, "ignore-term", false, "ignore TERM and INT")
	return c
}

// help prints the flags in upstream's layout.
func (c *command) help() {
	fmt.Print("----- common params -----\n\n")
	for _, line := range engineFlags {
		fmt.Printf("%-38s  as in llama-server\n", line)
	}
	c.flags.VisitAll(func(f *flag.Flag) {
		if placeholder, usage := flag.UnquoteUsage(f); usage != "" {
			fmt.Printf("%-38s  %s\n", "--"+f.Name+" "+strings.ToUpper(placeholder), usage)
		}
	})
}

// applyFlags copies the engine's flags into the script.
func (c *command) applyFlags() {
	c.Alias, c.APIKey, c.Log = c.value("alias", ""), c.value("api-key", os.Getenv("LLAMA_API_KEY")), os.Stderr
	_, _ = fmt.Sscan(c.value("ctx-size", ""), &c.Context)
	_, _ = fmt.Sscan(c.value("parallel", ""), &c.Slots)
	if c.value("spec-type", "none") != "none" {
		_, _ = fmt.Sscan(c.value("spec-draft-n-max", "3"), &c.DraftDepth)
	}
	c.StatesDir = c.value("slot-save-path", "")
	c.Script = c.withDefaults()
	if c.once == "" {
		return
	}
	// Were the name itself to become a file, the case would get another id.
	if marker, err := os.OpenFile(c.once+".struck", os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		marker.Close()
	} else {
		c.Fault, c.failLoad, c.logLine = "", false, ""
	}
}

// load logs what a real server logs as it loads.
func (c *command) load() error {
	if c.logLine != "" {
		fmt.Fprintln(os.Stderr, c.logLine)
	}
	for range c.floodMiB {
		fmt.Fprint(os.Stderr, strings.Repeat(strings.Repeat("x", 127)+"\n", 8192))
	}
	for end := time.Now().Add(c.loadTime); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if !c.quietLoad {
			fmt.Fprint(os.Stderr, ".")
		}
	}
	if c.failLoad {
		return errors.New("\nmain: exiting due to model loading error")
	}
	if c.States != "" {
		defer fmt.Fprintln(os.Stderr, "llama_kv_cache: CPU KV buffer size = 2.00 MiB")
	}
	flashAttn := map[string]string{"on": "enabled", "off": "disabled", "auto": "auto"}[c.value("flash-attn", "on")]
	fmt.Fprintf(os.Stderr, `
llama_context: n_seq_max     = %d
llama_context: n_ctx         = %d
llama_context: n_ctx_seq     = %d
llama_context: n_batch       = %s
llama_context: n_ubatch      = %s
llama_context: flash_attn    = %s
llama_kv_cache: size = 2.00 MiB, K (%s): 1.00 MiB, V (%s): 1.00 MiB
`, c.Slots, c.Context, c.Context/c.Slots, c.value("batch-size", "2048"), c.value("ubatch-size", "512"),
		flashAttn, c.value("cache-type-k", "f16"), c.value("cache-type-v", "f16"))
	return nil
}

func (c *command) value(name, otherwise string) string {
	if text := c.flags.Lookup(name).Value.String(); text != "" {
		return text
	}
	return otherwise
}

// textValue holds an engine flag under all its spellings.
type textValue struct {
	text string
	bare bool
}

func (v *textValue) String() string        { return v.text }
func (v *textValue) Set(text string) error { v.text = text; return nil }
func (v *textValue) IsBoolFlag() bool      { return v.bare }
