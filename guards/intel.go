package guards

import (
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/receipts"
)

const intelName = "Intel GPU "

// intelCards returns the GPUs of the i915 and xe drivers that a server is likely to use,
// given the machine's other cards. Most desktops have one that only draws the screen.
// Nothing is known of one but what each process holds.
func intelCards(root string, others []*card) (cards []*card) {
	if slices.ContainsFunc(others, func(c *card) bool { return !c.Unified || c.node == "" }) {
		return nil
	}
	devices, _ := filepath.Glob(root + "/sys/class/drm/renderD*")
	for _, device := range devices {
		facts := strings.Fields(readText(device + "/device/uevent"))
		for _, driver := range []string{"i915", "xe"} {
			if !slices.Contains(facts, "DRIVER="+driver) {
				continue
			}
			integrated := slices.Contains(facts, "PCI_SLOT_NAME=0000:00:02.0") // on every Intel processor
			cards = append(cards, &card{
				GPU:       receipts.GPU{Name: intelName + readText(device+"/device/device"), Driver: driver, Unified: integrated},
				node:      "/dev/dri/" + filepath.Base(device),
				memory:    sensor[memory]{read: func() memory { return memory{holders: map[int]*float64{}, inRAM: integrated} }},
				telemetry: sensor[telemetry]{read: func() telemetry { return telemetry{} }},
			})
		}
	}
	if len(others) > 0 || len(cards) > 1 {
		cards = slices.DeleteFunc(cards, func(c *card) bool { return c.Unified })
	}
	return cards
}

func (c *card) isIntel() bool { return strings.HasPrefix(c.Name, intelName) }
