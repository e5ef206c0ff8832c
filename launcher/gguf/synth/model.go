package synth

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts"
)

// The shape of a recurrent layer.
const (
	stateSize   = 64
	stateGroups = 2
	convKernel  = 4
)

// model collects the keys and tensors that an architecture's loader asks for.
type model struct {
	Spec
	keys    []Key
	tensors []Tensor
	prefix  string // of the layer being added
}

func build(spec Spec) (*model, error) {
	if slices.ContainsFunc([]int{spec.Width, spec.HeadWidth, spec.FeedForward}, func(n int) bool { return n <= 0 || n%blockSize != 0 }) {
		return nil, errors.New("a model's widths must be multiples of 32")
	}
	if spec.Vocabulary < 512 {
		return nil, errors.New("a model needs a vocabulary of at least 512")
	}
	if spec.MTP && spec.Architecture != HybridMoE {
		return nil, fmt.Errorf("only %s can have an MTP head", HybridMoE)
	}
	m := &model{Spec: spec}
	addLayers, ok := map[Architecture]func(){
		PlainMoE: m.plain, HybridMoE: m.hybrid, GraniteHybrid: m.granite, SlidingWindow: m.sliding,
	}[spec.Architecture]
	if !ok {
		return nil, fmt.Errorf("cannot generate the architecture %q", spec.Architecture)
	}
	m.common()
	m.vocabulary()
	addLayers()
	return m, nil
}

// set gives a key of the architecture, in place of any earlier value.
func (m *model) set(name string, value any) {
	if n, ok := value.(int); ok {
		value = uint32(n)
	}
	name = string(m.Architecture) + "." + name
	m.keys = append(slices.DeleteFunc(m.keys, func(k Key) bool { return k.Name == name }), Key{name, value})
}

func (m *model) add(name string, quantized bool, shape []int, weights Rows) {
	m.tensors = append(m.tensors, Tensor{m.prefix + name, shape, quantized, weights})
}

// matrix adds random weights that multiply their input's size by about gain.
func (m *model) matrix(name string, gain float64, shape ...int) {
	m.add(name+".weight", true, shape, random(m.Seed, m.prefix+name, gain))
}

// exact adds random weights of a kind that engines need unquantized.
func (m *model) exact(name string, shape ...int) {
	m.add(name+".weight", false, shape, random(m.Seed, m.prefix+name, 1))
}

func (m *model) constant(name string, value float64, shape ...int) {
	m.add(name, false, shape, func(_ int, row []float32) {
		for i := range row {
			row[i] = float32(value)
		}
	})
}

func (m *model) norm(name string, shape ...int) { m.constant(name+".weight", 1, shape...) }

func (m *model) common() {
	m.keys = []Key{{"general.architecture", string(m.Architecture)}, {"general.name", receipts.SyntheticModel}}
	m.set("block_count", m.Layers)
	m.set("context_length", m.Context)
	m.set("embedding_length", m.Width)
	m.set("feed_forward_length", m.FeedForward)
	m.set("attention.head_count", m.Heads)
	m.set("attention.head_count_kv", m.KVHeads)
	m.set("attention.key_length", m.HeadWidth)
	m.set("attention.value_length", m.HeadWidth)
	m.set("attention.layer_norm_rms_epsilon", float32(1e-6))
	m.set("rope.freq_base", float32(1e6))
	embeddingGain := 1.0 // the engine scales a SlidingWindow model's embeddings itself
	if m.Architecture != SlidingWindow {
		embeddingGain = math.Sqrt(float64(m.Width))
		m.set("expert_count", m.Experts)
		m.set("expert_used_count", m.ExpertsUsed)
		m.set("expert_feed_forward_length", m.FeedForward)
	}
	m.matrix("token_embd", embeddingGain, m.Width, m.Vocabulary)
	m.norm("output_norm", m.Width)
	words, end := random(m.Seed, "output", m.Sharpness), random(m.Seed, "end", 30*m.Sharpness)
	m.add("output.weight", true, []int{m.Width, m.Vocabulary}, func(token int, row []float32) {
		switch {
		case token >= firstWord:
			words(token, row)
		case token == endToken && m.EagerEOS:
			end(token, row)
		default: // never the likeliest, since a stray byte is invalid UTF-8
			clear(row)
		}
	})
}

// eachLayer begins each of n layers and calls add for the rest of it.
func (m *model) eachLayer(n int, add func(layer int)) {
	for layer := range n {
		m.prefix = fmt.Sprintf("blk.%d.", layer)
		m.norm("attn_norm", m.Width)
		add(layer)
	}
}

// attends reports whether a hybrid's layer uses attention.
func attends(layer int) bool { return layer%4 == 3 }

