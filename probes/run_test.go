package probes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"llamasweep/internal/scripted"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

func TestABufferedStreamGivesNoValidRate(t *testing.T) {
	workload := receipts.Workload{Probes: receipts.Probes{
		Speed: &receipts.SpeedProbe{Generate: 32, Repeats: 1},
		Load:  &receipts.LoadProbe{Streams: []int{1}, Prompt: 64, Generate: 32, Repeats: 1},
	}}
	server := scripted.New(scripted.Script{TokenTime: 4 * time.Millisecond})
	target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		_, _ = whole.Body.WriteTo(w) // the client reports a failure
	}))
	target.API = "openai"
	recorder := &memoryRecorder{}
	if err := runAll(t, target, workload, recorder, 512); err != nil || len(recorder.taken) != 2 {
		t.Fatalf("%d measurements: %v", len(recorder.taken), err)
	}
	for _, m := range recorder.taken {
		if !slices.ContainsFunc(m.Problems, client.IsMistimed) {
			t.Errorf("%s is valid: %s", m.Probe, jsonOf(m))
		}
	}
}

func TestOnlyTimingsThatStayWrongAreInvalid(t *testing.T) {
	for wrong, invalid := range map[int64]bool{7: false, 8: true} {
		var answers atomic.Int64
		target := through(t, scriptedTarget(t, scripted.New(scripted.Script{})), func(stream []byte) []byte {
			if strings.Contains(string(stream), `"predicted_n":12`) && answers.Add(1) <= wrong {
				return decodeMS.ReplaceAll(stream, []byte(`"predicted_ms":1e7`))
			}
			return stream
		})
		recorder := &memoryRecorder{}
		if err := runAll(t, target, speedOnly(receipts.SpeedProbe{Generate: 12, Repeats: 1}), recorder, 512); err != nil {
			t.Fatal(err)
		}
		if m := recorder.taken[0]; (len(m.Problems) > 0) != invalid || !slices.Contains(m.Flags, receipts.FlagAskedAgain) {
			t.Errorf("after %d wrong timings: problems %q, flags %q", wrong, m.Problems, m.Flags)
		}
	}
}

func TestAParsersErrorSpoilsNoProbe(t *testing.T) {
	server := scripted.New(scripted.Script{Slots: 2})
	for _, message := range []string{"Failed to parse input at pos 0", "The model produced output that does not match the expected peg-native format"} {
		target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == client.ChatPath {
				_, _ = io.Copy(io.Discard, r.Body)
				http.Error(w, fmt.Sprintf(`{"error":{"code":500,"message":%q}}`, message), http.StatusInternalServerError)
				return
			}
			server.ServeHTTP(w, r)
		}))
		for _, target.API = range apis {
			probes := smallProbes()
			probes.Fidelity = nil
			for _, m := range measureAll(t, target, probes, 2048) {
				chats := m.Item != client.ResponsesPath && (target.API == "openai" || m.Probe != "speed" && m.Probe != "retrieval")
				if strings.Contains(jsonOf(m), "could not parse") != chats {
					t.Errorf("%s, %s: %s", message, target.API, jsonOf(m))
				}
			}
		}
	}
}

func TestAMistimedPrefillIsNotKeptByAskingAgain(t *testing.T) {
	target := through(t, scriptedTarget(t, scripted.New(scripted.Script{})), func(stream []byte) []byte {
		if strings.Contains(string(stream), `"cache_n":0`) {
			return promptMS.ReplaceAll(stream, []byte(`"prompt_ms":1e7`))
		}
		return stream
	})
	recorder := &memoryRecorder{}
	if err := runAll(t, target, speedOnly(receipts.SpeedProbe{Generate: 12, Repeats: 1}), recorder, 2048); err != nil {
		t.Fatal(err)
	}
	if m := recorder.taken[0]; !slices.ContainsFunc(m.Problems, client.IsMistimed) {
		t.Errorf("it is valid: %s", jsonOf(m))
	}
}
