package synth_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
)

type answer struct {
	Content string
	Timings struct {
		Generated int `json:"predicted_n"`
		Drafted   int `json:"draft_n"`
		Accepted  int `json:"draft_n_accepted"`
	}
}

func complete(t *testing.T, build int, spec synth.Spec, args ...string) (a answer) {
	t.Helper()
	url := enginetest.Start(t, build, enginetest.Model(t, spec), args...)
	response, err := http.Post(url+"/completion", "application/json",
		strings.NewReader(`{"prompt": "Once upon a time", "n_predict": 64, "temperature": 0}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", a)
	return a
}

func TestModelsWriteLettersWithoutEnd(t *testing.T) {
	sharded := synth.Plain()
	sharded.Shards = 3
	for name, test := range map[string]struct {
		oldest int
		spec   synth.Spec
	}{
		"sharded": {6441, sharded}, "granite": {6441, synth.Granite()},
		"sliding": {6441, synth.Sliding()}, "hybrid": {8646, synth.Hybrid()},
	} {
		t.Run(name, func(t *testing.T) {
			for _, build := range []int{test.oldest, enginetest.Newest} {
				a := complete(t, build, test.spec)
				if a.Timings.Generated != 64 || strings.Trim(a.Content, " abcdefghijklmnopqrstuvwxyz") != "" {
					t.Errorf("b%d did not write 64 tokens of letters", build)
				}
			}
		})
	}
}

func TestEagerEOSEndsEarly(t *testing.T) {
	if n := complete(t, enginetest.Newest, synth.EagerEOS()).Timings.Generated; n < 1 || n > 10 {
		t.Errorf("ended after %d tokens", n)
	}
}

func TestSomeDraftsAreAccepted(t *testing.T) {
	for name, a := range map[string]answer{
		"head":  complete(t, enginetest.Newest, synth.MTP(), "--spec-type", "draft-mtp", "--spec-draft-n-max", "2"),
		"model": complete(t, 7700, synth.Plain(), "-md", enginetest.Model(t, synth.Draft()), "--draft-max", "2", "-td", "1"),
	} {
		if a.Timings.Accepted < 16 || a.Timings.Accepted >= a.Timings.Drafted {
			t.Errorf("the draft %s had %d of %d tokens accepted", name, a.Timings.Accepted, a.Timings.Drafted)
		}
	}
}

func TestOnlyTheSpecDecidesTheBytes(t *testing.T) {
	write := func(seed uint64) []byte {
		spec := synth.Draft()
		spec.Seed = seed
		data, err := os.ReadFile(enginetest.Model(t, spec))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if first := write(1); !bytes.Equal(first, write(1)) || bytes.Equal(first, write(2)) {
		t.Error("want the same bytes for one seed, and others for another")
	}
}
