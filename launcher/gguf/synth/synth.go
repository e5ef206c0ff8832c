// Package synth writes small language models with random weights. They load and
// run in llama-server like real ones, and what they say is nonsense.
package synth

import (
	"fmt"
	"strings"
)

// Architecture is a family of models, by its name in GGUF.
type Architecture string

// The architectures, which differ in how a server can reuse a prompt.
const (
	PlainMoE      Architecture = "qwen3moe"      // attention in every layer
	HybridMoE     Architecture = "qwen35moe"     // recurrent but for every fourth layer; needs a 2026 engine
	GraniteHybrid Architecture = "granitehybrid" // likewise, and loads on older engines
	SlidingWindow Architecture = "gemma3"        // dense, with a short window in most layers
)

// Spec is the shape of a model. Start from one of the functions that return one.
// The same Spec always gives the same bytes, and two that differ only in depth
// share the weights of their common layers.
type Spec struct {
	Architecture Architecture
	Seed         uint64
	Layers       int
	// MTP adds a head for multi-token prediction to a HybridMoE.
	MTP bool
	// Width, HeadWidth and FeedForward are multiples of 32.
	Width, HeadWidth, FeedForward int
	Heads, KVHeads                int
	Experts, ExpertsUsed          int
	Vocabulary                    int // at least 512
	Context                       int // the training context
	// Mix scales what each layer adds to its input. The smaller it is, the more
	// often an MTP head or a shallower model agrees with this one.
	Mix float64
	// Sharpness scales the logits. Servers drop drafts of low probability.
	Sharpness float64
	// EagerEOS makes the end token the likeliest about half the time. Without it,
	// greedy output is ASCII and never ends.
	EagerEOS bool
	// Shards splits the model over that many files.
	Shards int
}

// Plain is a mixture of experts of about 5 MB that every engine loads.
func Plain() Spec {
	return Spec{
		Architecture: PlainMoE, Seed: 1, Layers: 4,
		Width: 256, HeadWidth: 64, FeedForward: 128, Heads: 4, KVHeads: 2, Experts: 8, ExpertsUsed: 2,
		Vocabulary: 1024, Context: 131072, Mix: 0.1, Sharpness: 16,
	}
}

func plainWith(change func(*Spec)) Spec {
	spec := Plain()
	change(&spec)
	return spec
}

// Draft is a draft model that often agrees with Plain.
func Draft() Spec { return plainWith(func(s *Spec) { s.Layers = 2 }) }

// EagerEOS is Plain, but tries to end its answer within a few tokens.
func EagerEOS() Spec { return plainWith(func(s *Spec) { s.EagerEOS = true }) }

// Hybrid is a HybridMoE.
func Hybrid() Spec { return plainWith(func(s *Spec) { s.Architecture = HybridMoE }) }

// MTP is Hybrid with a head whose drafts are often accepted.
func MTP() Spec { return plainWith(func(s *Spec) { s.Architecture, s.MTP = HybridMoE, true }) }

// Granite is a GraniteHybrid.
func Granite() Spec { return plainWith(func(s *Spec) { s.Architecture = GraniteHybrid }) }

// Sliding is a SlidingWindow model. Its sixth layer sees the whole context; older
// engines abort without one that does.
func Sliding() Spec { return plainWith(func(s *Spec) { s.Architecture, s.Layers = SlidingWindow, 6 }) }

// Write writes the model to path, and returns the path to give to a server. That
// differs from path only for a model in shards.
func (s Spec) Write(path string) (string, error) {
	model, err := build(s)
	if err != nil {
		return "", err
	}
	if s.Shards <= 1 {
		return path, WriteFile(path, model.keys, model.tensors)
	}
	name := func(shard int) string {
		return fmt.Sprintf("%s-%05d-of-%05d.gguf", strings.TrimSuffix(path, ".gguf"), shard+1, s.Shards)
	}
	total := len(model.tensors)
	for shard := range s.Shards {
		keys := []Key{{"split.no", uint16(shard)}, {"split.count", uint16(s.Shards)}, {"split.tensors.count", int32(total)}}
		if shard == 0 {
			keys = append(model.keys, keys...)
		}
		if err := WriteFile(name(shard), keys, model.tensors[shard*total/s.Shards:(shard+1)*total/s.Shards]); err != nil {
			return "", err
		}
	}
	return name(0), nil
}
