package gguf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
)

// encode lays out values as GGUF does, a string with its length before it.
func encode(values ...any) []byte {
	var out []byte
	for _, value := range values {
		if text, ok := value.(string); ok {
			out = append(binary.LittleEndian.AppendUint64(out, uint64(len(text))), text...)
		} else {
			out, _ = binary.Append(out, binary.LittleEndian, value)
		}
	}
	return out
}

func file(tensors, keys uint64, rest ...any) []byte {
	return encode(append([]any{[]byte("GGUF"), uint32(3), tensors, keys}, rest...)...)
}

// forkModel has a tensor of ik's IQ4_K, one of a type yet to be invented, and an
// end token that only its text gives away.
var forkModel = file(2, 4,
	"general.architecture", uint32(8), "x",
	"x.attention.head_count_kv", uint32(9), uint32(5), uint64(3), []int32{0, 4, 0},
	"tokenizer.ggml.tokens", uint32(9), uint32(8), uint64(3), "a", "<|im_end|>", "stop",
	"tokenizer.ggml.eos_token_id", uint32(4), uint32(2),
	"second", uint32(1), uint64(256), uint32(70), uint64(160),
	"first", uint32(1), uint64(256), uint32(139), uint64(0),
	make([]byte, 256))

func parseBytes(data []byte) (*Header, error) { return parse(bytes.NewReader(data), int64(len(data))) }

func TestFactsOverShards(t *testing.T) {
	spec := synth.MTP()
	spec.Shards = 3
	header, err := Read(enginetest.Model(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	want := receipts.Model{Name: "synthetic", Architecture: "qwen35moe", Layers: 5, Experts: 8, TrainContext: 131072, MTPLayers: 1, EndTokens: []int{2}}
	if !reflect.DeepEqual(header.Model, want) || header.CutOff {
		t.Errorf("got %+v, cut off %v", header.Model, header.CutOff)
	}
	if len(header.Shards) != 3 || filepath.Base(header.Shards[2]) != "model-00003-of-00003.gguf" {
		t.Fatalf("shards: %v", header.Shards)
	}
	last := header.Tensors[slices.IndexFunc(header.Tensors, func(t Tensor) bool { return t.Name == "blk.4.ffn_up_exps.weight" })]
	if last.Type.String() != "Q8_0" || last.Bytes != 256*128*8/32*34 {
		t.Errorf("got %+v", last)
	}

	refused := func(path, want string) {
		t.Helper()
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(header.Shards[1], "shard 2 of 3; name the first, "+header.Shards[0])
	refused(filepath.Dir(header.Shards[0]), "not a file")
	if err := os.Truncate(header.Shards[1], 100_000); err != nil {
		t.Fatal(err)
	}
	if cut, err := Read(header.Shards[0]); err != nil || !cut.CutOff {
		t.Errorf("a short shard went unnoticed: %v", err)
	}
	if err := os.Remove(header.Shards[2]); err != nil {
		t.Fatal(err)
	}
	refused(header.Shards[0], "00003-of-00003.gguf: no such file")
}

func TestAForksModel(t *testing.T) {
	header, err := parseBytes(forkModel)
	if err != nil {
		t.Fatal(err)
	}
	first, second := header.Tensors[0], header.Tensors[1]
	got := fmt.Sprint(first.Type, first.Type.IKOnly(), first.Bytes, second.Type, second.Type.IKOnly(), header.EndTokens, header.Number("attention.head_count_kv"))
	if want := "IQ4_K true 160 type 70 false [1 2] 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheEndOfThinkingIsNoEndToken(t *testing.T) {
	for second, want := range map[string][]int{"<|call|>": {1, 2}, "a": {0, 2}} {
		header, err := parseBytes(file(0, 2, "general.architecture", uint32(8), "x",
			"tokenizer.ggml.tokens", uint32(9), uint32(8), uint64(3), "<|end|>", second, "<|return|>"))
		if err != nil || !slices.Equal(header.EndTokens, want) {
			t.Errorf("with %s: %+v, %v", second, header, err)
		}
	}
}

func TestDamagedHeaders(t *testing.T) {
	for want, data := range map[string][]byte{
		"not a GGUF model":             []byte("version https://git-lfs"),
		"version is 50331648":          []byte("GGUF\x00\x00\x00\x03"),
		"claims 1099511627776 tensors": file(1<<40, 0),
		"1099511627776 array elements": file(0, 1, "k", uint32(9), uint32(0), uint64(1<<40)),
		"past the limit of 256 MiB":    file(0, 1, "k", uint32(8), uint64(1<<63)),
		"type 9 cannot stand here":     file(0, 1, "k", uint32(9), uint32(9), uint64(1)),
		"the file ends there":          forkModel[:100],
	} {
		if _, err := parseBytes(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(forkModel)
	f.Add(file(0, 1, "general.alignment", uint32(4), uint32(0)))
	f.Fuzz(func(t *testing.T, data []byte) {
		header, err := parseBytes(data)
		if err != nil {
			return
		}
		room := int64(len(data))
		for _, tensor := range header.Tensors {
			if room -= tensor.Bytes; tensor.Bytes < 0 || room < 0 {
				t.Fatalf("tensors %+v in a file of %d bytes", header.Tensors, len(data))
			}
		}
	})
}

func BenchmarkReadLargeVocabulary(b *testing.B) {
	spec := synth.Draft()
	spec.Width, spec.Vocabulary = 32, 250_000
	path := enginetest.Model(b, spec)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Read(path); err != nil {
			b.Fatal(err)
		}
	}
}

func TestTypeNames(t *testing.T) {
	if got := fmt.Sprint(Type(42), Type(42).IKOnly(), Type(43)); got != "Q2_0 false type 43" {
		t.Error(got)
	}
}
