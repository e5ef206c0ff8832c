package estimate

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"llamasweep/launcher"
	"llamasweep/launcher/gguf"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

const mib = 1 << 20

// modelSizes is what a model's header says of its memory, under some -ot rules.
type modelSizes struct {
	*gguf.Header
	layers []layerSizes
	// output goes to the GPU before any layer. onGPU and onHost are placed whatever the
	// numbers of layers. All are in MiB.
	output, onGPU, onHost float64
	// The sizes of a token's keys and values in one layer, in numbers.
	keys, values      float64
	heads, vocabulary float64
}

type layerSizes struct {
	experts, feedForward, others float64 // MiB
	attends                      bool    // a recurrent layer's state does not grow with the context
}

// feedForward matches the tensors that n_cpu_ffn places.
var feedForward = regexp.MustCompile(`\.` + settings.FFNTensors + `\.`)

// newModelSizes sorts a model's tensors. rules are the values of -ot, joined by commas.
func newModelSizes(header *gguf.Header, rules string) *modelSizes {
	heads := max(header.Number("attention.head_count"), 1)
	kvHeads := cmp.Or(header.Number("attention.head_count_kv"), heads)
	key := cmp.Or(header.Number("attention.key_length"), header.Number("embedding_length")/heads)
	m := &modelSizes{
		Header: header, layers: make([]layerSizes, min(header.Layers, len(header.Tensors))),
		keys: float64(kvHeads * key), values: float64(kvHeads * cmp.Or(header.Number("attention.value_length"), key)),
		heads: float64(heads), vocabulary: float64(header.Vocabulary),
	}
	deviceOf, embeddings, hasOutput := overrides(rules), 0.0, false
	for _, tensor := range header.Tensors {
		size, index := float64(tensor.Bytes)/mib, -1
		_, _ = fmt.Sscanf(tensor.Name, "blk.%d.", &index) // the others are in no layer
		inLayer := index >= 0 && index < len(m.layers)
		if inLayer && strings.HasSuffix(tensor.Name, ".attn_output.weight") {
			m.layers[index].attends = true
		}
		hasOutput = hasOutput || tensor.Name == "output.weight"
		switch device := deviceOf(tensor.Name); {
		case tensor.Name == "token_embd.weight":
			m.onHost, embeddings = m.onHost+size, size
		case strings.HasPrefix(device, "CPU") || strings.HasSuffix(device, "_Host") || strings.Contains(tensor.Name, "token_embd"):
			m.onHost += size
		case device != "":
			m.onGPU += size
		case !inLayer:
			m.output += size
		case strings.Contains(tensor.Name, "exps"):
			m.layers[index].experts += size
		case feedForward.MatchString(tensor.Name):
			m.layers[index].feedForward += size
		default:
			m.layers[index].others += size
		}
	}
	if !hasOutput { // a copy of the embeddings serves
		m.output += embeddings
	}
	return m
}

// overrides returns a function that names the device to which the first matching rule
// sends a tensor, or "".
func overrides(rules string) func(tensor string) string {
	var patterns []*regexp.Regexp
	var devices []string
	for rule := range strings.SplitSeq(rules, ",") {
		text, device, ok := strings.Cut(rule, "=")
		if pattern, err := regexp.Compile(text); ok && err == nil {
			patterns, devices = append(patterns, pattern), append(devices, device)
		}
	}
	return func(tensor string) string {
		for i, pattern := range patterns {
			if pattern.MatchString(tensor) {
				return devices[i]
			}
		}
		return ""
	}
}

// cacheBits returns the bits of each value in a KV type. One that is unset or unknown counts as f16.
func cacheBits(kvType string) float64 { return cmp.Or(settings.KVBits(kvType), 16) }

// scratch returns the MiB in which CUDA unpacks one layer's quantized cache to 16 bits, for a prompt of some depth.
func (m *modelSizes) scratch(asked *receipts.Settings, depth int) float64 {
	quantized := func(kv string) float64 { return oneIf(cacheBits(kv) < 16) }
	return 2 * float64(depth) * (m.keys*quantized(asked.KType) + m.values*quantized(asked.VType)) / mib
}

// split says whether whole layers, and parts of layers, are on the host beside a GPU. Each changes
// the GPU's compute buffer.
type split struct{ layers, parts bool }

// breakdown works out a server's buffers from the header. The weights are exact. The cache
// is too large for sliding windows, and the compute buffer is rough.
func (m *modelSizes) breakdown(asked *receipts.Settings, gpu bool) (b launcher.Breakdown, onHost split) {
	sideOf := func(onGPU bool) *launcher.Buffers {
		if gpu && onGPU {
			return &b.GPU
		}
		return &b.Host
	}
	context := float64(cmp.Or(receipts.Or(asked.Context, 0), m.TrainContext))
	bits := m.keys*cacheBits(asked.KType) + m.values*cacheBits(asked.VType)
	gpuLayers, cpuMoE, cpuFFN := receipts.Or(asked.GPULayers, len(m.layers)+1), receipts.Or(asked.CPUMoE, 0), receipts.Or(asked.CPUFFN, 0)
	b.Host.Weights = m.onHost
	sideOf(true).Weights += m.onGPU
	sideOf(gpuLayers > 0).Weights += m.output
	for i, layer := range m.layers {
		if i >= len(m.layers)-m.MTPLayers && asked.Drafter != "mtp" {
			continue
		}
		onGPU := len(m.layers)-i < gpuLayers // the last layers go first
		sideOf(onGPU).Weights += layer.others
		sideOf(onGPU && i >= cpuMoE).Weights += layer.experts
		sideOf(onGPU && i >= cpuFFN).Weights += layer.feedForward
		if layer.attends {
			sideOf(onGPU).Cache += context * bits / 8 / mib
		}
		onHost.layers = onHost.layers || gpu && !onGPU
		onHost.parts = onHost.parts || gpu && onGPU && (i < cpuMoE && layer.experts > 0 || i < cpuFFN && layer.feedForward > 0)
	}
	// Each token of a ubatch takes its logits, and a mask over the context in two precisions.
	// Without flash attention it takes every head's scores too.
	bytes := 4*m.vocabulary + 6*context
	if asked.FlashAttn == "off" {
		bytes += 4 * context * m.heads
	}
	sideOf(true).Compute = bytes * min(float64(receipts.Or(asked.Ubatch, settings.DefaultUbatch)), context) / mib
	return b, onHost
}
