package matrices

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"llamasweep/receipts"
)

func TestEveryCountOfEveryProbeIsBounded(t *testing.T) {
	probes, _ := fieldsOf(reflect.TypeFor[receipts.Probes]())
	for _, probe := range probes {
		keys, _ := fieldsOf(probe.Type.Elem())
		for _, key := range keys {
			value := map[reflect.Kind]string{
				reflect.Int: "2000000000", reflect.Slice: "[" + strings.Repeat("1,", maxList) + "1]",
			}[key.Type.Kind()]
			if value == "" {
				continue
			}
			_, err := Parse("s.yaml", fmt.Appendf(nil, "model: m.gguf\nprobes: {%s: {%s: %s}}", probe.key, key.key, value))
			if err == nil || !strings.Contains(err.Error(), "must be at most") {
				t.Errorf("%s.%s: got %.200v", probe.key, key.key, err)
			}
		}
	}
}

func TestProductsAreBoundedAndSeedsAreNot(t *testing.T) {
	for text, refused := range map[string]bool{
		"probes: {load: {streams: [256], prompt: 8000k}}":    true,
		"probes: {reuse: {turns: 1000, turn_tokens: 1000k}}": true,
		"sampling: {seed: 4294967295, top_k: 200000}":        false,
	} {
		if _, err := Parse("s.yaml", []byte("model: m.gguf\n"+text)); (err != nil) != refused {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
