package client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"llamasweep/receipts"
)

func TestTheNamedModelIsFound(t *testing.T) {
	for _, test := range []struct{ wanted, listed, loaded, want string }{
		{"/sweeps/wanted:70b", "newest:8b wanted:70b", "", "wanted:70b"},
		{"/sweeps/coder", "other:latest coder:latest", "", "coder:latest"},
		{"/sweeps/org/coder", "coder org/coder fork/coder", "", "org/coder"},
		{"/models/big-00001-of-00003.gguf", "small big", "", "big"},
		{"/models/big.gguf", "alias", "/srv/big.gguf", "alias"},
		{"", "only", "", "only"},
		{"/models/big.gguf", "alias", "/srv/small.gguf", ""},
		{"/sweeps/coder", "org/coder fork/coder", "", ""},
		{"/sweeps/wanted:70b", "wanted:8b", "", ""},
		{"", "a b", "", ""},
	} {
		var list modelList
		for id := range strings.FieldsSeq(test.listed) {
			list.Models = append(list.Models, listedModel{ID: id})
		}
		got, err := list.find(test.wanted, test.loaded)
		if got.ID != test.want || errors.Is(err, ErrWhichModel) != (test.want == "") {
			t.Errorf("%+v: got %q, %v", test, got.ID, err)
		}
	}
}

func TestAServersIdentityFollowsTheNamedModelAlone(t *testing.T) {
	serving := func(models, props, wanted string) string {
		target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, map[string]string{modelsPath: `{"data":[` + models + `]}`, "/props": props}[r.URL.Path])
		}))
		identity, err := Serving(t.Context(), target.URL, "", []string{wanted})
		if err != nil {
			t.Fatal(err)
		}
		return identity
	}
	alone := serving(`{"id":"a"}`, "", "/a")
	if alone != serving(`{"id":"new"},{"id":"a"}`, "", "/a") || alone == serving(`{"id":"a","max_model_len":9}`, "", "/a") {
		t.Error("a change in the named model, and no other, must change the identity")
	}
	got := serving(`{"id":"a","meta":{"n_params":5,"size":6}}`,
		`{"model_path":"/m/a.gguf","build_info":"b1","total_slots":4,"default_generation_settings":{"n_ctx":512}}`, "")
	if want := "serving a.gguf (" + receipts.Hash([]byte("{[{a  0 {5 6}}] /m/a.gguf b1 4 {512}}"))[:12] + ")"; got != want {
		t.Errorf("stored results know this server as %q, not %q", want, got)
	}
}
