// Package starter writes a first sweep file that fits a night, for a model or for
// the command that someone runs today. Facts about both are its input.
package starter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/matrices"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Facts are what is known of the machine, the engine and the model.
type Facts struct {
	Machine receipts.Machine
	// VRAMMiB is over all GPUs, and zero if unknown.
	VRAMMiB float64
	Home    string
	Model   Model
	// Notes go at the top of the file.
	Notes []string
}

// Model is what a model's headers say; all but Path is zero if they were not read.
type Model struct {
	receipts.Model
	Path   string // empty if the arguments name the model
	Shards int
	// WeightsMiB includes ExpertsMiB. CacheMiB is the f16 KV cache of one token.
	WeightsMiB, ExpertsMiB, CacheMiB float64
}

const (
	// A night holds about this many launches, and at 200 tokens a second, this much prefill.
	nightCases, nightTokens = 48, 48 * 96 * 1024
	// The contexts to try when the user has named none.
	cpuContext, usualContext, longContext = 8 << 10, 32 << 10, 128 << 10
	// reserveMiB is a guess at the VRAM for compute buffers and the desktop.
	reserveMiB = 2048
)

// File is the text of a sweep file, and the notes at its top.
type File struct {
	Text  string
	Notes []string
}

// axis is a line of the matrix. Today is the baseline's value, if it needs one.
type axis struct {
	name, today, comment string
	values               []string
}

// outline is a sweep file before it is written.
type outline struct {
	Facts
	command pasted.Command
	axes    []axis
	// today is set for a sweep around a command in use.
	today bool
	// todayArgs are the flags that only the baseline keeps.
	todayArgs []string
	// context is the mean over the cases, or 0 if only the server knows it.
	context int
}

// add adds an axis. If the night would be too short, only today's value is left of it.
func (o *outline) add(a axis) {
	cases := len(a.values)
	for _, other := range o.axes {
		cases *= len(other.values)
	}
	if cases > 1 && (cases > nightCases || cases*o.context > nightTokens) {
		a.values = strings.Fields(a.today)
	}
	if len(a.values) > 0 {
		o.axes = append(o.axes, a)
	}
}

// ForModel writes a sweep for a model. Engine is empty for llama-server on PATH.
func ForModel(facts Facts, engine []string) (File, error) {
	o := &outline{Facts: facts, command: pasted.Command{Program: engine}}
	contexts := []int{o.fitContext(cpuContext)}
	if o.hasGPU() {
		contexts = []int{o.fitContext(usualContext), o.fitContext(longContext)}
	}
	o.context = (contexts[0] + slices.Max(contexts)) / 2
	o.add(axis{name: "context", values: tokens(contexts...), comment: "put the context that you really use here"})
	offloads := o.addPlacement(contexts[0], slices.Max(contexts))
	o.add(ubatchAxis(0, contexts[0], settings.DefaultUbatch, 4*settings.DefaultUbatch))
	o.addDrafting(receipts.Settings{})
	o.add(kvAxis(receipts.Settings{}))
	if offloads {
		o.add(o.threadsAxis(nil))
	}
	return o.write()
}

// addPlacement decides what goes on the GPU, from the least that could do at the
// short context to what should do at the long one. It reports whether the CPU has
// weights to work on.
func (o *outline) addPlacement(short, long int) (offloads bool) {
	m := o.Model
	if !o.hasGPU() {
		o.Notes = append(o.Notes, "No GPU was found, so this sweep is sized for the CPU.")
		return true
	}
	lacking := func(context int, cacheShare float64) float64 {
		return m.WeightsMiB + m.CacheMiB*float64(context)*cacheShare + reserveMiB - o.VRAMMiB
	}
	// moved is how many layers of that size must leave the GPU.
	moved := func(lackingMiB, allMiB float64) int {
		return min(max(int(lackingMiB/allMiB*float64(m.Layers)+1), 0), m.Layers)
	}
	least, most := lacking(short, 0.5), lacking(long, 1)
	switch {
	case o.VRAMMiB == 0 || m.Layers == 0 || most <= 0 || m.ExpertsMiB == 0 && least <= 0:
		o.command.Args = []string{"-ngl", "999"}
		return false
	case m.ExpertsMiB > 0:
		o.command.Args = []string{"-ngl", "999"}
		low, high := moved(least, m.ExpertsMiB), moved(most+reserveMiB, m.ExpertsMiB)
		o.add(axis{name: "n_cpu_moe", values: counts(low, (low+high)/2, high), comment: "layers with experts on the CPU; the memory edge should lie in here"})
	default:
		low, high := moved(least, m.WeightsMiB), moved(most, m.WeightsMiB+m.CacheMiB*float64(long))
		o.add(axis{name: "gpu_layers", values: counts(m.Layers-low, m.Layers-(low+high)/2, m.Layers-high), comment: "the memory edge should lie in here"})
	}
	return true
}

