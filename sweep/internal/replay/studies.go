package replay

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/interp"

	"llamasweep/receipts"
)

const k = 1024

// ladder gives every context the fixed depths that it has room for, then a quarter, a half and nine tenths.
func ladder(fixed ...int) func(int) []int {
	return func(context int) []int {
		depths := append([]int{context / 4, context / 2, context * 9 / 10 / k * k}, fixed...)
		slices.Sort(depths)
		return slices.DeleteFunc(slices.Compact(depths), func(depth int) bool { return depth >= context })
	}
}

// threading is an assumed cost of too few threads, or too many. Neither study varies them much.
func threading(threads, best float64) float64 {
	if threads == 0 {
		return 1
	}
	return 1 + 0.06*math.Pow(math.Log2(threads/best), 2)
}

// rtx3090 is fitted to one owner's study of an 82 GB model with 48 layers on an
// RTX 3090: three engines, contexts from 32k to 256k.
func rtx3090(name, matrix string, goal receipts.Goal) *Landscape {
	type engine struct {
		prefill, prefillDepth, decode, decodeDepth, buffer float64
		drafting                                           [4]float64 // speed-up by draft depth
	}
	engines := map[string]engine{
		"upstream": {1, 0.17, 1, 1, 0, [4]float64{1, 1.09, 1.12, 1.03}}, // its drafting is assumed
		"fork":     {1.155, 0.66, 1.066, 1.5, 0.19, [4]float64{1, 1.12, 1.18, 1.07}},
		"ik":       {1.09, 0.9, 1.04, 0.9, 0.05, [4]float64{1, 1.10, 1.10, 1}}, // measured to 28k only
	}
	truth := func(p Point, depth int) Truth {
		e, deep, context := engines[p["engine"]], float64(depth)/236000, p.Number("context")/(256*k)
		experts, ubatch, draft := p.Number("n_cpu_moe"), p.Number("ubatch"), int(p.Number("mtp"))
		prefillMS := (0.592 + 30*experts/ubatch) * e.prefill * (1 + e.prefillDepth*deep)
		attention, cache := 3.5*deep, 7670*context
		if p["kv"] == "q8_0" {
			attention, cache = 25.7*deep, cache*8.5/16
		}
		decodeMS := (8.3 + 0.53*experts*threading(p.Number("threads"), 13) + attention*e.decodeDepth) * e.decode / e.drafting[draft]
		vram := 5268 + 961*(48-experts) + cache + ubatch*(0.265+1.49*context+e.buffer) - 190*(1-deep/context)
		if draft > 0 {
			prefillMS, vram = prefillMS*1.04, vram+2870+0.29*ubatch+60*float64(draft-2)
		}
		return Truth{Overhead: 90, Prefill: 1000 / prefillMS, Decode: 1000 / decodeMS, VRAM: vram}
	}
	return &Landscape{
		Name: name, Matrix: matrix, Goal: goal, Truth: truth, Depths: ladder(8*k, int(max(goal.Prompt, goal.Depth, 8*k))), Repeats: 3, Generate: 128,
		Guards: receipts.Guards{MinFreeVRAM: 2048}, Layers: 48, ModelMiB: 78000, FreeMiB: 24070, Quirk: 0.005,
	}
}

