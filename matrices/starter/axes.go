package starter

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// addAxes varies what an expert would on this machine, starting with what usually gains the
// most. Context is the shortest that any case has.
func (o *outline) addAxes(context int) {
	offloads := o.addPlacement()
	o.addUbatch(context)
	o.addDrafting()
	o.addSplit()
	o.addKV()
	if offloads || o.asked.Threads != nil {
		o.addThreads()
	}
	o.addLoadMode(offloads)
	o.addFlashAttention()
}

// tries returns the whole numbers that are worth trying for a setting.
func tries(s *settings.Setting) (numbers []int) {
	for _, text := range s.Tries {
		n, _ := strconv.Atoi(text) // the table's own
		numbers = append(numbers, n)
	}
	return numbers
}

// few returns today's value and others. A search takes them all, and a night only today's, the
// wanted, and as many of the nearest to the setting's usual best as make three.
func (o *outline) few(s *settings.Setting, others []int, wanted ...int) []int {
	if o.Search != nil {
		return append(others, wanted...)
	}
	apart := func(n int) float64 { return math.Abs(math.Log(float64(n) / float64(s.Usual))) }
	slices.SortFunc(others, func(a, b int) int { return cmp.Or(cmp.Compare(apart(a), apart(b)), b-a) })
	for _, n := range others {
		if len(counts(slices.Clone(wanted)...)) < 3 {
			wanted = append(wanted, n)
		}
	}
	return wanted
}

func (o *outline) addUbatch(context int) {
	batch, ubatch := cmp.Or(receipts.Or(o.asked.Batch, 0), settings.DefaultBatch), cmp.Or(receipts.Or(o.asked.Ubatch, 0), settings.DefaultUbatch)
	today := min(ubatch, batch, context)
	if o.asked.Ubatch != nil && today < ubatch {
		o.Notes = append(o.Notes, "Your ubatch of "+strconv.Itoa(ubatch)+" is above the batch or the context, so the server really uses "+strconv.Itoa(today)+".")
	}
	sizes := slices.DeleteFunc(append(tries(settings.Ubatch), max(today/2, 1)), func(size int) bool { return size > context })
	sizes = o.few(settings.Ubatch, sizes, today)
	o.add(axis{name: "ubatch", today: tokens(today)[0], values: tokens(sizes...), comment: "larger prefills faster and takes more memory"})
	if largest := slices.Max(sizes); o.asked.Batch != nil && batch < largest { // a batch that is unset rises by itself
		a := axis{name: "batch", today: tokens(batch)[0], values: tokens(largest), comment: "it must hold the ubatch"}
		if o.Search != nil {
			a.values = tokens(batch, largest)
		}
		o.add(a)
	}
}

// ngramDepth matches the flags that say how many tokens an n-gram table drafts.
var ngramDepth = regexp.MustCompile(`^--spec-ngram-(.*-)?(n-max|size-m)$`)

func (o *outline) addDrafting() {
	const comment = "tokens drafted at a time; 0 is off"
	drafter := map[string]*settings.Setting{"mtp": settings.MTP, "model": settings.Draft}[o.asked.Drafter]
	a, wanted := axis{comment: comment}, []int{0}
	switch depth := receipts.Or(o.asked.DraftDepth, 0); {
	case o.asked.Drafter == "" && o.Model.MTPLayers > 0:
		drafter, a.today = settings.MTP, "0"
	case o.asked.Drafter == "":
		return
	case drafter == nil:
		o.addNgram()
		return
	case depth > 0: // otherwise the baseline keeps the engine's own depth
		a.today, wanted = strconv.Itoa(depth), append(wanted, depth)
	}
	a.name, a.values = drafter.Axis, counts(o.few(drafter, tries(drafter), wanted...)...)
	o.add(a)
	if flag, today := o.given(settings.DraftPMin.Is); o.Search != nil {
		o.addFlag(cmp.Or(flag, o.known(settings.DraftPMin.Flags...)), today, "a draft ends at a token less likely than this", settings.DraftPMin.Tries...)
	}
}

// addNgram varies a drafter that runs no model, and so has no axis of its own.
func (o *outline) addNgram() {
	const comment = "tokens drafted at a time"
	flag, kind := o.given(settings.SpecType.Is)
	if flag == "" {
		o.addFlag(settings.SpecDefault.Flags[0], "true", "drafting on and off", "false")
		return
	}
	o.addFlag(flag, kind, "drafting on and off", "none")
	flag, today := o.given(func(word string) bool { return ngramDepth.MatchString(word) || settings.DraftMax.Is(word) })
	if depth, err := strconv.Atoi(today); err == nil && depth > 0 {
		o.addFlag(flag, today, comment, counts(max(depth/2, 1), depth, depth*2)...)
	} else {
		o.addFlag(o.known("--spec-"+kind+"-n-max", "--spec-"+kind+"-size-m"), "", comment, "48", "64", "96")
	}
}

