package guards

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/mem"
)

// host reads the memory that this process and its children may use. Sizes are in MiB.
type host struct {
	root     string          // of /proc and /sys; "" but in tests
	gopsutil context.Context // tells gopsutil that root
	total    *float64
	// group is our own memory cgroup; limited are it and those above it, where
	// they have a limit below total.
	group      cgroup
	limited    []cgroup
	slurmLimit *float64
}

// cgroup is a folder of the memory controller, of version 1 or 2.
type cgroup struct {
	dir   string
	v1    bool
	limit *float64
}

func openHost(root string, env map[string]string) *host {
	h := &host{root: root, gopsutil: context.WithValue(context.Background(), common.EnvKey,
		common.EnvMap{common.HostProcEnvKey: root + "/proc", common.HostSysEnvKey: root + "/sys"})}
	if stats, err := mem.VirtualMemoryWithContext(h.gopsutil); err == nil {
		h.total = new(float64(stats.Total) / mib)
	}
	var top string
	h.group, top = findCgroup(root)
	for group := h.group; top != "" && strings.HasPrefix(group.dir, top); group.dir = path.Dir(group.dir) {
		for _, name := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
			group.limit = lowest(group.limit, divide(readNumber(group.dir+"/"+name), mib))
		}
		if above(minus(h.total, group.limit), 0) {
			h.limited = append(h.limited, group)
		}
		group.limit = nil
	}
	// Not every cluster enforces a job's memory through a cgroup. Zero means all of it.
	if perNode := number(env["SLURM_MEM_PER_NODE"]); above(perNode, 0) {
		h.slurmLimit = perNode
	} else if perCPU, cpus := number(env["SLURM_MEM_PER_CPU"]), number(env["SLURM_CPUS_ON_NODE"]); above(perCPU, 0) && cpus != nil {
		h.slurmLimit = new(*perCPU * *cpus)
	}
	return h
}

// findCgroup returns our memory cgroup, and the folder where its hierarchy is mounted.
func findCgroup(root string) (group cgroup, top string) {
	var name string
	for line := range strings.Lines(readText(root + "/proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, member, _ := strings.Cut(rest, ":")
		if v1 := slices.Contains(strings.Split(controllers, ","), "memory"); v1 || controllers == "" && !group.v1 {
			name, group.v1 = member, v1
		}
	}
	for line := range strings.Lines(readText(root + "/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		isMemoryV1 := system[0] == "cgroup" && slices.Contains(strings.Split(system[2], ","), "memory")
		if group.v1 && isMemoryV1 || !group.v1 && system[0] == "cgroup2" {
			// A container mounts only its own part of the hierarchy.
			top = root + mount[4]
			group.dir = path.Join(top, strings.TrimPrefix(name, mount[3]))
			break
		}
	}
	return group, top
}

// limit is the tightest limit on our memory, or nil if we may use it all.
func (h *host) limit() *float64 {
	limit := h.slurmLimit
	for _, group := range h.limited {
		limit = lowest(limit, group.limit)
	}
	return limit
}

// read returns the RAM that could still be had, given that our children hold own,
// and what our nearest limited cgroup is charged with.
func (h *host) read(own *float64) (free, charged *float64) {
	if stats, err := mem.VirtualMemoryWithContext(h.gopsutil); err == nil && stats.Total > 0 {
		free = new(float64(stats.Available) / mib)
	}
	for _, group := range h.limited {
		used, cache := group.read()
		free = lowest(free, minus(group.limit, minus(used, cache)))
		charged = cmp.Or(charged, used)
	}
	return lowest(free, minus(h.slurmLimit, orZero(own))), charged
}

// read returns the group's memory, and the part of it that the kernel would drop
// before it killed anything.
func (g cgroup) read() (used, cache *float64) {
	file, prefix := "/memory.current", ""
	if g.v1 {
		file, prefix = "/memory.usage_in_bytes", "total_"
	}
	stat := readText(g.dir + "/memory.stat")
	return divide(readNumber(g.dir+file), mib), divide(sum(field(stat, prefix+"active_file"), field(stat, prefix+"inactive_file")), mib)
}

// oomKills is a count that rises whenever the kernel kills a process for memory.
// A sandbox may show only one of its two sources.
func (h *host) oomKills() *float64 {
	file := "/memory.events"
	if h.group.v1 {
		file = "/memory.oom_control"
	}
	return sum(field(readText(h.group.dir+file), "oom_kill"), field(readText(h.root+"/proc/vmstat"), "oom_kill"))
}
