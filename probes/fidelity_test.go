package probes

import (
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
)

func fidelityOnly(settings receipts.FidelityProbe) receipts.Workload {
	return receipts.Workload{Probes: receipts.Probes{Fidelity: &settings}}
}

func TestFidelityOfTextWhoseTokensSplitCharacters(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text.txt")
	if err := os.WriteFile(path, []byte(strings.Repeat("港の霧 and the fog\n", 200)), 0o600); err != nil {
		t.Fatal(err)
	}
	workload := fidelityOnly(receipts.FidelityProbe{Positions: 24})
	workload.Corpus = []receipts.Path{receipts.Path(path)}
	if f := measureWorkload(t, realTarget(t, enginetest.Newest, slim(synth.Plain())), workload, &memoryRecorder{}, 256)[0].Fidelity; !f.Whole() || len(f.Positions) != 24 {
		t.Errorf("%s", jsonOf(f))
	}
}

// With a projector, upstream's /v1/completions takes only text.
func TestFidelityNeedsNoOpenAIEndpoint(t *testing.T) {
	target := realTarget(t, enginetest.Newest, slim(synth.Plain()))
	address, err := url.Parse(target.URL)
	if err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	forward := httputil.NewSingleHostReverseProxy(address)
	forward.Transport = &http.Transport{DisableKeepAlives: true} // the server closes a connection after a stream
	routes.Handle("/", forward)
	routes.HandleFunc("/v1/completions", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"message": "type must be string, but is array"}}`, http.StatusBadRequest)
	})
	proxy := httptest.NewServer(routes)
	defer proxy.Close()
	target.URL = proxy.URL
	f := measureWorkload(t, target, fidelityOnly(receipts.FidelityProbe{Positions: 2}), &memoryRecorder{}, 256)[0].Fidelity
	if f == nil || !f.Whole() || f.Positions[1].Actual == nil {
		t.Errorf("%s", jsonOf(f))
	}
}

func TestFidelityUndoesAForksQuirks(t *testing.T) {
	take := func(script scripted.Script) receipts.Distribution {
		target, _ := scriptedServer(t, script)
		return measureWorkload(t, target, fidelityOnly(receipts.FidelityProbe{Positions: 1, Top: 2}), &memoryRecorder{}, 256)[0].Fidelity.Positions[0]
	}
	for _, d := range []receipts.Distribution{take(scripted.Script{}), take(scripted.Script{Fork: true})} {
		for want, logProb := range map[float64]float32{0.5: d.LogProbs[0], 0.25: d.LogProbs[1], math.Exp(-3): *d.Actual} {
			if got := math.Exp(float64(logProb)); math.Abs(got-want) > 1e-6 {
				t.Errorf("a probability of %v, want %v", got, want)
			}
		}
	}
}

func TestFidelityReferenceFileIsCheckedBeforeAnyLaunch(t *testing.T) {
	target, _ := scriptedServer(t, scripted.Script{})
	taken := *measureWorkload(t, target, fidelityOnly(receipts.FidelityProbe{Positions: 2}), &memoryRecorder{}, 256)[0].Fidelity
	saved := func(change func(*receipts.Fidelity)) string {
		changed := taken
		change(&changed)
		return jsonOf(receipts.SavedReference{Format: receipts.Format, Depths: map[int]receipts.Fidelity{256: changed}})
	}
	whole := saved(func(*receipts.Fidelity) {})
	for want, text := range map[string]string{
		"":                 "\ufeff" + whole,
		"not a whole file": whole[:len(whole)/2],
		"another text":     saved(func(f *receipts.Fidelity) { f.TextSHA256 = "other" }),
		"has 1 positions":  saved(func(f *receipts.Fidelity) { f.Positions = f.Positions[:1] }),
		"incomplete":       saved(func(f *receipts.Fidelity) { f.Positions = make([]receipts.Distribution, 2) }),
	} {
		path := filepath.Join(t.TempDir(), "reference.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		suite, _ := New(fidelityOnly(receipts.FidelityProbe{Positions: 2, ReferenceFile: receipts.Path(path)}))
		if _, err := suite.SavedReference(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
