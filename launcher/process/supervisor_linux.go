package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// ownProgram stays valid when the program's file is replaced during a run.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes processes whose parent has exited our children, so that a
// daemon cannot slip out of the job.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // refused, the process group remains
}

// jobAttributes covers the supervisor itself being killed. The signal is tied to
// the calling thread, which is the main one during package initialisation.
func jobAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
