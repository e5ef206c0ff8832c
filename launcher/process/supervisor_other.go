//go:build !linux

package process

import (
	"os"
	"syscall"
)

func ownProgram() (string, error) { return os.Executable() }

// adoptOrphans does nothing: only Linux has subreapers. Here a process escapes
// if it both leaves its process group and loses its parent.
func adoptOrphans() {}

func jobAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
