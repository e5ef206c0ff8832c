package guards

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// drmUse is what some processes hold of an AMD or Intel GPU, in MiB. A figure is nil
// if the kernel does not give it.
type drmUse struct {
	vram, host *float64
	// evicted was asked for in VRAM, and is elsewhere. Only amdgpu tells it.
	evicted *float64
}

// deviceFiles returns the fdinfo files of a process's descriptors of a device.
func (h *host) deviceFiles(pid int, device string) (paths []string, err error) {
	dir := filepath.Join(h.root+"/proc", strconv.Itoa(pid))
	files, err := os.ReadDir(dir + "/fd")
	for _, file := range files {
		if target, _ := os.Readlink(dir + "/fd/" + file.Name()); target == device {
			paths = append(paths, dir+"/fdinfo/"+file.Name())
		}
	}
	return paths, err
}

// readDRM adds up the clients that processes have open on a device. One client may be
// behind several descriptors, in several processes.
func (h *host) readDRM(pids []int, device string) (use drmUse) {
	counted := map[float64]bool{}
	for _, pid := range pids {
		paths, _ := h.deviceFiles(pid, device) // what cannot be read stays unknown
		for _, path := range paths {
			text := readText(path)
			client := field(text, "drm-client-id:")
			if client == nil || counted[*client] {
				continue
			}
			counted[*client] = true
			// The regions are named by amdgpu, xe and i915, in that order.
			use.vram = sum(use.vram, resident(text, "vram", "vram0", "vram1", "local0", "local1"))
			use.host = sum(use.host, resident(text, "gtt", "system", "system0"))
			use.evicted = sum(use.evicted, drmSize(text, "amd-evicted-vram"))
		}
	}
	return use
}

func resident(fdinfo string, regions ...string) (total *float64) {
	for _, region := range regions { // amdgpu had only the second key before Linux 6.13
		total = sum(total, cmp.Or(drmSize(fdinfo, "drm-resident-"+region), drmSize(fdinfo, "drm-memory-"+region)))
	}
	return total
}

// drmSize reads a line such as "KEY: 16 KiB". Without a unit, it counts bytes.
func drmSize(fdinfo, key string) *float64 {
	_, rest, _ := strings.Cut("\n"+fdinfo, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	value, unit, _ := strings.Cut(strings.TrimSpace(line), " ")
	return divide(number(value), cmp.Or(map[string]float64{"KiB": 1024, "MiB": 1}[unit], mib))
}
