package starter

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// usesGPU reports whether there is a GPU, and the command does not turn it away.
func (o *outline) usesGPU() bool {
	_, device := o.given(settings.Device.Is)
	return o.Machine.HasGPU() && device != "none" && receipts.Or(o.asked.GPULayers, 1) > 0
}

// addPlacement puts as much on the GPU as fits, unless all of the model is there today or rules
// of the user's own place it. It reports whether the CPU is likely to have weights to work on.
func (o *outline) addPlacement() (offloads bool) {
	// crowded is the share of VRAM from which weights leave too little for the cache and buffers.
	const comment, crowded = "the most on the GPU that keeps the guards", 0.7
	args, m := o.command.Args, o.Model
	if !o.usesGPU() {
		return true
	}
	// A rule for all experts would override n_cpu_moe, so only the baseline keeps it.
	if i := matrices.ExpertsRuleAt(args); i >= 0 && m.Experts > 0 && o.asked.CPUMoE == nil {
		o.todayArgs, o.command.Args = args[i:i+2], slices.Concat(args[:i], args[i+2:])
	}
	allLayers := receipts.Or(o.asked.GPULayers, 0) > m.Layers
	offloads = o.todayArgs != nil || settings.KeepsOnCPU(&o.asked) || o.has(settings.AllCPUMoE, settings.OverrideTensor) || o.asked.GPULayers != nil && !allLayers
	likely := offloads || !allLayers && o.VRAMMiB > 0 && m.WeightsMiB > crowded*o.VRAMMiB
	today := func(n *int) string {
		if n == nil || *n == 0 && o.asked.GPULayers == nil { // n_cpu_moe: 0 would switch the server's fitting off
			return ""
		}
		return strconv.Itoa(*n)
	}
	switch {
	case allLayers && !offloads || o.has(settings.OverrideTensor) && o.asked.CPUMoE == nil:
	case m.Layers == 0: // without the model's headers nothing can be estimated
		if n := receipts.Or(o.asked.CPUMoE, 0); n > 0 {
			o.add(axis{name: "n_cpu_moe", today: today(o.asked.CPUMoE), values: counts(max(n-4, 0), max(n-2, 0), n), comment: "fewer is faster, until VRAM runs out"})
		} else if !o.today {
			o.command.Args = []string{"-ngl", "999"}
		}
	case m.Experts > 0:
		if !allLayers {
			o.add(axis{name: "gpu_layers", today: today(o.asked.GPULayers), values: []string{"999"}})
		}
		o.add(axis{name: "n_cpu_moe", today: today(o.asked.CPUMoE), values: []string{"fit"}, comment: comment})
	case likely || o.Search != nil:
		// The CPU is slow at attention over a deep prompt, so it is better given feed-forward weights.
		// Whole layers take their cache along, which pays if little of it is used or it does not fit.
		o.wholeLayersToo = true
		layers := axis{name: "gpu_layers", today: today(o.asked.GPULayers), values: []string{"999"}}
		if allLayers {
			layers.values = []string{layers.today}
		}
		feedForward := axis{name: "n_cpu_ffn", values: []string{"fit"}, comment: comment}
		if flag, _ := o.given(settings.CPUFFN.Is); flag != "" { // its variable is left to the engine, which may ignore it
			feedForward.today = today(o.asked.CPUFFN)
		}
		o.add(layers)
		o.add(feedForward)
	default:
		o.add(axis{name: "gpu_layers", today: today(o.asked.GPULayers), values: []string{"fit"}, comment: comment})
	}
	return likely
}

// addSplit varies how several GPUs share the model: as today or by their sizes, and with a tenth
// of it moved to the first or to the last.
func (o *outline) addSplit() {
	const moved = 0.1
	flag, today := o.given(settings.TensorSplit.Is)
	var shares []float64
	for _, text := range strings.FieldsFunc(today, func(r rune) bool { return r == ',' || r == '/' }) {
		share, _ := strconv.ParseFloat(text, 64) // the server judges it
		shares = append(shares, share)
	}
	modeFlag, mode := o.given(settings.SplitMode.Is)
	chosen := o.has(settings.Device) || mode == "none" || slices.ContainsFunc(o.command.Env, func(entry string) bool { return strings.Contains(entry, "_VISIBLE_DEVICES=") })
	if flag == "" && o.usesGPU() && !chosen {
		for _, gpu := range o.Machine.GPUs {
			shares = append(shares, receipts.Or(gpu.VRAMMiB, 1))
		}
	}
	if len(shares) < 2 || !(slices.Min(shares) > 0) {
		return
	}
	total := 0.0
	for _, share := range shares {
		total += share
	}
	split := func(toFirst float64) string {
		parts := make([]string, len(shares))
		for i, share := range shares {
			shift := map[int]float64{0: toFirst, len(shares) - 1: -toFirst}[i]
			parts[i] = strconv.Itoa(int(math.Round(100 * max(share/total+shift, 0))))
		}
		return strings.Join(parts, ",")
	}
	o.addFlag(cmp.Or(flag, settings.TensorSplit.Flags[0]), today, "each GPU's share", cmp.Or(today, split(0)), split(moved), split(-moved))
	if o.Search != nil {
		o.addFlag(cmp.Or(modeFlag, o.known(settings.SplitMode.Flags...)), mode, "", settings.SplitMode.Tries...)
	}
}

// references returns the include entries, as the text between their braces. Shell writes flags.
// A search on a GPU also gets the server's own fitting, if the engine has it and nothing in the
// command that every case keeps would switch it off.
func (o *outline) references(shell func([]string) string) []string {
	if !o.today && o.Search == nil {
		return nil
	}
	var today, unplaced string
	for _, a := range o.axes {
		if a.today == "" {
			continue
		}
		if today += ", " + a.name + ": " + a.today; !settings.ByAxis(a.name).Places() {
			unplaced += ", " + a.name + ": " + a.today
		}
	}
	if o.todayArgs != nil {
		today += ", args: " + strconv.Quote(shell(o.todayArgs))
	}
	entries := []string{"name: today, baseline: true" + today}
	fit := o.known(settings.Fit.Flags...)
	if fit == "" || !o.usesGPU() || o.has(settings.OverrideTensor, settings.TensorSplit) {
		return entries
	}
	automatic := "name: " + results.AutomaticName
	var cancelled string
	for _, s := range settings.LayersOnCPU {
		if *s.NumberIn(&o.asked) > 0 || s == settings.CPUMoE && o.has(settings.AllCPUMoE) {
			cancelled += ", " + s.Axis + ": 0"
		}
	}
	if cancelled != "" || o.asked.GPULayers != nil {
		unplaced += ", gpu_layers: auto" + cancelled // alone, a 0 would put every layer on the GPU
	}
	if _, value := o.given(settings.Fit.Is); value != "" && value != "on" {
		unplaced += ", " + fit + ": on"
	}
	if unplaced == today {
		return []string{automatic + ", baseline: true" + today}
	}
	return append(entries, automatic+unplaced)
}
