package settings

import (
	"slices"
	"testing"

	"llamasweep/receipts"
)

func TestRowsAreSound(t *testing.T) {
	for _, s := range All {
		for _, name := range slices.Concat(s.Flags, s.Variables) {
			if Spelled(name) != s {
				t.Errorf("%s is in two rows", name)
			}
			if IsFlagName(name) != slices.Contains(s.Flags, name) {
				t.Errorf("%s is in the wrong column", name)
			}
		}
		if s.Axis != "" && (ByAxis(s.Axis) != s || s.Doc == "") {
			t.Errorf("the axis %s is in two rows, or has no Doc", s.Axis)
		}
		// Pruning would take cases that differ in it for equal.
		if s.Sizes() && s.Memory != GrowsByBits && s.Number == nil {
			t.Errorf("%v moves memory, but has no number in the record", s.Flags)
		}
	}
}

func TestValuesInARecord(t *testing.T) {
	record := &receipts.Settings{Ubatch: new(64), FlashAttn: "on"}
	if *Ubatch.NumberIn(record) != 64 || *Batch.NumberIn(record) != 2048 || Context.NumberIn(record) != nil {
		t.Error("a number is the record's, else the default, else nil")
	}
	if Ubatch.TextIn(record) != "64" || FlashAttn.TextIn(record) != "on" || Batch.TextIn(record)+Model.TextIn(record) != "" {
		t.Error("a text is the record's, else empty")
	}
}

func TestWords(t *testing.T) {
	for word, want := range map[string]bool{
		"-c": true, "--ctx_size": true, "--a.b=1 2": true, "-1": false, "-": false, "--": false, "---a": false,
		"--ubatch-size 512": false, "-a/b": false, "c": false, "": false,
	} {
		if IsFlag(word) != want {
			t.Errorf("IsFlag(%q) is not %v", word, want)
		}
	}
	if !Context.Is("--ctx_size") || !NamesModel("-hf") || NamesModel("-md") || !IsSampling("--top_k") || IsSampling("--seed") {
		t.Error("a flag is taken for another")
	}
	if !ChangesSpeed.Match("GGML_CUDA_NO_PINNED") || ChangesSpeed.Match("CUDA_VISIBLE_DEVICES") || !(ChangesSpeed | ChoosesGPU).Match("CUDA_VISIBLE_DEVICES") {
		t.Error("a variable has the wrong traits")
	}
}