// ForCommand writes a sweep around a command, whose settings are asked. The
// command itself is the baseline.
func ForCommand(facts Facts, command pasted.Command, asked receipts.Settings) (File, error) {
	o := &outline{Facts: facts, command: command, today: true}
	o.Notes = slices.Concat(command.Notes, facts.Notes)
	context := o.addContext(asked)
	if o.hasGPU() && command.Unit == nil {
		o.Notes = append(o.Notes, "Stop the server that you run today before the sweep, or the cases will not fit beside it.")
	}
	offloads := o.addPlacementAround(asked)
	o.addUbatch(asked, context)
	o.addDrafting(asked)
	o.add(kvAxis(asked))
	if offloads || asked.Threads != nil || slices.ContainsFunc(command.Args, settings.OverrideTensor.Is) {
		o.add(o.threadsAxis(asked.Threads))
	}
	if mode := asked.LoadMode; mode != "" {
		o.add(axis{name: "load_mode", today: mode, values: []string{mode}, comment: "your loading flags, as each build spells them"})
	}
	return o.write()
}

// addPlacementAround varies what the command keeps on the CPU. It reports whether the
// CPU has weights to work on.
func (o *outline) addPlacementAround(asked receipts.Settings) (offloads bool) {
	const fewerIsFaster = "fewer is faster, until VRAM runs out"
	args, layers := o.command.Args, o.Model.Layers
	// A rule for all experts would override n_cpu_moe, so only the baseline keeps it.
	if i := matrices.ExpertsRuleAt(args); i >= 0 && layers > 0 && asked.CPUMoE == nil {
		o.todayArgs = args[i : i+2]
		o.command.Args = slices.Concat(args[:i], args[i+2:])
	}
	cpuMoE, gpuLayers := receipts.Or(asked.CPUMoE, 0), receipts.Or(asked.GPULayers, 0)
	switch {
	case o.todayArgs != nil || slices.ContainsFunc(args, settings.AllCPUMoE.Is):
		if layers > 0 { // the baseline keeps its flag
			o.add(axis{name: "n_cpu_moe", values: counts(max(layers-4, 0), max(layers-2, 0), layers), comment: fewerIsFaster})
		}
	case cpuMoE > 0 && layers > 0 && cpuMoE >= layers: // more would change nothing
		o.add(around("n_cpu_moe", cpuMoE, fewerIsFaster, max(layers-2, 0), max(layers-4, 0)))
	case cpuMoE > 0:
		more := cpuMoE + 2
		if layers > 0 {
			more = min(more, layers)
		}
		o.add(around("n_cpu_moe", cpuMoE, fewerIsFaster, max(cpuMoE-2, 0), more))
	case gpuLayers > 0 && gpuLayers < layers && o.hasGPU():
		o.add(around("gpu_layers", gpuLayers, "more is faster, until VRAM runs out", max(gpuLayers-2, 0), gpuLayers+2))
	default:
		return !o.hasGPU()
	}
	return true
}

// addContext returns the context of every case, or 0 if only the server knows it.
func (o *outline) addContext(asked receipts.Settings) int {
	context, most := receipts.Or(asked.Context, 0), o.Model.TrainContext*max(receipts.Or(asked.Slots, 0), 1)
	switch {
	case asked.Context == nil:
		context = o.fitContext(usualContext)
		o.Notes = append(o.Notes, "Your command sets no context, so the server chooses one. Every case here, the baseline too, uses "+
			tokens(context)[0]+"; change it to what you use.")
	case context == 0:
		context = o.Model.TrainContext
	case most > 0 && context > most && !matrices.Stretches(o.command.Args):
		context = most
		o.Notes = append(o.Notes, "Your context is above what the model was trained for. Every case here, the baseline too, uses "+tokens(most)[0]+".")
	}
	o.context = context
	if context > 0 {
		a := axis{name: "context", today: tokens(context)[0], values: tokens(context)}
		if asked.Context == nil { // a guess, to be mended in one place
			a.today, a.values[0] = "*context", "&context "+a.today
		}
		o.add(a)
	}
	return context
}