// strixHalo is fitted to a comparison of three packages on a Strix Halo with
// 128 GB. It gives each one's speeds by depth, its memory and its gain from
// drafting at one draft depth. What the other axes do is assumed.
func strixHalo(name, matrix string, goal receipts.Goal) *Landscape {
	type pack struct {
		prefill, decode []float64
		memory          float64
		// A draft token is accepted with this chance, and costs this share of a step.
		accepted, cost float64
	}
	depths := []float64{512, 2 * k, 8 * k, 16 * k, 32 * k, 64 * k, 128 * k}
	packs := map[string]pack{
		"iu4": {[]float64{307, 382, 370, 352, 321, 283, 233}, []float64{22.5, 20.9, 19.2, 17.5, 14.3, 10.2, 6.7}, 85753, 0.955, 0.253},
		"fp4": {[]float64{358, 364, 326, 303, 274, 230, 184}, []float64{25.9, 25.6, 25, 24.4, 22.8, 20.3, 17.9}, 96669, 0.9, 0.237},
		"iq4": {[]float64{235, 270, 275, 267, 255, 229, 190}, []float64{24.5, 24, 22.7, 21.3, 18.8, 13.4, 10}, 69218, 0.9, 0.2},
	}
	at := func(speeds []float64, depth int) float64 {
		var line interp.PiecewiseLinear
		_ = line.Fit(depths, speeds) // it panics rather than fail
		return line.Predict(float64(depth))
	}
	truth := func(p Point, depth int) Truth {
		e, deep, ubatch, draft := packs[p["engine"]], float64(depth)/(128*k), p.Number("ubatch"), p.Number("mtp")
		bits, slowdown := 16.0, 1.0
		if p["kv"] == "q8_0" {
			bits, slowdown = 8.5, 1+deep*map[string]float64{"iu4": 0.25, "fp4": -0.08, "iq4": -0.05}[p["engine"]]
		}
		span := (1 - math.Pow(e.accepted, draft+1)) / (1 - e.accepted)
		return Truth{
			Overhead: 25 + e.memory/2500,
			Prefill:  at(e.prefill, depth) / (0.7 + 0.3*512/ubatch + 0.03*deep*ubatch/512) / (1 + 0.04*min(draft, 1)) / math.Sqrt(slowdown),
			Decode:   at(e.decode, depth) * span / (1 + e.cost*draft*(1+0.5*deep)) / slowdown / math.Sqrt(threading(p.Number("threads"), 12)),
			VRAM:     e.memory + 480*(bits-16) + 5*(ubatch-512) + 3000*min(draft, 1) + 150*draft + 250*deep,
			Crashes:  p["engine"] == "fp4" && draft > 4, // its publisher stops at 4
		}
	}
	return &Landscape{
		Name: name, Matrix: matrix, Goal: goal, Truth: truth, Repeats: 3, Generate: 128, Layers: 48, ModelMiB: 80000, FreeMiB: 104000, Quirk: 0.005,
		Depths: func(context int) []int {
			return slices.DeleteFunc([]int{8 * k, 32 * k, 64 * k, 128 * k}, func(depth int) bool { return depth >= context })
		},
	}
}

// h100 is fitted to 29 launches of an 8.5 GB model with 24 layers on an H100
// that had 9214 MiB free. What depth does to speed is assumed.
func h100(name, matrix string, goal receipts.Goal) *Landscape {
	truth := func(p Point, depth int) Truth {
		experts, ubatch, context := p.Number("n_cpu_moe"), p.Number("ubatch"), p.Number("context")/(16*k)
		cache, quantized := 768*context, 0.0
		if p["kv"] != "f16" {
			cache, quantized = cache*map[string]float64{"q8_0": 8.5, "q4_0": 4.5}[p["kv"]]/16, 1
		}
		deep := float64(depth) / (8 * k)
		prefillMS := (0.104 + 0.0013*experts + (14+0.8*experts)/ubatch) * (1 + 0.06*quantized) * (0.9 + 0.1*deep)
		return Truth{
			Overhead: 5.5 + 0.5*experts,
			Prefill:  1000 / prefillMS,
			Decode:   1000 / (3 + 2.92*experts*threading(p.Number("threads"), 10) + deep*(0.2+0.3*quantized)),
			VRAM:     8799 - 323.4*experts + cache + ubatch*max(0.173, 0.09*context) + min(deep, 1)*(73+0.018*ubatch+5*quantized),
		}
	}
	return &Landscape{
		Name: name, Matrix: matrix, Goal: goal, Truth: truth, Depths: ladder(8 * k), Repeats: 3, Generate: 128,
		Layers: 24, ModelMiB: 8500, FreeMiB: 9214, Quirk: 0.005,
	}
}

