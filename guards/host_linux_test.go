package guards

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts"
)

func TestTheTreeIsCountedWithoutItsMappedFiles(t *testing.T) {
	f := newFixture(t)
	w := f.watch(f.open(nil), receipts.Guards{MaxRAM: 400}, nil)
	v := measure(w, func() {})
	want(t, "3311 301 50000 unknown unknown", v.Usage.PeakRSSMiB, v.Usage.PeakRAMMiB, v.Usage.MinFreeRAMMiB, v.Usage.PeakVRAMMiB, v.Usage.PeakCgroupMiB)
	wantFlags(t, v, false)

	before := w.Activity()
	f.write("proc/102", "stat", stat(serverPID, 1, "llama-server", 0, 9999)) // orphaned, and spinning
	if settle(w); w.Activity() != before || breach(w).Guard != "" {
		t.Error("nothing was loaded and no limit was broken")
	}
	f.write("proc/102", "io", fmt.Sprint("read_bytes: 0\nwrite_bytes: ", 20*mib))
	if settle(w); w.Activity() == before {
		t.Error("a download is activity")
	}
	v = measure(w, func() {
		f.write("proc/102", "stat", stat(serverPID, 1, "llama-server", 40, 0), "io", fmt.Sprint("read_bytes: ", 500*mib), "status", status(300, 200))
	})
	want(t, "301 200 40 500", v.Usage.PeakRAMMiB, v.Usage.PeakSwapMiB, v.Usage.MajorFaults, v.Usage.DiskReadMiB)
	wantFlags(t, v, false, readDisk, spilledSwap)
	if w.Activity() <= before {
		t.Error("reading from disk is activity")
	}

	f.process(200, 1, "llamasweep", 10)
	f.process(201, 200, "co-tenant", 100)
	w.Follow(200)
	if settle(w); breach(w) != (receipts.Breach{Guard: "max_ram", Limit: 400, Value: 401}) {
		t.Error("the co-tenant should break max_ram")
	}
}

func TestAServerInAContainer(t *testing.T) {
	f := newFixture(t)
	container := func(pid int) {
		f.process(pid, 7, "llama-server", 2000)
		f.write(fmt.Sprint("proc/", pid), "cgroup", "0::/system.slice/docker-1f.scope", "status", fmt.Sprintf("NSpid:\t%d\t1\n%s", pid, status(2000, 0)))
	}
	container(60) // older than the launch
	f.process(serverPID, 101, "docker", 30)
	w := f.watch(f.open(nil), receipts.Guards{}, nil)
	want(t, "unknown", measure(w, func() {}).Usage.PeakRAMMiB)
	container(110)
	want(t, "2031", measure(w, func() {}).Usage.PeakRAMMiB)
	container(120) // someone else's
	want(t, "2031", measure(w, func() {}).Usage.PeakRAMMiB)
}

func TestLimitsOnRAM(t *testing.T) {
	const v2Mount = "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw"
	for name, test := range map[string]struct {
		files   []any
		environ []string
		want    string // limit, free before, least free, cgroup's peak
		oomFile string
	}{
		"v2, limited above us": {files: []any{
			"proc/self/cgroup", "0::/job/step", "proc/self/mountinfo", v2Mount,
			"sys/fs/cgroup/job/step/memory.max", "max", "sys/fs/cgroup/job/memory.max", 8000 * mib,
			"sys/fs/cgroup/job/memory.current", 7900 * mib,
			"sys/fs/cgroup/job/memory.stat", fmt.Sprintf("file 1\nactive_file %d\ninactive_file %d", 1000*mib, 2000*mib),
		}, want: "8000 3100 3100 7900", oomFile: "sys/fs/cgroup/job/step/memory.events"},
		"v2, memory.high in a namespace": {files: []any{
			"proc/self/cgroup", "0::/", "proc/self/mountinfo", v2Mount,
			"sys/fs/cgroup/memory.max", "max", "sys/fs/cgroup/memory.high", 4000 * mib,
			"sys/fs/cgroup/memory.current", 1000 * mib, "sys/fs/cgroup/memory.stat", "inactive_file 0",
		}, want: "4000 3000 3000 1000", oomFile: "sys/fs/cgroup/memory.events"},
		"v1 beside v2, in a container": {files: []any{
			"proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/ab\n0::/other",
			"proc/self/mountinfo", v2Mount + "\n40 30 0:36 /docker/ab /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory",
			"sys/fs/cgroup/memory/memory.limit_in_bytes", 6000 * mib, "sys/fs/cgroup/memory/memory.usage_in_bytes", 2000 * mib,
			"sys/fs/cgroup/memory/memory.stat", fmt.Sprintf("inactive_file 0\ntotal_inactive_file %d", 500*mib),
		}, want: "6000 4500 4500 2000", oomFile: "sys/fs/cgroup/memory/memory.oom_control"},
		"v1 without a limit": {files: []any{
			"proc/self/cgroup", "4:memory:/", "proc/self/mountinfo", "40 30 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory",
			"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712",
		}, want: "unknown 50000 50000 unknown", oomFile: "proc/vmstat"},
		"Slurm by node": {environ: []string{"SLURM_MEM_PER_NODE=2000"}, want: "2000 2000 1699 unknown", oomFile: "proc/vmstat"},
		"Slurm by CPU": {
			environ: []string{"SLURM_MEM_PER_NODE=0", "SLURM_MEM_PER_CPU=1000", "SLURM_CPUS_ON_NODE=4"},
			want:    "4000 4000 3699 unknown", oomFile: "proc/vmstat",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write("", append(test.files, test.oomFile, "oom_kill_disable 0\noom_kill 3")...)
			m := f.open(nil, test.environ...)
			w := f.watch(m, receipts.Guards{MinFreeRAM: 5000}, nil)
			usage := measure(w, func() {}).Usage
			want(t, test.want, m.Machine().RAMLimitMiB, m.Free().RAMMiB, usage.MinFreeRAMMiB, usage.PeakCgroupMiB)
			if broken := breach(w).Guard == "min_free_ram"; broken != (m.Machine().RAMLimitMiB != nil) {
				t.Errorf("min_free_ram broken: %v", broken)
			}
			before := w.OOMKilled()
			if f.write("", test.oomFile, "oom_kill_disable 0\noom_kill 4"); before || !w.OOMKilled() {
				t.Error("only a kill during the launch counts")
			}
		})
	}
}

