package guards

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// amd reads a card of the amdgpu driver through its folder in sysfs.
type amd struct {
	dir, hwmon string
	// pool is "vram" or "gtt": the one that models are loaded into.
	pool string
}

// amdCards returns the cards in the order in which ROCm numbers them.
func amdCards(root string) (cards []*card) {
	devices, _ := filepath.Glob(root + "/sys/class/drm/renderD*")
	var order []string
	for node := 0; ; node++ {
		properties := readText(fmt.Sprintf("%s/sys/class/kfd/kfd/topology/nodes/%d/properties", root, node))
		minor := field(properties, "drm_render_minor")
		if minor == nil {
			break
		}
		order = append(order, fmt.Sprint("renderD", *minor))
	}
	slices.SortStableFunc(devices, func(a, b string) int {
		return slices.Index(order, filepath.Base(a)) - slices.Index(order, filepath.Base(b))
	})
	for _, device := range devices {
		if a := (amd{dir: device + "/device", pool: "vram"}); a.size("vram_total") != nil {
			c := a.card(readText(root + "/sys/module/amdgpu/version"))
			c.node = "/dev/dri/" + filepath.Base(device)
			cards = append(cards, c)
		}
	}
	return cards
}

func (a amd) size(name string) *float64 { return divide(readNumber(a.dir+"/mem_info_"+name), mib) }

func (a amd) card(version string) *card {
	if dirs, _ := filepath.Glob(a.dir + "/hwmon/hwmon*"); len(dirs) > 0 {
		a.hwmon = dirs[0]
	}
	gpu := receipts.GPU{
		Name:   cmp.Or(readText(a.dir+"/product_name"), "AMD GPU "+readText(a.dir+"/device")+" revision "+readText(a.dir+"/revision")),
		Driver: strings.TrimSpace("amdgpu " + version),
	}
	if id := readText(a.dir + "/unique_id"); id != "" {
		gpu.UUID = "GPU-" + id
	}
	largerGTT := above(minus(a.size("gtt_total"), a.size("vram_total")), 0)
	if metrics := readText(a.dir + "/gpu_metrics"); len(metrics) > 2 {
		gpu.Unified = metrics[2] >= 2 // the table's format: 1 on cards, 2 and 3 on APUs
	} else {
		gpu.Unified = largerGTT && readText(a.dir+"/mem_info_vram_vendor") == ""
	}
	// Both of an APU's pools are RAM, so they are never added: the larger stands for it.
	if gpu.Unified && largerGTT {
		a.pool = "gtt"
	}
	gpu.VRAMMiB = a.size(a.pool + "_total")
	return &card{
		GPU: gpu, variables: []string{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
		memory:    sensor[memory]{read: func() memory { return a.memory(gpu.VRAMMiB) }},
		telemetry: sensor[telemetry]{read: a.telemetry},
	}
}

func (a amd) memory(total *float64) memory {
	used := a.size(a.pool + "_used")
	return memory{used: used, free: minus(total, used), gtt: a.size("gtt_used"), inRAM: a.pool == "gtt"}
}

func (a amd) telemetry() telemetry {
	read := func(name string) *float64 { return readNumber(a.hwmon + "/" + name) }
	v := telemetry{
		watts:       divide(cmp.Or(read("power1_average"), read("power1_input")), 1e6),
		celsius:     divide(read("temp1_input"), 1e3),
		clockMHz:    divide(read("freq1_input"), 1e6),
		busyPercent: readNumber(a.dir + "/gpu_busy_percent"),
	}
	// The card holds its edge, junction and memory at their critical temperatures
	// by slowing down.
	if slices.ContainsFunc([]string{"temp1", "temp2", "temp3"}, func(name string) bool {
		critical := read(name + "_crit")
		return above(critical, 0) && above(read(name+"_input"), *critical-1)
	}) {
		v.throttling = []string{heat}
	}
	return v
}