// h200 is the sweep that tune --from writes for an 8 GiB model with 24 layers, on an H200 that had
// 8 GiB free. It is fitted to 20 launches there. What q8_0, 8 threads and the least and the largest
// ubatch do is assumed.
func h200(name string, noise Noise) *Landscape {
	truth := func(p Point, depth int) Truth {
		experts, ubatch := p.Number("n_cpu_moe"), p.Number("ubatch")
		vram, quantized := 10422-324*experts+0.223*ubatch+0.045*max(ubatch-1024, 0), 1.0
		if p["kv"] == "q8_0" {
			vram, quantized = vram-720, 1.05
		}
		return Truth{
			Overhead: 6, VRAM: vram,
			Prefill: 1000 / (0.14 + 0.003*experts + 1.7*experts/ubatch) / quantized,
			Decode:  1000 / (max(3.6*experts-10, 1.5*experts)*math.Pow(16/cmp.Or(p.Number("threads"), 16), 0.35) + quantized),
		}
	}
	return &Landscape{
		Name: name, Truth: truth, Noise: noise, Matrix: "context=32768 n_cpu_moe=fit ubatch=256,512,1024,2048,4096,8192 kv=f16,q8_0 threads=8,12,16 load_mode=auto,none",
		Today: "context=32768 n_cpu_moe=16 ubatch=512 kv=f16", Automatic: "context=32768 n_cpu_moe=10 ubatch=512 kv=f16",
		Depths: func(int) []int { return []int{28 * k} }, Repeats: 3, Generate: 64,
		Guards: receipts.Guards{MinFreeVRAM: 256}, Cores: 16, Layers: 24, ModelMiB: 8100, FreeMiB: 8180, Quirk: 0.005,
	}
}

// Dense is the sweep that tune --from writes for a dense model of 0.7 GiB with 24 layers, on an H200 that
// had 1700 MiB free. It is fitted to 10 launches there. What q8_0 and a context beyond 8k do is assumed.
func Dense(name string, context, depth int) *Landscape {
	const layers, feedForwardMiB = 24, 20.5
	truth := func(p Point, depth int) Truth {
		whole, feedForward, ubatch := max(layers+1-p.Number("gpu_layers"), 0), p.Number("n_cpu_ffn"), p.Number("ubatch")
		cacheMiB := p.Number("context") / 512
		if p["kv"] == "q8_0" {
			cacheMiB *= 8.5 / 16
		}
		threads := math.Pow(16/cmp.Or(p.Number("threads"), 16), 0.6)
		return Truth{
			Overhead: 2, VRAM: 1280 + 0.11*ubatch + (layers-whole)*cacheMiB - 26*whole - feedForwardMiB*feedForward,
			Prefill: 1000 / (0.046 + (4.6+3.7*whole+1.2*feedForward)/ubatch),
			Decode:  1000 / (3.3 + threads*(whole*(4+9*float64(depth)/(7*k))+3.2*feedForward)),
		}
	}
	fixed := "context=" + strconv.Itoa(context)
	const varied = " ubatch=256,512,1024,2048,4096,8192 kv=f16,q8_0 threads=8,12,16 load_mode=auto,none"
	return &Landscape{
		Name: name, Truth: truth, Matrix: fixed + " gpu_layers=999 n_cpu_ffn=fit" + varied, Include: fixed + " gpu_layers=fit n_cpu_ffn=0" + varied,
		Today: fixed + " gpu_layers=8 ubatch=512 kv=f16", Automatic: fixed + " gpu_layers=4 ubatch=512 kv=f16",
		Depths: func(int) []int { return []int{depth} }, Repeats: 3, Generate: 64,
		Guards: receipts.Guards{MinFreeVRAM: 256}, Cores: 16, Layers: layers, ModelMiB: 700, FreeMiB: 1700, Quirk: 0.005,
	}
}

// h100From is h200's sweep on an H100, with the noise that was seen there. It is fitted to 60 launches.
// What 8 threads and a ubatch above 2048 do is assumed.
func h100From() *Landscape {
	l := h200("h100-from", Noise{Prefill: 0.025, Decode: 0.04, Request: 0.04, Drift: 0.01})
	memory := l.Truth
	l.Truth = func(p Point, depth int) Truth {
		t, experts := memory(p, depth), p.Number("n_cpu_moe")
		t.Prefill = 1000 / (0.171 + 15/p.Number("ubatch") + 0.0008*(experts-9))
		t.Decode = 1000 / (3.9 + 1.42*experts*math.Pow(16/cmp.Or(p.Number("threads"), 16), 0.6))
		return t
	}
	return l
}

// FromCommand returns the landscapes that have a baseline to prove a gain over. They count as practice.
func FromCommand() []*Landscape {
	return []*Landscape{
		h200("h200-from-quiet", quiet), h200("h200-from-noisy", Noise{Prefill: 0.04, Decode: 0.12, Request: 0.07, Drift: 0.03}), h100From(),
		Dense("dense-from-deep", 8*k, 7*k), Dense("dense-from-shallow", 16*k, k),
	}
}

