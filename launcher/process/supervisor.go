package process

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// supervisorName is the supervisor's argv[0]. It leaves out the program's name,
// so that killing llamasweep by name spares the process that cleans up.
const supervisorName = "engine-supervisor"

// The descriptors that a supervisor inherits.
const (
	ordersFD  = 3 + iota // an order, then end of file: stop
	reportsFD            // a report on starting, and one on ending
	outputFD             // the writing end of the output pipe
	stdoutFD             // where the job's standard output goes
	drainFD              // the reading end of the output pipe
)

const (
	stopCommandLimit = time.Minute
	// orphanGrace bounds the grace period once nobody waits for a clean exit.
	orphanGrace = time.Second
	// rescanEvery paces the checks that no signal announces.
	rescanEvery = 50 * time.Millisecond
)

type order struct {
	Path, StopPath  string
	Argv, Stop, Env []string
	Dir             string
	Grace           time.Duration
	Children        Children
}

type report struct {
	PID     int
	Error   string
	Status  syscall.WaitStatus
	Stopped bool // the status came after the order to stop
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise()
		syscall.Exit(0)
	}
}

// supervisor runs one job and outlives the program that asked for it just long
// enough to end the job. A parent-death signal would reach only a wrapper.
type supervisor struct {
	order
	leader   int // the job's first process, and its process group
	stopper  int // the stop command, while it runs
	end      report
	stopping bool
	// leaderDone and groupDone are set once those ids may belong to strangers.
	leaderDone, groupDone bool
	empty                 bool // no process of the job is left
	exits                 chan os.Signal
}

func supervise() {
	for fd := ordersFD; fd <= drainFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	orders := os.NewFile(ordersFD, "orders")
	reports := gob.NewEncoder(os.NewFile(reportsFD, "reports"))
	s := supervisor{exits: make(chan os.Signal, 1)}
	decoder := gob.NewDecoder(orders)
	if decoder.Decode(&s.order) != nil {
		return
	}
	// Ignoring these would be inherited by the job; catching them is not.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(s.exits, syscall.SIGCHLD)
	adoptOrphans()

	// Failing to report means that the parent is gone, which orders shows too.
	var err error
	if s.leader, err = s.start(s.Path, s.Argv, stdoutFD); err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		return
	}
	_ = reports.Encode(report{PID: s.leader})

	stop, orphaned, drained := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		var asked bool
		_ = decoder.Decode(&asked)
		close(stop)
		_, _ = io.Copy(io.Discard, orders)
		close(orphaned)
		// Without a reader, whatever still prints would block or die of SIGPIPE.
		_, _ = io.Copy(io.Discard, os.NewFile(drainFD, "output"))
		close(drained)
	}()
	leave := s.watch(stop, signals)
	if !leave {
		s.shutDown(orphaned)
	}
	_ = reports.Encode(s.end)
	if leave {
		syscall.Close(outputFD)
		syscall.Close(stdoutFD)
		<-drained
	}
}

func (s *supervisor) start(path string, argv []string, stdout uintptr) (int, error) {
	return syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Dir: s.Dir, Env: s.Env, Files: []uintptr{0, stdout, outputFD}, Sys: jobAttributes(),
	})
}

// watch returns when the job is over or must be stopped. It reports whether the
// job's remaining processes are to be left running.
func (s *supervisor) watch(stop <-chan struct{}, signals <-chan os.Signal) (leave bool) {
	var rescan <-chan time.Time
	for {
		select {
		case <-s.exits:
		case <-rescan:
		case received := <-signals:
			s.end.Status, s.stopping = syscall.WaitStatus(received.(syscall.Signal)), true
			return false
		case <-stop:
			s.reap()
			s.end.Stopped, s.stopping = !s.over(), true
			return false
		}
		if s.reap(); s.over() {
			return s.Children == LeaveChildren
		}
		if s.leaderDone && !s.groupDone {
			rescan = time.After(rescanEvery)
		}
	}
}

// over reports whether the job has ended by itself. A followed job that needs a
// stop command may live on out of sight, as a detached container does.
func (s *supervisor) over() bool {
	if s.Children == FollowChildren && s.end.Status == 0 {
		return s.empty && len(s.Stop) == 0
	}
	return s.leaderDone
}

// reap collects the processes that have ended. The job's status is its first
// process's or, after a wrapper that left successfully, the next failure.
func (s *supervisor) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			s.groupDone = s.groupDone || s.leaderDone && syscall.Kill(-s.leader, 0) != nil
			s.empty = err != nil && s.groupDone
			return
		}
		if pid == s.stopper {
			s.stopper = 0
			continue
		}
		s.leaderDone = s.leaderDone || pid == s.leader
		followed := s.Children == FollowChildren && s.leaderDone
		if s.end.Status == 0 && (pid == s.leader || followed) && (!s.stopping || s.end.Stopped) {
			s.end.Status = status
		}
	}
}

// shutDown runs the stop command, then sends TERM and, after the grace period, KILL.
func (s *supervisor) shutDown(orphaned <-chan struct{}) {
	s.stopping = true
	if len(s.Stop) > 0 {
		var err error
		if s.stopper, err = s.start(s.StopPath, s.Stop, outputFD); err != nil {
			_, _ = syscall.Write(outputFD, []byte("llamasweep: cannot run the stop command: "+err.Error()+"\n"))
		}
		s.await(func() bool { return s.stopper == 0 }, stopCommandLimit, nil)
	}
	isEmpty := func() bool { return s.empty }
	s.signalGroup(syscall.SIGTERM)
	// The usual server is gone by now, which saves reading the process table.
	if s.await(isEmpty, rescanEvery, nil) {
		return
	}
	s.signalStrays(syscall.SIGTERM)
	if s.await(isEmpty, s.Grace, orphaned) {
		return
	}
	for !s.empty {
		s.signalGroup(syscall.SIGKILL)
		s.signalStrays(syscall.SIGKILL)
		s.await(isEmpty, 10*rescanEvery, nil)
	}
}

// await reaps until done holds or the limit passes, which hurry shortens.
func (s *supervisor) await(done func() bool, limit time.Duration, hurry <-chan struct{}) bool {
	deadline := time.After(limit)
	for s.reap(); !done(); s.reap() {
		select {
		case <-s.exits:
		case <-time.After(rescanEvery):
		case <-hurry:
			hurry, deadline = nil, time.After(min(limit, orphanGrace))
		case <-deadline:
			return false
		}
	}
	return true
}

func (s *supervisor) signalGroup(signal syscall.Signal) {
	if !s.groupDone {
		_ = syscall.Kill(-s.leader, signal) // it may just have ended
	}
}

// signalStrays signals our descendants that left the job's process group.
func (s *supervisor) signalStrays(signal syscall.Signal) {
	for _, pid := range descendants(os.Getpid()) {
		if group, err := syscall.Getpgid(pid); err == nil && group != s.leader {
			_ = syscall.Kill(pid, signal)
		}
	}
}