func (o *outline) addUbatch(asked receipts.Settings, context int) {
	batch, ubatch := cmp.Or(receipts.Or(asked.Batch, 0), settings.DefaultBatch), cmp.Or(receipts.Or(asked.Ubatch, 0), settings.DefaultUbatch)
	limit := cmp.Or(context, longContext)
	today := min(ubatch, batch, limit)
	if asked.Ubatch != nil && today < ubatch {
		o.Notes = append(o.Notes, "Your ubatch of "+strconv.Itoa(ubatch)+" is above the batch or the context, so the server really uses "+strconv.Itoa(today)+".")
	}
	if asked.Batch != nil {
		limit = min(limit, batch)
	}
	sizes := []int{today}
	for _, size := range []int{today * 2, today * 4, today / 2, today / 4} {
		if size <= min(limit, 8<<10) && size >= 32 && len(sizes) < 3 {
			sizes = append(sizes, size)
		}
	}
	o.add(ubatchAxis(today, limit, sizes...))
}

func ubatchAxis(today, limit int, sizes ...int) axis {
	for i := range sizes {
		sizes[i] = min(sizes[i], limit)
	}
	a := axis{name: "ubatch", values: tokens(sizes...), comment: "larger prefills faster and takes more memory"}
	if today > 0 {
		a.today = tokens(today)[0]
	}
	return a
}

func (o *outline) addDrafting(asked receipts.Settings) {
	const comment = "tokens drafted at a time; 0 is off"
	name := map[string]string{"mtp": "mtp", "model": "draft"}[asked.Drafter]
	switch depth := receipts.Or(asked.DraftDepth, 0); {
	case name != "" && depth > 0:
		other := depth + 1
		if depth > 4 {
			other = depth / 2
		}
		o.add(around(name, depth, comment, 0, other))
	case name != "": // the baseline keeps the engine's own depth
		o.add(axis{name: name, values: counts(0, 2, 4), comment: comment})
	case asked.Drafter == "" && o.Model.MTPLayers > 0:
		o.add(axis{name: "mtp", today: "0", values: counts(0, 2), comment: comment})
	}
}

func kvAxis(asked receipts.Settings) axis {
	if asked.FlashAttn == "off" {
		return axis{}
	}
	today := cmp.Or(asked.KType, "f16")
	if v := cmp.Or(asked.VType, "f16"); v != today {
		today += "/" + v
	}
	other := "q8_0"
	if today == other {
		other = "f16"
	}
	return axis{name: "kv", today: today, values: []string{today, other}, comment: "q8_0 takes half the memory of f16, and may be slower at depth"}
}

func (o *outline) threadsAxis(today *int) axis {
	cores, comment := o.Machine.Cores, "this machine has "+strconv.Itoa(o.Machine.Cores)+" cores"
	fewer := max(cores*3/4, 1)
	switch {
	case cores < 2:
		return axis{}
	case receipts.Or(today, 0) == 0:
		return axis{name: "threads", values: counts(fewer, cores), comment: comment}
	case *today == cores:
		return around("threads", cores, comment, fewer)
	}
	return around("threads", *today, comment, cores)
}

// around returns an axis of today's value and some others.
func around(name string, today int, comment string, others ...int) axis {
	return axis{name: name, today: strconv.Itoa(today), values: counts(append(others, today)...), comment: comment}
}

func (f Facts) hasGPU() bool { return len(f.Machine.GPUs) > 0 || f.Machine.OS == "darwin/arm64" }

func (f Facts) fitContext(context int) int {
	return min(context, cmp.Or(f.Model.TrainContext, context))
}

// counts spells numbers in rising order, each once.
func counts(numbers ...int) (texts []string) {
	slices.Sort(numbers)
	for _, n := range slices.Compact(numbers) {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// tokens is counts with k for round numbers.
func tokens(numbers ...int) []string {
	texts := counts(numbers...)
	for i, text := range texts {
		if n, _ := strconv.Atoi(text); n > 0 && n%1024 == 0 {
			texts[i] = strconv.Itoa(n/1024) + "k"
		}
	}
	return texts
}