// MemoryGrid is the H100's own grid, with the three cases that it did not reach.
func MemoryGrid() *Landscape {
	l := h100("h100-grid", "context=16384,65536 n_cpu_moe=0,4,8,16 kv=f16,q8_0 ubatch=512,4096", receipts.Goal{})
	l.Depths = func(int) []int { return []int{8 * k} }
	return l
}

// Practice returns the landscapes that the search was developed on.
func Practice() []*Landscape {
	const engines, packs = "engine=upstream,fork,ik ", "engine=iu4,fp4,iq4 "
	return []*Landscape{
		rtx3090("rtx-256k-request", engines+"context=262144 n_cpu_moe=42,43,44,45,46,47,48 kv=f16,q8_0 ubatch=1024,2048,4096 mtp=0,1,2", receipts.Goal{}),
		rtx3090("rtx-32k-decode", engines+"context=32768 n_cpu_moe=36,38,40,42,44,46,48 kv=f16,q8_0 ubatch=2048,8192 mtp=0,1,2,3", receipts.Goal{Maximize: "decode"}),
		rtx3090("rtx-mixed-request", "engine=upstream context=32768,262144 n_cpu_moe=42,43,44,45,46,47,48 kv=f16,q8_0 ubatch=1024,2048,4096 mtp=0,1,2 threads=12,14", receipts.Goal{}),
		strixHalo("strix-128k-request", packs+"context=262144 kv=f16,q8_0 ubatch=256,512,1024,2048 mtp=0,2,4,6 threads=8,12,16", receipts.Goal{}),
		h100("h100-64k-request", "context=65536 n_cpu_moe=4,5,6,7,8,10,12,16 kv=f16,q8_0,q4_0 ubatch=512,1024,2048,4096 threads=4,8,16", receipts.Goal{}),
		rtx3090("rtx-context", "engine=upstream context=32768,65536,131072,196608,262144 n_cpu_moe=38,40,42,44,46,48 kv=f16,q8_0 ubatch=1024,4096 mtp=0,2", receipts.Goal{Maximize: "context", MinDecodeTPS: 29, MinPrefillTPS: 900}),
		strixHalo("strix-64k-decode", packs+"context=131072 kv=f16,q8_0 ubatch=256,512,2048 mtp=0,2,3,5,8 threads=6,12,24", receipts.Goal{Maximize: "decode"}),
		strixHalo("strix-128k-decode", packs+"context=262144 kv=f16,q8_0 ubatch=512,1024,2048 mtp=0,1,2,3,4,6 threads=4,8,16", receipts.Goal{Maximize: "decode"}),
	}
}

// KeptAside returns landscapes that had no part in developing the search. One
// that leads to a change in the search moves to Practice.
func KeptAside() []*Landscape {
	const engines, packs = "engine=upstream,fork,ik ", "engine=iu4,fp4,iq4 "
	return []*Landscape{
		rtx3090("rtx-64k-short-request", engines+"context=65536 n_cpu_moe=38,40,42,44,46,48 kv=f16,q8_0 ubatch=1024,2048,4096,8192 mtp=0,1,2", receipts.Goal{Prompt: 16 * k, Generate: 1024}),
		rtx3090("rtx-128k-decode", "engine=upstream,fork context=131072 n_cpu_moe=40,42,44,46,48 kv=f16,q8_0 ubatch=1024,4096 mtp=0,1,2 threads=6,10,14", receipts.Goal{Maximize: "decode"}),
		rtx3090("rtx-128k-prefill", engines+"context=131072 n_cpu_moe=38,39,40,41,42,43,44,45,46,47,48 kv=f16,q8_0 ubatch=1024,2048,4096,8192", receipts.Goal{Maximize: "prefill"}),
		strixHalo("strix-32k-request", packs+"context=131072 kv=f16,q8_0 ubatch=256,512,1024,2048 mtp=0,1,2,3,4,6 threads=8,16", receipts.Goal{Prompt: 32 * k, Generate: 2048}),
		strixHalo("strix-64k-long-answer", packs+"context=131072 kv=q8_0,f16 ubatch=512,1024,4096 mtp=1,2,4,5,6,7 threads=10,16", receipts.Goal{Generate: 8192}),
	}
}
