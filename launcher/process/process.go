// Package process starts, follows and ends every child process, and keeps its log.
//
// Each child runs under a supervisor, which is this program executed again.
// Importing the package is enough for that to work, in tests too.
package process

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"llamasweep/receipts/secrets"

	"golang.org/x/sys/unix"
)

const (
	defaultGrace = 5 * time.Second
	// killLimit allows for a driver that frees a hundred gigabytes of pinned memory.
	killLimit = 2 * time.Minute
)

// ErrUnkillable means that a process is still there long after KILL. It is stuck
// in a driver, or belongs to another user.
var ErrUnkillable = errors.New("it did not end after KILL")

// ErrBadScript explains the kernel's "no such file" for a script that is there.
var ErrBadScript = errors.New("a script must start with #! and a program that exists, and have no Windows line endings")

// Children says what becomes of the processes that a job's command leaves behind.
type Children int

const (
	// StopChildren ends them when the command exits.
	StopChildren Children = iota
	// FollowChildren takes them for the job, if the command exits with status 0.
	FollowChildren
	// LeaveChildren lets them run on, even after we exit, as a hook that restarts
	// a service needs. A command that we have to stop still takes them with it.
	LeaveChildren
)

// Job is a program to run. No shell is involved unless Argv names one.
type Job struct {
	Argv []string
	Dir  string
	// Env holds NAME=value entries, which are added to our own environment
	// without its llama-server settings.
	Env []string
	// Log is the file that the output is appended to, capped and without secrets.
	// It may be empty.
	Log string
	// Stdout, if set, receives standard output as it is, in place of the log.
	Stdout   io.Writer
	Children Children
	// Grace is the time between TERM and KILL; zero means five seconds.
	Grace time.Duration

	// Stop is a command that ends the job. It runs before any signal is sent.
	Stop []string
	// Secrets are kept out of the log, besides those evident in Argv, in the scripts
	// that it names, in the environment and in the output itself.
	Secrets secrets.Known
	// Observer, if set, sees every line of the log.
	Observer Observer
}

// Exit is how a job ended.
type Exit struct {
	Code   *int   // nil after a signal
	Signal string // such as SIGSEGV
	// Stopped is set if the job was still running when we stopped it.
	Stopped bool
}

// OK reports whether the job ended by itself with status 0.
func (e Exit) OK() bool { return !e.Stopped && e.Code != nil && *e.Code == 0 }

func (e Exit) String() string {
	if e.Code != nil {
		return fmt.Sprintf("exit status %d", *e.Code)
	}
	return "signal " + cmp.Or(e.Signal, "unknown")
}

// Process is a running job. It has a session of its own, so the terminal's
// signals do not reach it, and it ends when this program does, however that happens.
type Process struct {
	// PID is the command's process, which may be a wrapper that soon exits.
	PID int
	// Supervisor is the process whose descendants are the job. It is no part of
	// the job itself.
	Supervisor int

	log    *Log
	stop   func()
	limit  time.Duration // of Stop
	exited chan struct{}
	exit   Exit
	err    error
}

// Spawn starts a job. The caller must call Stop, unless Exited has closed.
func Spawn(job Job) (*Process, error) {
	order, err := job.order()
	if err != nil {
		return nil, err
	}
	log, err := OpenLog(job.Log, job.secrets(order.Env), job.Observer)
	if err != nil {
		return nil, err
	}
	link, err := startSupervisor(job.Stdout)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a supervisor: %w", err), log.Close())
	}
	log.follow(link.output)
	orders, reports := gob.NewEncoder(link.orders), gob.NewDecoder(link.reports)
	var started report
	if err = orders.Encode(order); err == nil {
		err = reports.Decode(&started)
	}
	if err == nil && started.Error != "" {
		if err = errors.New(started.Error); KindOf(order.Path) != Binary {
			err = fmt.Errorf("%w: %w", err, ErrBadScript)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", job.Argv[0], err), log.Close(), link.close())
	}
	p := &Process{
		PID: started.PID, Supervisor: link.pid, log: log, exited: make(chan struct{}),
		stop:  sync.OnceFunc(func() { _ = orders.Encode(true) }), // fails only if it has ended
		limit: stopCommandLimit + order.Grace + killLimit,
	}
	go p.finish(reports, link)
	return p, nil
}

