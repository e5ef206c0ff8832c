package synth

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/google/renameio/v2"
)

const (
	blockSize = 32 // weights that share a scale in Q8_0
	alignment = 32 // bytes, for each tensor
)

var little = binary.LittleEndian

// Key is an entry of a GGUF file's metadata.
type Key struct {
	Name  string
	Value any // of a type that appendValue knows
}

// Rows fills in a tensor's weights. It is called for each row in order.
type Rows func(index int, row []float32)

// Tensor is a tensor of a GGUF file.
type Tensor struct {
	Name      string
	Shape     []int // the length of a row first
	Quantized bool  // Q8_0, or else F32
	Weights   Rows
}

// random gives weights that depend only on the seed and the name.
func random(seed uint64, name string, gain float64) Rows {
	sum := sha256.Sum256([]byte(name))
	source := rand.New(rand.NewPCG(seed, little.Uint64(sum[:])))
	return func(_ int, row []float32) {
		spread := float32(gain * math.Sqrt(12/float64(len(row))))
		for i := range row {
			row[i] = (source.Float32() - 0.5) * spread
		}
	}
}

func (t Tensor) layout() (rows, rowBytes int) {
	rows = 1
	for _, n := range t.Shape[1:] {
		rows *= n
	}
	if t.Quantized {
		return rows, t.Shape[0] / blockSize * (2 + blockSize)
	}
	return rows, 4 * t.Shape[0]
}

func padding(size int) []byte { return make([]byte, -size&(alignment-1)) }

// WriteFile writes a GGUF file, which appears only once it is whole.
func WriteFile(path string, keys []Key, tensors []Tensor) error {
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	out := bufio.NewWriterSize(file, 1<<20)
	_, _ = out.Write(header(keys, tensors)) // Flush reports the first error
	var encoded []byte
	for _, t := range tensors {
		rows, rowBytes := t.layout()
		row := make([]float32, t.Shape[0])
		for index := range rows {
			t.Weights(index, row)
			if t.Quantized {
				encoded = appendQ8(encoded[:0], row)
			} else {
				encoded = appendFixed(encoded[:0], row)
			}
			_, _ = out.Write(encoded)
		}
		_, _ = out.Write(padding(rows * rowBytes))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func header(keys []Key, tensors []Tensor) []byte {
	out := appendFixed([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(keys)))
	for _, k := range keys {
		out = appendValue(appendText(out, k.Name), k.Value)
	}
	offset := 0
	for _, t := range tensors {
		out = appendFixed(appendText(out, t.Name), uint32(len(t.Shape)))
		for _, n := range t.Shape {
			out = appendFixed(out, uint64(n))
		}
		out = appendFixed(out, map[bool]uint32{false: 0, true: 8}[t.Quantized], uint64(offset))
		rows, rowBytes := t.layout()
		offset += rows*rowBytes + len(padding(rows*rowBytes))
	}
	return append(out, padding(len(out))...)
}

func appendFixed(out []byte, values ...any) []byte {
	for _, value := range values {
		out, _ = binary.Append(out, little, value) // fails only for types of no fixed size
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(little.AppendUint64(out, uint64(len(text))), text...)
}

// appendValue appends GGUF's number for the value's type, and the value.
func appendValue(out []byte, value any) []byte {
	const u16, u32, i32, f32, boolean, text, array uint32 = 2, 4, 5, 6, 7, 8, 9
	switch v := value.(type) {
	case uint16:
		return appendFixed(out, u16, v)
	case uint32:
		return appendFixed(out, u32, v)
	case int32:
		return appendFixed(out, i32, v)
	case float32:
		return appendFixed(out, f32, v)
	case bool:
		return appendFixed(out, boolean, v)
	case string:
		return appendText(appendFixed(out, text), v)
	case []int32:
		return appendFixed(out, array, i32, uint64(len(v)), v)
	case []float32:
		return appendFixed(out, array, f32, uint64(len(v)), v)
	case []string:
		out = appendFixed(out, array, text, uint64(len(v)))
		for _, s := range v {
			out = appendText(out, s)
		}
		return out
	}
	panic(fmt.Sprintf("no GGUF type for %T", value))
}

// appendQ8 appends blocks of a scale and 32 signed bytes. Each scale is a power
// of two, which is exact in half precision.
func appendQ8(out []byte, row []float32) []byte {
	for ; len(row) > 0; row = row[blockSize:] {
		var largest float32
		for _, w := range row[:blockSize] {
			largest = max(largest, w, -w)
		}
		_, exponent := math.Frexp(float64(largest) / 127)
		exponent = max(exponent, -14) // the smallest normal half
		out = little.AppendUint16(out, uint16(exponent+15)<<10)
		inverse := math.Ldexp(1, -exponent)
		for _, w := range row[:blockSize] {
			out = append(out, byte(int8(math.RoundToEven(float64(w)*inverse))))
		}
	}
	return out
}
