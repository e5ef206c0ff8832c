package process

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"syscall"

	"github.com/shirou/gopsutil/v3/net"
	"github.com/shirou/gopsutil/v3/process"

	"llamasweep/internal/wait"
)

// descendants returns the processes below one. Without a process table there are none.
func descendants(root int) []int {
	pids, _ := process.Pids()
	children := map[int][]int{}
	for _, pid := range pids {
		if parent, err := (&process.Process{Pid: pid}).Ppid(); err == nil {
			children[int(parent)] = append(children[int(parent)], int(pid))
		}
	}
	tree := slices.Clone(children[root])
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
		delete(children, tree[i]) // an id that was reused while we read could close a loop
	}
	return tree
}

// Commands returns the command line of each of the job's processes.
func (p *Process) Commands() (commands [][]string) {
	for _, pid := range descendants(p.Supervisor) {
		if argv, _ := (&process.Process{Pid: int32(pid)}).CmdlineSlice(); len(argv) > 0 {
			commands = append(commands, argv)
		}
	}
	return commands
}

// Listener is a process that listens on a port. What the system does not show is left empty,
// as for a process of another user.
type Listener struct {
	PID       int
	Argv, Env []string
	Dir       string
}

// FindListener returns the process that takes connections to a port on loopback, or nil if
// the system shows none.
func FindListener(port int) *Listener {
	sockets, _ := net.Connections("tcp")
	for _, socket := range sockets {
		ip, _ := netip.ParseAddr(socket.Laddr.IP)
		reachable := !ip.IsValid() || ip.IsLoopback() || ip.IsUnspecified()
		if socket.Status != "LISTEN" || int(socket.Laddr.Port) != port || !reachable {
			continue
		}
		l := &Listener{PID: int(socket.Pid)}
		if l.PID != 0 {
			owner := &process.Process{Pid: socket.Pid}
			l.Argv, _ = owner.CmdlineSlice()
			l.Env, _ = owner.Environ()
			l.Dir, _ = owner.Cwd()
		}
		return l
	}
	return nil
}

// Holds reports whether the listener is one of the job's processes. An unknown listener may
// be any of them that belongs to another user, as behind sudo.
func (p *Process) Holds(l *Listener) bool {
	if l.PID == 0 {
		return slices.ContainsFunc(descendants(p.Supervisor), func(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.EPERM) })
	}
	group, _ := syscall.Getpgid(l.PID) // where there is no subreaper, an orphan keeps only its group
	return group == p.PID || slices.Contains(descendants(p.Supervisor), l.PID)
}

// End sends the listener TERM and, after the grace period, KILL. It reports whether the
// process has ended. The caller must know that it was started for us.
func (l *Listener) End() bool {
	owner := &process.Process{Pid: int32(l.PID)}
	// A command line is empty once its process has exited, and differs if the id is reused.
	ended := func() bool {
		argv, _ := owner.CmdlineSlice()
		return len(argv) == 0 || !slices.Equal(argv, l.Argv)
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if ended() || syscall.Kill(l.PID, signal) != nil {
			break
		}
		wait.Until(context.Background(), defaultGrace, rescanEvery, ended)
	}
	return ended()
}
