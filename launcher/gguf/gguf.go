// Package gguf reads what a model's headers say about it, without touching its
// weights. It accepts any tensor type, since forks add their own.
package gguf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// Header describes a model over all its shards.
type Header struct {
	// Model lacks SHA256 and Files. Its Layers include its MTPLayers.
	receipts.Model
	// Shards are the paths of the model's files, the first one first.
	Shards  []string
	Tensors []Tensor
	// CutOff is set when a file ends before one of its tensors begins, as after
	// an interrupted download.
	CutOff bool
	// Vocabulary counts the tokens.
	Vocabulary int

	numbers map[string]int
}

// Tensor is one array of weights.
type Tensor struct {
	Name string
	Type Type
	// Bytes is the room that it takes in its file, padding included.
	Bytes int64

	offset uint64
}

// Number returns a whole number that the header gives for the model's
// architecture, such as "attention.head_count_kv", or zero. For a figure given
// layer by layer it returns the largest.
func (h *Header) Number(key string) int { return h.numbers[h.Architecture+"."+key] }

func (h *Header) hasTensor(name string) bool {
	return slices.ContainsFunc(h.Tensors, func(t Tensor) bool { return t.Name == name })
}

// SpecType returns the --spec-type that the file is made for as a draft model, or ""
// if it is an ordinary model. It follows upstream's own choice.
func (h *Header) SpecType() string {
	switch {
	case h.Architecture == "eagle3":
		return "draft-eagle3"
	case h.Architecture == "dflash" && h.hasTensor("markov_w1.weight"):
		return "draft-dspark"
	case h.Architecture == "dflash":
		return "draft-dflash"
	case h.hasTensor(fmt.Sprintf("blk.%d.nextn.eh_proj.weight", h.Layers-1)):
		return "draft-mtp"
	}
	return ""
}

// Read reads the model whose only or first shard is at path.
func Read(path string) (*Header, error) {
	header, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if header.Shards, err = shardPaths(path, header.numbers["split.no"], header.numbers["split.count"]); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, path := range header.Shards[1:] {
		shard, err := readFile(path)
		if err != nil {
			return nil, fmt.Errorf("the model has %d shards: %w", len(header.Shards), err)
		}
		header.Tensors = append(header.Tensors, shard.Tensors...)
		header.CutOff = header.CutOff || shard.CutOff
	}
	header.LongRoPE = header.hasTensor("rope_factors_long.weight")
	return header, nil
}

var shardSuffix = regexp.MustCompile(`-\d{5}-of-\d{5}\.gguf$`)

func shardPaths(path string, index, count int) ([]string, error) {
	if count <= 1 {
		return []string{path}, nil
	}
	if count > maxShards {
		return nil, fmt.Errorf("the header claims %d shards, and the limit is %d", count, maxShards)
	}
	stem := shardSuffix.ReplaceAllString(path, "")
	paths := make([]string, count)
	for i := range paths {
		paths[i] = fmt.Sprintf("%s-%05d-of-%05d.gguf", stem, i+1, count)
	}
	switch {
	case index != 0:
		return nil, fmt.Errorf("this is shard %d of %d; name the first, %s", index+1, count, paths[0])
	case paths[0] != path:
		return nil, fmt.Errorf("this is the first of %d shards, so its name must end in -00001-of-%05d.gguf", count, count)
	}
	return paths, nil
}

func readFile(path string) (*Header, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name the model's .gguf file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	header, err := parse(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return header, nil
}

// parse reads the header of one file of the given size.
func parse(file io.Reader, size int64) (*Header, error) {
	in := newDecoder(file)
	if magic := in.bytes(4); string(magic) != "GGUF" {
		return nil, errors.New("not a GGUF model: it does not begin with \"GGUF\"; check that its download finished")
	}
	if version := in.uint(4); in.err == nil && version != 2 && version != 3 {
		return nil, fmt.Errorf("its GGUF version is %d; only little-endian versions 2 and 3 can be read", version)
	}
	tensors, keys := in.count("tensors", maxEntries), in.count("keys", maxEntries)
	header := &Header{numbers: map[string]int{}}
	for i := 0; i < keys && in.err == nil; i++ {
		header.readKey(in)
	}
	for i := 0; i < tensors && in.err == nil; i++ {
		header.Tensors = append(header.Tensors, readTensor(in))
	}
	if in.err != nil {
		return nil, in.err
	}
	header.Layers = header.Number("block_count")
	header.Experts = header.Number("expert_count")
	header.TrainContext = header.Number("context_length")
	header.MTPLayers = header.Number("nextn_predict_layers")
	header.addNamedEndTokens()
	alignment := int64(cmp.Or(header.numbers["general.alignment"], 32))
	header.measureTensors(size - (in.offset+alignment-1)/alignment*alignment)
	return header, nil
}

