package launcher

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"llamasweep/internal/docker"
	"llamasweep/internal/wait"
	"llamasweep/launcher/address"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
)

const (
	// handOverLimit is how long a server may take to open its port, once a wrapper that may
	// have handed it to a daemon has exited.
	handOverLimit = 10 * time.Second
	// dyingLimit is how long the port of a killed server may stay open.
	dyingLimit = 2 * time.Second
	dialEvery  = 50 * time.Millisecond
)

// wrapped reports whether another program stands between us and the server.
func (s *Server) wrapped() bool { return s.address.Port != "" && !s.command.engine.identity.Direct }

// mustStayInTree reports whether only our signals can end the server. A container, or an
// engine with a stop command, is declared to run elsewhere.
func (s *Server) mustStayInTree() bool {
	return s.wrapped() && s.command.engine.identity.Container == nil && len(s.command.stop) == 0
}

// hasEscaped judges the process that answers for a running launch. A container whose client
// still runs in our tree has not escaped: the guards follow it, and the client passes TERM on.
func (s *Server) hasEscaped(listener *process.Listener) bool {
	isClient := func(argv []string) bool { return docker.IsClient(argv[0]) }
	if !s.mustStayInTree() || s.Holds(listener) || slices.ContainsFunc(s.Commands(), isClient) {
		return false
	}
	// A server that has just been killed is missing from our tree too, but its port closes.
	return !wait.Until(context.Background(), dyingLimit, dialEvery, func() bool { return !s.portIsOpen() })
}

// listener returns the process that listens on the launch's port, or nil.
func (s *Server) listener() *process.Listener {
	port, _ := strconv.Atoi(s.address.Port)
	return process.FindListener(port)
}

// isOurs reports whether a process was given this launch's alias, which no other has.
func (s *Server) isOurs(listener *process.Listener) bool {
	return listener != nil && slices.Contains(listener.Argv, s.address.Alias)
}

// Stop is [process.Process.Stop]. It also ends a server that escaped, if that is certainly ours.
func (s *Server) Stop() (process.Exit, error) {
	exit, err := s.Process.Stop()
	if s.mustStayInTree() && err == nil {
		s.lookedForEscape.Do(func() { s.endEscaped(exit) })
	}
	return exit, err
}

// Escaped returns a failure if the server ran outside our process tree, where neither the
// guards nor our clean-up reach it. The answer is final after Stop.
func (s *Server) Escaped() *receipts.Failure { return s.escape }

// endEscaped looks for a server that has outlived all of the launch's processes.
func (s *Server) endEscaped(exit process.Exit) {
	var limit time.Duration
	if exit.OK() && !s.answered && !s.loaded() {
		limit = handOverLimit
	}
	if !wait.Until(context.Background(), limit, dialEvery, s.portIsOpen) {
		return
	}
	listener := s.listener()
	switch _, diagnosis := s.Diagnose(); {
	case s.isOurs(listener):
		s.escape = escapeFailure(listener, listener.End())
	case s.escape != nil: // it was seen while it served
	case listener != nil && s.Alias != "" && len(listener.Argv) > 0: // a stranger took the port
	case diagnosis == nil || diagnosis.Cause != receipts.PortInUse:
		s.escape = escapeFailure(listener, false)
	}
}

// portIsOpen reports whether the launch's port takes a connection.
func (s *Server) portIsOpen() bool {
	connection, err := net.DialTimeout("tcp", net.JoinHostPort(address.Loopback, s.address.Port), time.Second)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

func escapeFailure(listener *process.Listener, ended bool) *receipts.Failure {
	fate := "it may still be running"
	if ended {
		fate = "it has been stopped"
	} else if listener != nil && listener.PID != 0 {
		fate += fmt.Sprintf(", as process %d", listener.PID)
	}
	return &receipts.Failure{Cause: receipts.Escaped, Again: true, Detail: fmt.Sprintf(
		"the server ran outside llamasweep's processes, where neither the guards nor the clean-up reach it (%s). "+
			"Have the wrapper start it directly, and not through tmux, systemd or ssh, or give the engine a stop command", fate)}
}
