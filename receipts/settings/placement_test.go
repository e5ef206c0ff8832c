package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAnFFNRuleMatchesTheFirstLayersAndReadsBack(t *testing.T) {
	const most = 130
	for layers := 1; layers < most; layers++ {
		rule := FFNRule(layers)
		pattern := regexp.MustCompile(strings.TrimSuffix(rule, "=CPU"))
		for layer := range most {
			for _, tensor := range strings.Fields("ffn_up ffn_down ffn_gate ffn_norm ffn_up_exps ffn_gate_inp attn_q") {
				want := layer < layers && strings.Count(tensor, "_") == 1 && tensor != "ffn_norm" && tensor != "attn_q"
				if pattern.MatchString(fmt.Sprintf("blk.%d.%s.weight", layer, tensor)) != want {
					t.Fatalf("%s should match %s of layer %d: %v", rule, tensor, layer, want)
				}
			}
		}
		if got := WithFFNFlag([]string{"-t", "1", "-ot", rule, "-fa"}); !slices.Equal(got, []string{"-t", "1", "--n-cpu-ffn", strconv.Itoa(layers), "-fa"}) {
			t.Errorf("%s is read as %q", rule, got)
		}
	}
	for _, rule := range []string{"blk.(1[0-4]).ffn_(up|down|gate).weight=CPU", FFNRule(5) + ",output=CPU", "exps=CPU"} {
		if got := WithFFNFlag([]string{"-ot", rule}); got[0] != "-ot" {
			t.Errorf("%s is read as %q", rule, got)
		}
	}
}