func (h *Header) readKey(in *decoder) {
	key := string(in.text())
	switch kind := in.uint(4); {
	case kind == kindString && key == "general.name":
		h.Name = strings.ToValidUTF8(string(in.text()), "?")
	case kind == kindString && key == "general.architecture":
		h.Architecture = strings.ToValidUTF8(string(in.text()), "?")
	case kind == kindArray:
		h.readArray(in, key)
	default:
		if number, ok := in.scalar(kind); ok {
			h.numbers[key] = number
		}
	}
}

func (h *Header) readArray(in *decoder, key string) {
	kind, length := in.uint(4), in.count("array elements", maxElements)
	vocabulary := key == "tokenizer.ggml.tokens" && kind == kindString
	if vocabulary {
		h.Vocabulary = length
	}
	largest, ends := 0, map[string]int{}
	for id := 0; id < length && in.err == nil; id++ {
		if !vocabulary {
			number, _ := in.scalar(kind)
			largest = max(largest, number)
		} else if text := in.text(); endTexts[string(text)] {
			ends[string(text)] = id
		}
	}
	has := func(text string) bool { _, ok := ends[text]; return ok }
	if has("<|call|>") && has("<|return|>") || has("<|calls|>") && has("<|flush|>") {
		delete(ends, "<|end|>") // in gpt-oss's format it ends only the thinking
	}
	h.EndTokens = slices.AppendSeq(h.EndTokens, maps.Values(ends))
	h.numbers[key] = largest
}

// endTexts are the tokens that llama.cpp stops at whether or not the header
// names them.
var endTexts = map[string]bool{
	"<|eot_id|>": true, "<|eom_id|>": true, "<|im_end|>": true, "<|end|>": true, "<|return|>": true,
	"<|call|>": true, "<|calls|>": true, "<|flush|>": true, "<|endoftext|>": true, "<|end_of_text|>": true,
	"<end_of_turn>": true, "<end_of_utterance>": true, "</s>": true, "<eos>": true, "<turn|>": true,
	"<|tool_response>": true, "<EOT>": true, "_<EOT>": true, "[EOT]": true, "[EOS]": true,
	"<｜end▁of▁sentence｜>": true, "<|fim_pad|>": true, "<fim-pad>": true, "<fim_pad>": true, "<PAD>": true,
	"<|fim_repo|>": true, "<|repo_name|>": true, "<fim-repo>": true, "<REPO>": true, "<reponame>": true,
	"<|file_sep|>": true,
}

func (h *Header) addNamedEndTokens() {
	for _, role := range []string{"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"} {
		if id, ok := h.numbers["tokenizer.ggml."+role+"_token_id"]; ok {
			h.EndTokens = append(h.EndTokens, id)
		}
	}
	slices.Sort(h.EndTokens)
	h.EndTokens = slices.Compact(h.EndTokens)
}

func readTensor(in *decoder) Tensor {
	name := string(in.text())
	in.skip(8 * in.uint(4)) // its shape
	return Tensor{Name: name, Type: Type(in.uint(4)), offset: in.uint(8)}
}

// measureTensors takes sizes from the gaps between offsets, which is right for
// types whose layout we do not know.
func (h *Header) measureTensors(dataBytes int64) {
	slices.SortStableFunc(h.Tensors, func(a, b Tensor) int { return cmp.Compare(a.offset, b.offset) })
	end := uint64(max(dataBytes, 0))
	for i, tensor := range slices.Backward(h.Tensors) {
		if tensor.offset > end || dataBytes <= 0 {
			h.CutOff = true
			continue
		}
		h.Tensors[i].Bytes, end = int64(end-tensor.offset), tensor.offset
	}
}
