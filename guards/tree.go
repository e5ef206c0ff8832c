package guards

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// process is what one process, or a tree of them, uses. Sizes are in MiB. The
// counters include children that have ended.
type process struct {
	rss, ram, swap                    *float64
	majorFaults, diskRead, cpuSeconds *float64
}

// kinship places a process among the others.
type kinship struct {
	parent, group int
	name          string
}

// containerClients start servers that are not their descendants.
var containerClients = []string{"docker", "docker-compose", "podman", "nerdctl"}

// tree follows some processes and all that they start. A process stays a member
// when its parent dies.
type tree struct {
	host    *host
	members map[int]bool
	// others are the processes known not to be members. Remembering them means that
	// a scan reads only what is new.
	others           map[int]bool
	roots            []int
	changed, scanned time.Time
	// remote is set once a container's client is a member: the server is then out
	// of our sight.
	remote bool
	// listed is set once a GPU's driver has named a member, and so goes by our ids.
	listed bool
}

func newTree(h *host) *tree { return &tree{host: h, members: map[int]bool{}, others: map[int]bool{}} }

func (t *tree) follow(pid int) {
	t.roots = append(t.roots, pid)
	t.members[pid] = true
	t.changed = time.Now()
	clear(t.others)
}

// refresh scans for new members: often while they are starting, then once a second.
func (t *tree) refresh(now time.Time) {
	if len(t.roots) > 0 && now.Sub(t.scanned) > min(time.Second, now.Sub(t.changed)/2) {
		t.scan()
	}
}

func (t *tree) scan() {
	t.scanned = time.Now()
	others, unplaced := make(map[int]bool, len(t.others)), map[int]kinship{}
	for _, pid := range t.host.processIDs() {
		if t.others[pid] {
			others[pid] = true
		} else if kin, ok := t.host.kinship(pid); ok {
			unplaced[pid] = kin
		}
	}
	for before := -1; before != len(unplaced); {
		before = len(unplaced)
		for pid, kin := range unplaced {
			if t.members[pid] || t.members[kin.parent] || t.members[kin.group] || slices.Contains(t.roots, kin.group) {
				t.members[pid] = true
				t.remote = t.remote || slices.Contains(containerClients, kin.name)
				delete(unplaced, pid)
			}
		}
	}
	for pid := range unplaced {
		others[pid] = true
	}
	t.others = others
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
			sum(total.majorFaults, p.majorFaults), sum(total.diskRead, p.diskRead), sum(total.cpuSeconds, p.cpuSeconds),
		}
	}
	if t.remote {
		return process{}
	}
	return total
}

// mayHaveOpen reports whether a member has the device open, or that cannot be told.
func (t *tree) mayHaveOpen(device string) bool {
	if device == "" || t.remote {
		return true
	}
	for pid := range t.members {
		dir := filepath.Join(t.host.root+"/proc", strconv.Itoa(pid), "fd")
		files, err := os.ReadDir(dir)
		if os.IsPermission(err) || slices.ContainsFunc(files, func(file os.DirEntry) bool {
			target, _ := os.Readlink(filepath.Join(dir, file.Name()))
			return target == device
		}) {
			return true
		}
	}
	return false
}
