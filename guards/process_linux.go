package guards

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/cpu"
	"golang.org/x/sys/unix"
)

// ticksPerSecond is the unit of CPU time in /proc on every architecture.
const ticksPerSecond = 100

// The places of fields in /proc/PID/stat, counted from the state.
const (
	parentField      = 1
	majorFaultsField = 9  // its own, then its ended children's
	cpuTimeField     = 11 // its own in user and kernel mode, then its ended children's
	startTimeField   = 19
)

func (h *host) processFile(pid int, name string) string {
	return readText(h.root + "/proc/" + strconv.Itoa(pid) + "/" + name)
}

// stat returns a process's name and the fields after it, from its state on.
func (h *host) stat(pid int) (name string, fields []string, ok bool) {
	text := h.processFile(pid, "stat")
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return "", nil, false
	}
	fields = strings.Fields(text[end+1:])
	return text[open+1 : end], fields, len(fields) > startTimeField
}

func (h *host) processEntry(pid int) (entry processEntry, ok bool) {
	name, fields, ok := h.stat(pid)
	if ok {
		entry.name = name
		entry.parent, _ = strconv.Atoi(fields[parentField])
	}
	return entry, ok
}

var (
	firstInNamespace = regexp.MustCompile(`(?m)^NSpid:\s+\d+\s.*\b1$`)
	containerGroup   = regexp.MustCompile(`docker|libpod|nerdctl|containerd`)
)

// startsContainer reports whether pid is the first process of a container, and
// younger than the process earlier.
func (h *host) startsContainer(pid, earlier int) bool {
	_, fields, ok := h.stat(pid)
	_, earlierFields, earlierOK := h.stat(earlier)
	return ok && earlierOK && above(minus(number(fields[startTimeField]), number(earlierFields[startTimeField])), -1) &&
		firstInNamespace.MatchString(h.processFile(pid, "status")) && containerGroup.MatchString(h.processFile(pid, "cgroup"))
}

// process reads /proc itself, because gopsutil tells neither swap nor mapped files
// from a process's own memory without walking all its pages.
func (h *host) process(pid int) (p process, alive bool) {
	_, fields, alive := h.stat(pid)
	if !alive {
		return p, false
	}
	status := h.processFile(pid, "status")
	size := func(key string) *float64 { return divide(field(status, key), 1024) }
	p.rss, p.swap = size("VmRSS:"), size("VmSwap:")
	if anonymous := size("RssAnon:"); anonymous != nil {
		p.ram = sum(anonymous, sum(size("RssShmem:"), size("HugetlbPages:"))) // pinned buffers are shared memory
	}
	p.majorFaults = sum(number(fields[majorFaultsField]), number(fields[majorFaultsField+1]))
	for _, ticks := range fields[cpuTimeField : cpuTimeField+4] {
		p.cpuSeconds = sum(p.cpuSeconds, divide(number(ticks), ticksPerSecond))
	}
	io := h.processFile(pid, "io")
	p.diskRead, p.diskWritten = divide(field(io, "read_bytes:"), mib), divide(field(io, "write_bytes:"), mib)
	return p, true
}

// cpuSeconds returns how long the processors that we may run on have been busy,
// and how many they are.
func (h *host) cpuSeconds() (busy *float64, count int) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil, 0
	}
	times, _ := cpu.TimesWithContext(h.gopsutil, true) // with none, busy is unknown
	for _, t := range times {
		if index, err := strconv.Atoi(strings.TrimPrefix(t.CPU, "cpu")); err == nil && allowed.IsSet(index) {
			count++
			busy = sum(busy, new(t.User+t.Nice+t.System))
		}
	}
	return busy, count
}

func (h *host) bootID() string { return readText(h.root + "/proc/sys/kernel/random/boot_id") }
