package guards

import (
	gopsutil "github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

func (h *host) processEntry(pid int) (processEntry, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processEntry{}, false
	}
	return processEntry{int(info.Eproc.Ppid), unix.ByteSliceToString(info.Proc.P_comm[:])}, true
}

// startsContainer is never true: containers run in a virtual machine.
func (h *host) startsContainer(_, _ int) bool { return false }

func (h *host) process(pid int) (p process, alive bool) {
	if _, alive = h.processEntry(pid); !alive {
		return p, false
	}
	if info, err := (&gopsutil.Process{Pid: int32(pid)}).MemoryInfo(); err == nil {
		p.rss = new(float64(info.RSS) / mib)
	}
	return p, true
}

func (h *host) cpuSeconds() (busy *float64, count int) { return nil, 0 }

func (h *host) bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
