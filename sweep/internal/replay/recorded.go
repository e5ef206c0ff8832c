package replay

import (
	"encoding/csv"
	"math"
	"os"
	"strconv"

	"llamasweep/receipts"
)

// Recorded reads the landscape that was measured on an H200 with most of its VRAM held, from
// testdata/landscapes/h200.csv. Each case was launched once, so what passes for
// the truth holds that launch's noise, and a replay adds its own on top. A test
// holds the search to it, so it counts as practice and not as kept aside.
func Recorded(path string) (*Landscape, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, err
	}
	key := func(p Point) [4]string { return [4]string{p["n_cpu_moe"], p["kv"], p["ubatch"], p["threads"]} }
	rows := map[[4]string]Point{}
	for _, line := range lines[1:] {
		row := Point{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows[key(row)] = row
	}
	depths := []int{4 * k, 8 * k}
	truth := func(p Point, depth int) Truth {
		row, at := rows[key(p)], strconv.Itoa(max(depth, depths[0]))
		t := Truth{Overhead: row.Number("overhead_s"), Prefill: row.Number("prefill_" + at), Decode: row.Number("decode_" + at), VRAM: row.Number("vram_mib")}
		if row["out_of_memory_at"] != "" && float64(depth) >= row.Number("out_of_memory_at") {
			t.VRAM = math.Inf(1)
		}
		return t
	}
	return &Landscape{
		Name: "h200-recorded", Truth: truth, Goal: receipts.Goal{Prompt: 8 * k, Generate: 64},
		Matrix: "context=9216 n_cpu_moe=1,2,3,5,7 kv=f16,q8_0,q4_0 ubatch=256,512,1024,2048,4096 threads=4,8,12",
		Depths: func(int) []int { return depths }, Repeats: 1, Generate: 64, Layers: 10, ModelMiB: 480, FreeMiB: 1293,
	}, nil
}