func (m *model) attention(queries int) {
	m.matrix("attn_q", 1, m.Width, queries*m.HeadWidth)
	m.matrix("attn_k", 1, m.Width, m.KVHeads*m.HeadWidth)
	m.matrix("attn_v", 1, m.Width, m.KVHeads*m.HeadWidth)
	m.matrix("attn_output", m.Mix, m.Heads*m.HeadWidth, m.Width)
	if m.Architecture != GraniteHybrid {
		m.norm("attn_q_norm", m.HeadWidth)
		m.norm("attn_k_norm", m.HeadWidth)
	}
}

func (m *model) feedForward(suffix string, copies int) {
	m.matrix("ffn_gate"+suffix, 1, m.Width, m.FeedForward, copies)
	m.matrix("ffn_up"+suffix, 1, m.Width, m.FeedForward, copies)
	m.matrix("ffn_down"+suffix, m.Mix, m.FeedForward, m.Width, copies)
}

func (m *model) experts(norm string) {
	m.norm(norm, m.Width)
	m.exact("ffn_gate_inp", m.Width, m.Experts)
	m.feedForward("_exps", m.Experts)
}

// recurrent sets the keys for recurrent layers, and returns the width of their
// state and of their convolution.
func (m *model) recurrent(heads int) (inner, conv int) {
	inner = stateSize * heads
	m.set("ssm.conv_kernel", convKernel)
	m.set("ssm.inner_size", inner)
	m.set("ssm.state_size", stateSize)
	m.set("ssm.time_step_rank", heads)
	m.set("ssm.group_count", stateGroups)
	return inner, inner + 2*stateGroups*stateSize
}

func (m *model) plain() {
	m.eachLayer(m.Layers, func(int) {
		m.attention(m.Heads)
		m.experts("ffn_norm")
	})
}

func (m *model) sliding() {
	m.set("attention.sliding_window", 128)
	m.eachLayer(m.Layers, func(int) {
		m.attention(m.Heads)
		m.constant("post_attention_norm.weight", m.Mix, m.Width)
		m.norm("ffn_norm", m.Width)
		m.feedForward("", 1)
		m.constant("post_ffw_norm.weight", m.Mix, m.Width)
	})
}

func (m *model) granite() {
	heads := 2 * m.Width / stateSize
	inner, conv := m.recurrent(heads)
	kvHeads := make([]int32, m.Layers)
	m.eachLayer(m.Layers, func(layer int) {
		if attends(layer) {
			kvHeads[layer] = int32(m.KVHeads)
			m.attention(m.Heads)
		} else {
			m.matrix("ssm_in", 1, m.Width, inner+conv+heads)
			m.exact("ssm_conv1d", convKernel, conv)
			m.constant("ssm_conv1d.bias", 0, conv)
			m.constant("ssm_dt.bias", -1, heads)
			m.constant("ssm_a", -0.05, 1, heads)
			m.constant("ssm_d", 1, 1, heads)
			m.norm("ssm_norm", inner/stateGroups, stateGroups)
			m.matrix("ssm_out", m.Mix, inner, m.Width)
		}
		m.experts("ffn_norm")
	})
	m.set("attention.head_count_kv", kvHeads)
	m.set("logit_scale", float32(1))
}

func (m *model) hybrid() {
	const heads = 4
	inner, conv := m.recurrent(heads)
	rotated := int32(m.HeadWidth / 2)
	m.set("expert_shared_feed_forward_length", m.FeedForward)
	m.set("rope.dimension_count", int(rotated))
	m.set("rope.dimension_sections", []int32{rotated / 4, rotated / 8, rotated / 8, 0})
	m.set("full_attention_interval", 4)
	layers := m.Layers
	if m.MTP {
		layers++
		m.set("block_count", layers)
		m.set("nextn_predict_layers", 1)
	}
	m.eachLayer(layers, func(layer int) {
		if attends(layer) || layer == m.Layers {
			m.attention(2 * m.Heads) // half of the queries are gates
		} else {
			m.matrix("attn_qkv", 1, m.Width, conv)
			m.matrix("attn_gate", 1, m.Width, inner)
			m.exact("ssm_conv1d", convKernel, conv)
			m.constant("ssm_dt.bias", 0, heads)
			m.constant("ssm_a", -0.02, heads)
			m.exact("ssm_beta", m.Width, heads)
			m.exact("ssm_alpha", m.Width, heads)
			m.norm("ssm_norm", stateSize)
			m.matrix("ssm_out", m.Mix, inner, m.Width)
		}
		m.experts("post_attention_norm")
		m.exact("ffn_gate_inp_shexp", m.Width)
		m.feedForward("_shexp", 1)
		if layer == m.Layers {
			m.mtpHead()
		}
	})
}

// mtpHead passes the next token's embedding straight through, so that it guesses
// much as the main layers do.
func (m *model) mtpHead() {
	m.add("nextn.eh_proj.weight", true, []int{2 * m.Width, m.Width}, func(index int, row []float32) {
		clear(row)
		row[index] = 1
	})
	for _, name := range []string{"enorm", "hnorm", "shared_head_norm"} {
		m.norm("nextn."+name, m.Width)
	}
}
