package sweep

import (
	"testing"

	"llamasweep/receipts"
)

func TestADrafterThatAWrapperAddsIsSeen(t *testing.T) {
	for added, want := range map[string]bool{
		receipts.NothingAdded: false, "--threads 4 --draft-max 8": false,
		"--threads 4 -md small.gguf": true, "--spec-type draft-mtp": true, "LLAMA_ARG_MODEL_DRAFT=small.gguf": true,
	} {
		if addsDrafter(added) != want {
			t.Errorf("%s: want %v", added, want)
		}
	}
}
