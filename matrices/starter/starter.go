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
	nightCases, nightTokens = 48, 48 * 96 << 10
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

// draft is a sweep file before it is written.
type draft struct {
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
func (d *draft) add(a axis) {
	cases := len(a.values)
	for _, other := range d.axes {
		cases *= len(other.values)
	}
	if cases > 1 && (cases > nightCases || cases*d.context > nightTokens) {
		a.values = strings.Fields(a.today)
	}
	if len(a.values) > 0 {
		d.axes = append(d.axes, a)
	}
}

// ForModel writes a sweep for a model. Engine is empty for llama-server on PATH.
func ForModel(facts Facts, engine []string) (File, error) {
	d := &draft{Facts: facts, command: pasted.Command{Program: engine}}
	contexts := []int{d.fitContext(cpuContext)}
	if d.hasGPU() {
		contexts = []int{d.fitContext(usualContext), d.fitContext(longContext)}
	}
	d.context = (contexts[0] + slices.Max(contexts)) / 2
	d.add(axis{name: "context", values: tokens(contexts...), comment: "put the context that you really use here"})
	offloads := d.addPlacement(contexts[0], slices.Max(contexts))
	d.add(ubatchAxis(0, contexts[0], settings.DefaultUbatch, 4*settings.DefaultUbatch))
	d.addDrafting(receipts.Settings{})
	d.add(kvAxis(receipts.Settings{}))
	if offloads {
		d.add(d.threadsAxis(nil))
	}
	return d.write()
}

// addPlacement decides what goes on the GPU, from the least that could do at the
// short context to what should do at the long one. It reports whether the CPU has
// weights to work on.
func (d *draft) addPlacement(short, long int) (offloads bool) {
	m := d.Model
	if !d.hasGPU() {
		d.Notes = append(d.Notes, "No GPU was found, so this sweep is sized for the CPU.")
		return true
	}
	lacking := func(context int, cacheShare float64) float64 {
		return m.WeightsMiB + m.CacheMiB*float64(context)*cacheShare + reserveMiB - d.VRAMMiB
	}
	// moved is how many layers of that size must leave the GPU.
	moved := func(lackingMiB, allMiB float64) int {
		return min(max(int(lackingMiB/allMiB*float64(m.Layers)+1), 0), m.Layers)
	}
	least, most := lacking(short, 0.5), lacking(long, 1)
	switch {
	case d.VRAMMiB == 0 || m.Layers == 0 || most <= 0 || m.ExpertsMiB == 0 && least <= 0:
		d.command.Args = []string{"-ngl", "999"}
		return false
	case m.ExpertsMiB > 0:
		d.command.Args = []string{"-ngl", "999"}
		low, high := moved(least, m.ExpertsMiB), moved(most+reserveMiB, m.ExpertsMiB)
		d.add(axis{name: "n_cpu_moe", values: counts(low, (low+high)/2, high), comment: "layers with experts on the CPU; the memory edge should lie in here"})
	default:
		low, high := moved(least, m.WeightsMiB), moved(most, m.WeightsMiB+m.CacheMiB*float64(long))
		d.add(axis{name: "gpu_layers", values: counts(m.Layers-low, m.Layers-(low+high)/2, m.Layers-high), comment: "the memory edge should lie in here"})
	}
	return true
}

// ForCommand writes a sweep around a command, whose settings are asked. The
// command itself is the baseline.
func ForCommand(facts Facts, command pasted.Command, asked receipts.Settings) (File, error) {
	const fewerMoE = "fewer is faster, until VRAM runs out"
	d := &draft{Facts: facts, command: command, today: true}
	d.Notes = slices.Concat(command.Notes, facts.Notes)
	context := d.addContext(asked)
	offloads := !d.hasGPU()
	if !offloads && command.Unit == nil {
		d.Notes = append(d.Notes, "Stop the server that you run today before the sweep, or the cases will not fit beside it.")
	}
	if i := matrices.ExpertsRuleAt(command.Args); i >= 0 && d.Model.Layers > 0 && asked.CPUMoE == nil { // it would override n_cpu_moe
		d.todayArgs, d.command.Args = command.Args[i:i+2], slices.Concat(command.Args[:i], command.Args[i+2:])
	}
	layers := cmp.Or(d.Model.Layers, 1<<10)
	switch moe, gpu := receipts.Or(asked.CPUMoE, 0), receipts.Or(asked.GPULayers, 0); {
	case d.todayArgs != nil || slices.ContainsFunc(command.Args, settings.AllCPUMoE.Is):
		if all := d.Model.Layers; all > 0 { // the baseline keeps its flag
			d.add(axis{name: "n_cpu_moe", values: counts(max(all-4, 0), max(all-2, 0), all), comment: fewerMoE})
		}
		offloads = true
	case moe > 0:
		fewer, other := min(moe, layers)-2, min(moe+2, layers)
		if moe >= layers { // more would change nothing
			other = fewer - 2
		}
		d.add(around("n_cpu_moe", moe, fewerMoE, max(fewer, 0), max(other, 0)))
		offloads = true
	case gpu > 0 && gpu < d.Model.Layers && !offloads:
		d.add(around("gpu_layers", gpu, "more is faster, until VRAM runs out", max(gpu-2, 0), gpu+2))
		offloads = true
	}
	d.addUbatch(asked, context)
	d.addDrafting(asked)
	d.add(kvAxis(asked))
	if offloads || asked.Threads != nil || slices.ContainsFunc(command.Args, matrices.IsTensorFlag) {
		d.add(d.threadsAxis(asked.Threads))
	}
	if mode := asked.LoadMode; mode != "" {
		d.add(axis{name: "load_mode", today: mode, values: []string{mode}, comment: "your loading flags, as each build spells them"})
	}
	return d.write()
}

// addContext returns the context of every case, or 0 if only the server knows it.
func (d *draft) addContext(asked receipts.Settings) int {
	context, most := receipts.Or(asked.Context, 0), d.Model.TrainContext*max(receipts.Or(asked.Slots, 0), 1)
	switch {
	case asked.Context == nil:
		context = d.fitContext(usualContext)
		d.Notes = append(d.Notes, "Your command sets no context, so the server chooses one. Every case here, the baseline too, uses "+
			tokens(context)[0]+"; change it to what you use.")
	case context == 0:
		context = d.Model.TrainContext
	case most > 0 && context > most && !matrices.Stretches(d.command.Args):
		context = most
		d.Notes = append(d.Notes, "Your context is above what the model was trained for. Every case here, the baseline too, uses "+tokens(most)[0]+".")
	}
	if d.context = context; context > 0 {
		a := axis{name: "context", today: tokens(context)[0], values: tokens(context)}
		if asked.Context == nil { // a guess, to be mended in one place
			a.today, a.values[0] = "*context", "&context "+a.today
		}
		d.add(a)
	}
	return context
}

func (d *draft) addUbatch(asked receipts.Settings, context int) {
	batch, ubatch := cmp.Or(receipts.Or(asked.Batch, 0), settings.DefaultBatch), cmp.Or(receipts.Or(asked.Ubatch, 0), settings.DefaultUbatch)
	limit := cmp.Or(context, longContext)
	today := min(ubatch, batch, limit)
	if asked.Ubatch != nil && today < ubatch {
		d.Notes = append(d.Notes, "Your ubatch of "+strconv.Itoa(ubatch)+" is above the batch or the context, so the server really uses "+strconv.Itoa(today)+".")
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
	d.add(ubatchAxis(today, limit, sizes...))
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

func (d *draft) addDrafting(asked receipts.Settings) {
	const comment = "tokens drafted at a time; 0 is off"
	name := map[string]string{"mtp": "mtp", "model": "draft"}[asked.Drafter]
	switch depth := receipts.Or(asked.DraftDepth, 0); {
	case name != "" && depth > 0:
		other := depth + 1
		if depth > 4 {
			other = depth / 2
		}
		d.add(around(name, depth, comment, 0, other))
	case name != "": // the baseline keeps the engine's own depth
		d.add(axis{name: name, values: counts(0, 2, 4), comment: comment})
	case asked.Drafter == "" && d.Model.MTPLayers > 0:
		d.add(axis{name: "mtp", today: "0", values: counts(0, 2), comment: comment})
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

func (d *draft) threadsAxis(today *int) axis {
	cores, comment := d.Machine.Cores, "this machine has "+strconv.Itoa(d.Machine.Cores)+" cores"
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
