package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"llamasweep/launcher/gguf/synth"
)

// model is what the JSON files say of a model with the Llama architecture and
// SmolLM's tokenizer.
type model struct {
	name   string
	config struct {
		Layers      uint32  `json:"num_hidden_layers"`
		Context     uint32  `json:"max_position_embeddings"`
		Width       uint32  `json:"hidden_size"`
		FeedForward uint32  `json:"intermediate_size"`
		Heads       uint32  `json:"num_attention_heads"`
		KVHeads     uint32  `json:"num_key_value_heads"`
		Epsilon     float32 `json:"rms_norm_eps"`
		RopeBase    float32 `json:"rope_theta"`
		StartToken  uint32  `json:"bos_token_id"`
		EndToken    uint32  `json:"eos_token_id"`
	}
	tokenizer struct {
		Control []struct{ ID int } `json:"added_tokens"`
		Model   struct {
			IDs    map[string]int `json:"vocab"`
			Merges []string
		}
	}
	chat struct {
		Template string `json:"chat_template"`
	}
}

// keys gives the model's GGUF metadata.
func (m model) keys() []synth.Key {
	const normalToken, controlToken = 1, 3
	texts := make([]string, len(m.tokenizer.Model.IDs))
	classes := make([]int32, len(texts))
	for text, id := range m.tokenizer.Model.IDs {
		texts[id], classes[id] = text, normalToken
	}
	for _, token := range m.tokenizer.Control {
		classes[token.ID] = controlToken
	}
	return []synth.Key{
		{Name: "general.architecture", Value: "llama"},
		{Name: "general.name", Value: path.Base(m.name)},
		{Name: "llama.block_count", Value: m.config.Layers},
		{Name: "llama.context_length", Value: m.config.Context},
		{Name: "llama.embedding_length", Value: m.config.Width},
		{Name: "llama.feed_forward_length", Value: m.config.FeedForward},
		{Name: "llama.attention.head_count", Value: m.config.Heads},
		{Name: "llama.attention.head_count_kv", Value: m.config.KVHeads},
		{Name: "llama.attention.layer_norm_rms_epsilon", Value: m.config.Epsilon},
		{Name: "llama.rope.freq_base", Value: m.config.RopeBase},
		{Name: "tokenizer.ggml.model", Value: "gpt2"},
		{Name: "tokenizer.ggml.pre", Value: "smollm"},
		{Name: "tokenizer.ggml.tokens", Value: texts},
		{Name: "tokenizer.ggml.token_type", Value: classes},
		{Name: "tokenizer.ggml.merges", Value: m.tokenizer.Model.Merges},
		{Name: "tokenizer.ggml.bos_token_id", Value: m.config.StartToken},
		{Name: "tokenizer.ggml.eos_token_id", Value: m.config.EndToken},
		{Name: "tokenizer.ggml.add_bos_token", Value: false},
		{Name: "tokenizer.chat_template", Value: m.chat.Template},
	}
}

// ggufNames turns the name that Transformers gives a tensor into llama.cpp's.
var ggufNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
)

// tensors reads a safetensors file: the length of a JSON header, the header, and
// then the weights.
func (m model) tensors(file []byte) ([]synth.Tensor, error) {
	var header map[string]struct {
		Type  string `json:"dtype"`
		Shape []int
		Span  [2]int `json:"data_offsets"`
	}
	if err := json.NewDecoder(bytes.NewReader(file[min(8, len(file)):])).Decode(&header); err != nil {
		return nil, err
	}
	delete(header, "__metadata__")
	weights := file[8+binary.LittleEndian.Uint64(file):]

	var tensors []synth.Tensor
	for _, name := range slices.Sorted(maps.Keys(header)) {
		entry := header[name]
		if entry.Type != "BF16" || entry.Span[1] > len(weights) {
			return nil, fmt.Errorf("%s is not a whole BF16 tensor", name)
		}
		slices.Reverse(entry.Shape)
		rotated := strings.Contains(name, "q_proj") || strings.Contains(name, "k_proj")
		tensors = append(tensors, synth.Tensor{Name: ggufNames.Replace(name), Shape: entry.Shape, Weights: func(index int, row []float32) {
			if rotated {
				index = m.rotaryRow(index)
			}
			halves := weights[entry.Span[0]+2*index*len(row):]
			for i := range row { // BF16 is the upper half of a float32
				row[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(halves[2*i:])) << 16)
			}
		}})
	}
	return tensors, nil
}

// rotaryRow is where Transformers keeps a row of a query or key matrix. llama.cpp
// rotates neighbouring rows of a head together, and Transformers pairs each row
// of the head's first half with one of its second.
func (m model) rotaryRow(row int) int {
	headWidth := int(m.config.Width / m.config.Heads)
	within := row % headWidth
	return row - within + within/2 + within%2*headWidth/2
}
