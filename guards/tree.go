package guards

import (
	"maps"
	"os"
	"slices"
	"time"

	gopsutil "github.com/shirou/gopsutil/v3/process"

	"llamasweep/internal/docker"
)

// process is what one process, or a tree of them, uses. Sizes are in MiB. The
// counters include children that have ended.
type process struct {
	rss, ram, swap          *float64
	majorFaults, cpuSeconds *float64
	diskRead, diskWritten   *float64
}

// processEntry is what the process table says of a process.
type processEntry struct {
	parent int
	name   string
}

// tree follows all that some supervisors start. A process stays a member when its
// parent dies.
type tree struct {
	host    *host
	roots   []int // the supervisors, which are not members
	members map[int]bool
	// others are the processes known not to be members. Remembering them means that
	// a scan reads only what is new.
	others           map[int]bool
	changed, scanned time.Time
	// hasContainerClient is set once docker or the like is a member. containers holds the
	// first process of each container that has been taken for ours.
	hasContainerClient bool
	containers         map[int]bool
	// driverListsMembers is set once a GPU's driver has named a member, and so goes by our ids.
	driverListsMembers bool
}

func newTree(h *host) *tree {
	return &tree{host: h, members: map[int]bool{}, containers: map[int]bool{}}
}

// inUnseenContainer reports whether the server runs in a container that we cannot see into.
func (t *tree) inUnseenContainer() bool { return t.hasContainerClient && len(t.containers) == 0 }

func (t *tree) follow(supervisor int) {
	t.roots = append(t.roots, supervisor)
	t.changed = time.Now()
	// A scan may have come between its start and now.
	maps.DeleteFunc(t.others, func(pid int, _ bool) bool { return pid > supervisor })
}

// refresh scans for new members: often while they are starting, then every two seconds.
func (t *tree) refresh() {
	if time.Since(t.scanned) > min(2*time.Second, time.Since(t.changed)/2) {
		t.scan()
	}
}

func (t *tree) scan() {
	if len(t.roots) == 0 {
		return
	}
	t.scanned = time.Now()
	others, unsorted := make(map[int]bool, len(t.others)), map[int]processEntry{}
	pids, _ := gopsutil.PidsWithContext(t.host.gopsutil) // without a process table there are none
	for _, id := range pids {
		pid := int(id)
		if t.others[pid] {
			others[pid] = true
		} else if entry, ok := t.host.processEntry(pid); ok {
			unsorted[pid] = entry
		}
	}
	for before := -1; before != len(unsorted); {
		before = len(unsorted)
		for pid, entry := range unsorted {
			if t.claimsContainer(pid) || t.members[pid] || t.members[entry.parent] || slices.Contains(t.roots, entry.parent) {
				t.members[pid] = true
				t.hasContainerClient = t.hasContainerClient || docker.IsClient(entry.name)
				delete(unsorted, pid)
			}
		}
	}
	for pid := range unsorted {
		others[pid] = true
	}
	t.others = others
	server := t.roots[0]
	// A co-tenant may be started thousands of times, and ids are used again.
	t.roots = slices.DeleteFunc(t.roots, func(pid int) bool { return !others[pid] && pid != server })
}

// claimsContainer takes for ours the first container that starts after a client of
// ours, and at most one for each supervisor.
func (t *tree) claimsContainer(pid int) bool {
	if !t.hasContainerClient || len(t.containers) >= len(t.roots) || !t.host.startsContainer(pid, t.roots[0]) {
		return false
	}
	t.containers[pid] = true
	return true
}

// read adds up the members, and forgets those that have ended.
func (t *tree) read() (total process) {
	for pid := range t.members {
		p, alive := t.host.process(pid)
		if !alive {
			delete(t.members, pid)
		}
		total = process{
			sum(total.rss, p.rss), sum(total.ram, p.ram), sum(total.swap, p.swap),
			sum(total.majorFaults, p.majorFaults), sum(total.cpuSeconds, p.cpuSeconds),
			sum(total.diskRead, p.diskRead), sum(total.diskWritten, p.diskWritten),
		}
	}
	if t.inUnseenContainer() {
		return process{}
	}
	return total
}

// mayHaveOpen reports whether a member has the device open, or that cannot be told.
func (t *tree) mayHaveOpen(device string) bool {
	if device == "" || t.inUnseenContainer() {
		return true
	}
	for pid := range t.members {
		if open, err := t.host.deviceFiles(pid, device); len(open) > 0 || os.IsPermission(err) {
			return true
		}
	}
	return false
}
