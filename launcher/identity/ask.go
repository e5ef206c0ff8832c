package identity

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"llamasweep/launcher/address"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/process"
	"llamasweep/receipts/settings"
)

const (
	// askLimit allows for a container image that has to be pulled first.
	askLimit = 10 * time.Minute
	// askQuiet is how long a wrapper may linger after its answer.
	askQuiet       = 2 * time.Second
	maxAnswerBytes = 1 << 20
)

var (
	versionLine    = regexp.MustCompile(`(?m)^version: *(.+)$`)
	anyPlaceholder = regexp.MustCompile(`\{[\w.-]+\}`)
)

func (e *Engine) askHelp(ctx context.Context, command, env []string) (string, error) {
	help, err := e.askServer(ctx, command, "--help", env, "--model")
	switch {
	case dialect.Parse(help) != nil: // ik exits with status 1
		return help, nil
	case errors.Is(err, errIgnoresArguments):
		return "", fmt.Errorf("%s started a server when it was asked for its help, so it %w", command[0], err)
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fmt.Errorf("%s --help failed: %w", command[0], err)
	}
	return "", fmt.Errorf("%s --help does not list llama-server's flags: a wrapper must pass its arguments on, "+
		"and another kind of server needs api: openai", command[0])
}

// askVersion returns "" if the engine does not say.
func (e *Engine) askVersion(ctx context.Context, command []string) (string, error) {
	answer, _ := e.askServer(ctx, command, "--version", nil, "version")
	if match := versionLine.FindStringSubmatch(answer); match != nil {
		return strings.TrimSpace(match[1]), nil
	}
	return "", context.Cause(ctx)
}

// askServer runs the engine's command with one flag, and harmless placeholders.
func (e *Engine) askServer(ctx context.Context, command []string, flag string, env []string, answered string) (string, error) {
	at, err := address.New()
	if err != nil {
		return "", err
	}
	argv := at.Fill(append(slices.Clone(command), flag))
	for i, word := range argv {
		argv[i] = anyPlaceholder.ReplaceAllStringFunc(word, func(name string) string {
			switch {
			case strings.Contains(word, "$"+name):
				return name
			case strings.HasSuffix(name, "model}"):
				return os.DevNull
			}
			return "1"
		})
	}
	return e.ask(ctx, argv, env, answered)
}

// ask runs a command in the engine's folder and environment, and returns its
// standard output followed by its standard error. Once that holds the text
// answered, if any is given, the command is not waited for.
func (e *Engine) ask(ctx context.Context, argv, env []string, answered string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, askLimit, errors.New("it gave no answer in "+askLimit.String()))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	answer := &answer{mark: answered, done: time.AfterFunc(askLimit+askQuiet, cancel)}
	defer answer.done.Stop()
	// A stale variable would make the engine fail before it answers.
	own := slices.DeleteFunc(slices.Clone(e.query.Env), settings.ActsAsFlag.Match)
	job, err := process.Spawn(process.Job{
		Argv: argv, Dir: e.query.Dir, Env: append(own, env...), Children: process.FollowChildren, Grace: time.Second,
		Stdout: answer, Observer: answer, Secrets: e.query.Secrets,
	})
	if err != nil {
		return "", err
	}
	go func() {
		if startsServing(ctx, job) {
			stop(errIgnoresArguments)
		}
	}()
	_, err = job.Wait(ctx)
	return answer.stdout.String() + "\n" + answer.stderr.String(), err
}

type answer struct {
	mark string
	done *time.Timer

	mu             sync.Mutex
	stdout, stderr strings.Builder
	marked         bool
}

func (a *answer) add(to *strings.Builder, text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if to.Len() > maxAnswerBytes {
		return
	}
	to.WriteString(text)
	if a.marked = a.marked || a.mark != "" && strings.Contains(text, a.mark); a.marked {
		a.done.Reset(askQuiet)
	}
}

func (a *answer) Write(chunk []byte) (int, error) {
	a.add(&a.stdout, string(chunk))
	return len(chunk), nil
}

func (a *answer) Line(text string) bool {
	a.add(&a.stderr, text+"\n")
	return false
}

func (a *answer) Partial([]byte) {}
