package serverlog

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
)

// settings follows the loading of the target model. The same lines are printed by
// the trial runs of automatic fitting before it, whose weights take no memory, and
// by draft contexts after it.
type settings struct {
	Loaded
	weights weights
	done    bool // the target's context is complete
	// windowed is set while the log describes the cache of the sliding-window layers.
	windowed bool
}

// weights is what the log says about one loading of a model's tensors.
type weights struct {
	buffers, gpuBuffers int
	totalMiB, gpuMiB    float64
	offloadedLayers     *int
}

// isTrial reports whether the loading was only a trial of automatic fitting.
func (w weights) isTrial() bool { return w.buffers > 0 && w.totalMiB == 0 }

var (
	contextValue = regexp.MustCompile(`: +(n_ctx|n_batch|n_ubatch|flash_attn) += (\w+)`)
	kvTypes      = regexp.MustCompile(`\bK \((\w+)\):.* V \((\w+)\):`)
	// latentTypes is ik_llama.cpp's line for a model with MLA, whose second cache may be "not used".
	latentTypes  = regexp.MustCompile(`\bc\^KV \((\w+)\):(?:.* kv\^T \((\w+)\):)?`)
	weightBuffer = regexp.MustCompile(`load_tensors: +(\S+) +(?:model )?buffer size = +([\d.]+)`)
	stateBuffer  = regexp.MustCompile(`(KV|RS|state) buffer size = +([\d.]+)`)
	offloading   = regexp.MustCompile(`offloaded (\d+)/(\d+) layers`)
	slotContext  = regexp.MustCompile(`n_ctx(?:_slot)? ?= ?(\d+)`)
	slotCount    = regexp.MustCompile(`n_slots ?= ?(\d+)`)
	threadCount  = regexp.MustCompile(`n_threads ?= ?(\d+)`)
)

var (
	gpuBuildMarks = []string{"ggml_cuda_init", "loaded CUDA backend", "loaded ROCm backend", "loaded SYCL backend"}
	noGPUMarks    = []string{"no usable GPU found", "not compiled with GPU offload", "failed to initialize CUDA", "failed to initialize ROCm"}
	draftMarks    = []string{"speculative decoding context initialized", "adding speculative implementation", "loading draft model"}
	noDraftMarks  = []string{
		"speculative decoding not supported", "failed to initialize speculative", "no implementations specified for speculative",
	}
)

func containsAny(line string, marks []string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(line, mark) })
}

// figure returns the number in the pattern's first group, or else was.
func figure(pattern *regexp.Regexp, line string, was *int) *int {
	if match := pattern.FindStringSubmatch(line); match != nil {
		return number(match[1])
	}
	return was
}

func number(text string) *int {
	if n, err := strconv.Atoi(text); err == nil {
		return &n
	}
	return nil
}

func (s *settings) read(line string) {
	set := &s.Settings
	s.GPUBuild = s.GPUBuild || containsAny(line, gpuBuildMarks)
	s.HasGPU = s.HasGPU || strings.Contains(line, ": using device ")
	s.Complete = s.Complete || strings.Contains(line, "processing task")
	switch {
	case containsAny(line, noGPUMarks):
		if s.NoGPU = cmp.Or(s.NoGPU, line); s.weights.gpuBuffers == 0 {
			set.GPULayers = new(0)
		}
	case containsAny(line, noDraftMarks):
		s.NoDraft, s.Drafts = line, false
	case containsAny(line, draftMarks):
		s.Drafts = s.NoDraft == ""
	case strings.Contains(line, "exceeds the training context"):
		s.Capped = line
	case strings.Contains(line, "new slot"):
		set.SlotContext = figure(slotContext, line, set.SlotContext)
	case strings.Contains(line, "initializing") && slotCount.MatchString(line):
		set.Slots, s.done = figure(slotCount, line, set.Slots), true
		set.SlotContext = figure(slotContext, line, set.SlotContext)
	case s.done:
	case strings.Contains(line, "n_threads"):
		set.Threads = cmp.Or(set.Threads, figure(threadCount, line, nil)) // a draft model's come later
	case strings.Contains(line, "load_tensors:"):
		s.readWeights(line)
	case strings.Contains(line, "compute buffer size"):
		s.done = set.Context != nil && !s.weights.isTrial()
	case strings.Contains(line, "Flash Attention"):
		set.FlashAttn = cmp.Or(attention(line[strings.LastIndexByte(line, ' ')+1:]), set.FlashAttn)
	case strings.Contains(line, " = "):
		s.readContext(line)
	}
}

func (s *settings) readWeights(line string) {
	w := &s.weights
	if strings.Contains(line, "loading model tensors") {
		*w = weights{}
	}
	if match := offloading.FindStringSubmatch(line); match != nil {
		w.offloadedLayers = number(match[1])
		s.Layers, _ = strconv.Atoi(match[2])
	}
	if match := weightBuffer.FindStringSubmatch(line); match != nil {
		size, _ := strconv.ParseFloat(match[2], 64)
		w.buffers, w.totalMiB = w.buffers+1, w.totalMiB+size
		if !isHostBuffer(match[1]) {
			w.gpuBuffers, w.gpuMiB = w.gpuBuffers+1, w.gpuMiB+size
		}
	}
	// Some builds report offloaded layers though every buffer is the CPU's.
	if w.gpuBuffers > 0 {
		s.Settings.GPULayers, s.Settings.GPUWeightsMiB = w.offloadedLayers, new(int(w.gpuMiB))
	} else if w.buffers > 0 {
		s.Settings.GPULayers, s.Settings.GPUWeightsMiB = new(0), nil
	}
}

func isHostBuffer(name string) bool {
	return strings.HasPrefix(name, "CPU") || strings.HasSuffix(name, "_Host") || name == "BLAS" || name == "AMX"
}

func (s *settings) readContext(line string) {
	set := &s.Settings
	for _, types := range []*regexp.Regexp{kvTypes, latentTypes} {
		if match := types.FindStringSubmatch(line); match != nil && set.KType == "" {
			set.KType, set.VType = match[1], match[2]
		}
	}
	if match := stateBuffer.FindStringSubmatch(line); match != nil {
		size, _ := strconv.ParseFloat(match[2], 64)
		add := func(total *float64) *float64 { return new(math.Round((receipts.Or(total, 0)+size)*100) / 100) } // as exact as the log
		s.StateMiB = add(s.StateMiB)
		if match[1] != "KV" || s.windowed {
			s.CheckpointMiB = add(s.CheckpointMiB)
		}
	}
	if strings.Contains(line, "SWA KV cache, size") {
		s.windowed = !strings.Contains(line, "non-SWA")
	}
	match := contextValue.FindStringSubmatch(line)
	if match == nil {
		return
	}
	switch value := match[2]; match[1] {
	case "n_ctx":
		set.Context, set.KType, set.VType = number(value), "", ""
		s.StateMiB, s.CheckpointMiB, s.windowed = nil, nil, false
	case "n_batch":
		set.Batch = number(value)
	case "n_ubatch":
		set.Ubatch = number(value)
	case "flash_attn":
		set.FlashAttn = attention(value)
	}
}

func attention(word string) string {
	switch word {
	case "1", "enabled", "on", "true":
		return "on"
	case "0", "disabled", "off", "false":
		return "off"
	case "auto":
		return word
	}
	return ""
}