// addFlag adds the axis of a flag, unless that is "". Today is "" if the command does not give it.
func (o *outline) addFlag(flag, today, comment string, values ...string) {
	if flag == "" {
		return
	}
	number, err := strconv.ParseFloat(today, 64)
	values = slices.Clone(values)
	if i := slices.IndexFunc(values, func(value string) bool {
		other, otherErr := strconv.ParseFloat(value, 64)
		return value == today || err == nil && otherErr == nil && other == number
	}); i >= 0 {
		values[i] = today
	} else if today != "" {
		values = slices.Insert(values, 0, today)
	}
	a := axis{name: flag, comment: comment}
	for _, value := range values {
		if a.values = append(a.values, inList(value)); value == today {
			a.today = inList(value)
		}
	}
	o.add(a)
}

var plainValue = regexp.MustCompile(`^[\w.-]+$`)

// inList writes a value as an item of a YAML list on one line.
func inList(value string) string {
	if plainValue.MatchString(value) {
		return value
	}
	return strconv.QuoteToASCII(value)
}

// addKV adds a smaller cache than today's. For a night it adds f16 to one that is small already.
func (o *outline) addKV() {
	today := cmp.Or(o.asked.KType, "f16")
	if v := cmp.Or(o.asked.VType, "f16"); v != today {
		today += "/" + v
	}
	bits := settings.KVBits(o.asked.KType) + settings.KVBits(o.asked.VType)
	i := slices.IndexFunc(settings.KV.Tries, func(kv string) bool { return 2*settings.KVBits(kv) < bits })
	switch {
	case o.Search != nil && i >= 0:
		o.add(axis{name: "kv", today: today, values: []string{today, settings.KV.Tries[i]}, comment: "the smaller is shown, and wins only under --max-kl"})
	case o.Search == nil && o.asked.FlashAttn != "off":
		other := "f16"
		if i == 0 {
			other = settings.KV.Tries[0]
		}
		o.add(axis{name: "kv", today: today, values: []string{today, other}, comment: "q8_0 takes half the memory of f16, and may be slower at depth"})
	}
}

func (o *outline) addThreads() {
	cpus := cmp.Or(o.CPUs, o.Machine.Cores)
	cores := min(o.Machine.Cores, cpus)
	worthTrying := func(s *settings.Setting) (threads []int) {
		for _, share := range s.CoreShares {
			threads = append(threads, min(max(int(share*float64(cores)), 1), cpus))
		}
		return threads
	}
	if cores < 2 {
		return
	}
	a, threads := axis{name: "threads", comment: "this machine has " + strconv.Itoa(cores) + " cores"}, worthTrying(settings.Threads)
	if o.Search == nil {
		threads = threads[len(threads)-2:]
	}
	if today := receipts.Or(o.asked.Threads, 0); today > 0 {
		if a.today = strconv.Itoa(today); o.Search == nil && today != cores {
			threads = []int{cores}
		}
		threads = append(threads, today)
	}
	a.values = counts(threads...)
	o.add(a)
	// A GPU computes whole batches even of the weights that the CPU holds.
	if flag, today := o.given(settings.BatchThreads.Is); o.Search != nil && (flag != "" || !o.usesGPU()) {
		o.addFlag(cmp.Or(flag, o.known(settings.BatchThreads.Flags...)), today, "threads for the prompt", counts(worthTrying(settings.BatchThreads)...)...)
	}
}

// addLoadMode gives the command's loading flags an axis, since builds spell them differently. It
// tries weights that are not mapped where they travel to a GPU, and fit in RAM with room to spare.
func (o *outline) addLoadMode(offloads bool) {
	const roomy = 0.8
	today := o.asked.LoadMode
	a := axis{name: "load_mode", today: today, values: strings.Fields(today), comment: "how the weights are read"}
	unmapped := map[string]string{"": "none", "auto": "none", "mmap": "none", "mmap+mlock": "mlock"}[today]
	if o.Search != nil && offloads && o.usesGPU() && unmapped != "" && o.Model.WeightsMiB < roomy*receipts.Or(o.Machine.RAMLimitMiB, o.Machine.RAMMiB) {
		a.values = []string{cmp.Or(today, "auto"), unmapped}
	}
	o.add(a)
}

// addFlashAttention tries it on and off. On NVIDIA's GPUs it takes less time and memory, so there
// it is only ever switched on.
func (o *outline) addFlashAttention() {
	nvidia := o.usesGPU() && slices.ContainsFunc(o.Machine.GPUs, func(gpu receipts.GPU) bool { return strings.Contains(gpu.Name, "NVIDIA") })
	quantized := settings.KVBits(o.asked.VType) < settings.KVBits("f16") // which needs it on
	if today := o.asked.FlashAttn; o.Search != nil && !quantized && (today == "off" || !nvidia) {
		a := axis{name: "flash_attn", today: today, values: settings.FlashAttn.Tries}
		if today == "auto" {
			a.today = ""
		}
		o.add(a)
	}
}