func TestKind(t *testing.T) {
	f := newFixture(t)
	kind := func(ram int, variable string, gpus ...*fakeGPU) string {
		f.ram(ram, 1000)
		return f.open(gpus, variable).Machine().Kind
	}
	a, twin, other := gpu("3090", "GPU-a"), gpu("3090", "GPU-b"), gpu("3060", "GPU-c")
	base := kind(64200, "", a)
	for name, same := range map[string]bool{
		"a twin with less RAM left": base == kind(62900, "", twin),
		"one of two like cards":     base == kind(64200, "CUDA_VISIBLE_DEVICES=1", a, twin),
		"one of two unlike cards":   base == kind(64200, "CUDA_VISIBLE_DEVICES=GPU-a", other, a),
		"not less RAM":              base != kind(48000, "", a),
		"not another card":          base != kind(64200, "", other),
		"not two cards":             base != kind(64200, "", a, twin),
		"not a hidden card":         base != kind(64200, "CUDA_VISIBLE_DEVICES=", a),
		"not unlike cards by index": kind(64200, "CUDA_VISIBLE_DEVICES=0", a, other) != kind(64200, "CUDA_VISIBLE_DEVICES=1", a, other),
	} {
		if !same {
			t.Errorf("the kind should be that of %s", name)
		}
	}
}

func TestLimitsThatCannotBeEnforced(t *testing.T) {
	f := newFixture(t)
	f.process(os.Getpid(), 1, "test", 10)
	all := receipts.Guards{MinFreeVRAM: 1, MaxVRAM: 1, MinFreeRAM: 1, MaxRAM: 1}
	if err := f.open([]*fakeGPU{gpu("3090", "")}).Enforceable(all); err != nil {
		t.Error(err)
	}
	m := f.open(nil)
	if err := m.Enforceable(receipts.Guards{MinFreeRAM: 1, MaxRAM: 1}); err != nil || m.Unmeasured() == "" {
		t.Errorf("got %v and %q", err, m.Unmeasured())
	}
	if text := fmt.Sprint(m.Enforceable(all)); strings.Count(text, "_vram cannot be enforced: no NVIDIA driver") != 2 {
		t.Error(text)
	}
}

// backdate makes a window begin earlier than it did.
func backdate(window *Window, by time.Duration) *Window {
	window.watch.mu.Lock()
	defer window.watch.mu.Unlock()
	window.first.at = window.first.at.Add(-by)
	return window
}

func TestOthersOnTheCPU(t *testing.T) {
	f := newFixture(t)
	w := f.watch(f.open(nil), receipts.Guards{}, nil)
	host, own := 0, 0
	spend := func(ownSeconds, otherSeconds int) Verdict {
		window := backdate(w.Begin(), 20*time.Second)
		own, host = own+100*ownSeconds, host+100*(ownSeconds+otherSeconds)
		var cpus strings.Builder
		fmt.Fprintf(&cpus, "cpu  %d 0 0 0 0 0 0 0 0 0\n", host)
		for cpu := range 1024 { // shared out over those that the test may run on
			fmt.Fprintf(&cpus, "cpu%d %d 0 0 0 0 0 0 0 0 0\n", cpu, host/runtime.NumCPU())
		}
		f.write("proc", "stat", cpus.String(), "102/stat", stat(serverPID, 101, "llama-server", 0, own))
		return window.End()
	}
	spend(0, 0)
	wantFlags(t, spend(80, 2), false)
	wantFlags(t, spend(1, 4000), false) // a server on the GPU
	wantFlags(t, spend(80, 4000), true, sharedCPU)
	w.monitor.SharesCPU = true
	wantFlags(t, spend(80, 4000), false, sharedCPU)
}

func TestASuspendSpoilsOnlyItsOwnWindow(t *testing.T) {
	f := newFixture(t)
	w := f.watch(f.open(nil), receipts.Guards{}, nil)
	window := w.Begin()
	w.mu.Lock()
	window.last.at = window.last.at.Add(-time.Hour)
	w.mu.Unlock()
	if v := window.End(); !v.Retake || len(v.Problems) != 1 {
		t.Errorf("got %+v", v)
	}
	if v := w.Begin().End(); v.Retake || v.Problems != nil {
		t.Errorf("the next window got %+v", v)
	}
}