// Run is Spawn and then Wait.
func Run(ctx context.Context, job Job) (Exit, error) {
	p, err := Spawn(job)
	if err != nil {
		return Exit{}, err
	}
	return p.Wait(ctx)
}

// Wait lets the job run to its end, or stops it when ctx is done and returns ctx's
// cause. Otherwise an error says that the job did not end with status 0, and quotes
// its last line.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	exit, err := p.Stop()
	switch {
	case err != nil:
		return exit, err
	case exit.Stopped:
		return exit, context.Cause(ctx)
	case !exit.OK():
		return exit, errors.New(strings.TrimSuffix(exit.String()+": "+p.LastLine(), ": "))
	}
	return exit, nil
}

// Exited is closed when the job's processes are gone and its log is complete.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop ends the job if it still runs, and says how it ended. It may be called
// again. An error is ErrUnkillable, or means that the log could not be written.
func (p *Process) Stop() (Exit, error) {
	p.stop()
	select {
	case <-p.exited:
		return p.exit, p.err
	case <-time.After(p.limit):
		return Exit{Stopped: true}, errors.Join(fmt.Errorf("process %d: %w", p.PID, ErrUnkillable), p.log.Close())
	}
}

// LastLine returns the last line of the log so far that is not blank.
func (p *Process) LastLine() string { return p.log.lastLine() }

func (p *Process) finish(reports *gob.Decoder, link *link) {
	var end report
	if reports.Decode(&end) != nil {
		// Someone killed the supervisor, so its job falls to us.
		_ = syscall.Kill(-p.PID, syscall.SIGKILL)
		end.Status = syscall.WaitStatus(syscall.SIGKILL)
	}
	p.exit.Stopped = end.Stopped
	if end.Status.Signaled() {
		p.exit.Signal = unix.SignalName(end.Status.Signal())
	} else {
		p.exit.Code = new(end.Status.ExitStatus())
	}
	p.err = errors.Join(p.log.Close(), link.close())
	close(p.exited)
}

// secrets returns the values to keep out of the job's log.
func (j Job) secrets(env []string) secrets.Known {
	known := j.Secrets.With(secrets.In(slices.Concat(j.Argv, j.Stop), env)...)
	// Shell text names its scripts among its words.
	for _, word := range slices.Concat(j.Argv, strings.Fields(strings.Join(j.Argv, " "))) {
		known = known.Learn(ScriptText(Absolute(j.Dir, strings.Trim(word, `"';`))))
	}
	return known
}

func (j Job) order() (order, error) {
	if len(j.Argv) == 0 {
		return order{}, errors.New("the command is empty")
	}
	o := order{
		Argv: j.Argv, Stop: j.Stop, Dir: j.Dir, Env: Environment(j.Env),
		Grace: cmp.Or(j.Grace, defaultGrace), Children: j.Children,
	}
	var err error
	if o.Path, err = FindProgram(j.Argv[0], j.Dir, o.Env); err == nil && len(j.Stop) > 0 {
		o.StopPath, err = FindProgram(j.Stop[0], j.Dir, o.Env)
	}
	return o, err
}

// Unlaunched stands for a server that is not ours to start or stop. Its log is empty.
func Unlaunched(logPath string) (*Process, error) {
	log, err := OpenLog(logPath, nil, nil)
	if err != nil {
		return nil, err
	}
	p := &Process{log: log, exited: make(chan struct{}), limit: killLimit, exit: Exit{Stopped: true}}
	p.stop = sync.OnceFunc(func() { close(p.exited) })
	return p, log.Close()
}

// Observed runs look once the job's observer has seen all output so far, and while it sees no more.
func (p *Process) Observed(look func()) { p.log.inspect(look) }

// Quote makes a line of the job's output fit for a receipt: short, and without secrets.
func (p *Process) Quote(line string) (quoted string) {
	p.log.inspect(func() { quoted = p.log.quote(line) })
	return quoted
}

// Ended returns how the job ended. One that still runs counts as stopped.
func (p *Process) Ended() Exit {
	select {
	case <-p.exited:
		return p.exit
	default:
		return Exit{Stopped: true}
	}
}

// FatalSignal returns the signal that ended the job. A shell reports its child's as
// 128 plus the number.
func (e Exit) FatalSignal() string {
	if e.Code != nil && *e.Code > 128 {
		return unix.SignalName(syscall.Signal(*e.Code - 128))
	}
	return e.Signal
}
