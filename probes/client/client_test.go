package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"llamasweep/internal/scripted"
	"llamasweep/receipts"
)

func scriptedTarget(t *testing.T, handler http.Handler) Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Target{URL: server.URL, Alias: "scripted"}
}

func TestOnlyProgressHoldsOffAStall(t *testing.T) {
	const timeout = 500 * time.Millisecond
	for _, test := range []struct {
		name, line  string // %[1]d counts the lines
		alive, slow bool
		stalls      bool
	}{
		{name: "pings", line: ": %[1]d", stalls: true},
		{name: "stuck batch", line: `data: {"prompt_progress":{"processed":5,"time_ms":%[1]d}}`, stalls: true},
		{name: "batches", line: `data: {"prompt_progress":{"processed":%[1]d}}`},
		{name: "log", line: ": %[1]d", alive: true},
		{name: "earlier prefills were as slow", line: ": %[1]d", slow: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			var lines atomic.Int64
			client := newClient(scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				for start := time.Now(); time.Since(start) < 3*timeout && r.Context().Err() == nil; time.Sleep(timeout / 50) {
					fmt.Fprintf(w, test.line+"\n\n", lines.Add(1))
					w.(http.Flusher).Flush()
				}
				fmt.Fprint(w, `data: {"stop":true,"tokens_evaluated":1,"timings":{"prompt_n":1}}`+"\n\n")
			})))
			client.StallTimeout = timeout
			if test.alive {
				client.Alive = lines.Load
			}
			if test.slow {
				client.pace = pace{3 * timeout, 200}
			}
			_, err := client.Complete(t.Context(), Completion{Prompt: []int{1}})
			if test.stalls && !errors.Is(err, ErrStalled) || !test.stalls && err != nil {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestConnectWaitsForAModelThatIsListedWhileLoading(t *testing.T) {
	server := scripted.New(scripted.Script{})
	var chats atomic.Int64
	target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/models" && chats.Add(1) < 5 {
			http.Error(w, "Loading model", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	}))
	target.API = "openai"
	if _, err := Connect(t.Context(), target); err != nil || server.Processed() == 0 {
		t.Errorf("%v, after %d tokens", err, server.Processed())
	}
}

func TestConnect(t *testing.T) {
	server := scripted.New(scripted.Script{APIKey: "key"})
	var polls atomic.Int64
	target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if polls.Add(1) < 5 {
			http.Error(w, "Loading model", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	}))
	if _, err := Connect(t.Context(), target); err == nil || !strings.Contains(err.Error(), "401: Invalid API Key") {
		t.Errorf("without the key: %v", err)
	}
	target.APIKey = "key"
	if _, err := Connect(t.Context(), target); err != nil || server.Processed() == 0 {
		t.Errorf("%v, after %d tokens", err, server.Processed())
	}
	target.Alias = "ours"
	for _, target.URL = range []string{target.URL, scriptedTarget(t, http.NotFoundHandler()).URL} {
		if _, err := Connect(t.Context(), target); !errors.Is(err, ErrNotOurs) {
			t.Errorf("with another server: %v", err)
		}
	}

	exited := errors.New("exited")
	ctx, cancel := context.WithCancelCause(t.Context())
	loading := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		cancel(exited)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	if _, err := Connect(ctx, loading); !errors.Is(err, exited) {
		t.Errorf("after the server exited: %v", err)
	}
}

func TestAStreamIsReadNoFurtherThanWasAskedFor(t *testing.T) {
	for name, line := range map[string]string{ // %[1]d counts the lines
		"tokens":      `data: {"content":"w%[1]d"}`,
		"batches":     `data: {"prompt_progress":{"processed":%[1]d}}`,
		"last frames": `data: {"stop":true,"timings":{"prompt_n":%[1]d}}`,
		"pings":       ": %[1]d" + strings.Repeat(" ", 1<<20),
	} {
		client := newClient(scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for i := 0; ; i++ {
				if _, err := fmt.Fprintf(w, line+"\n\n", i); err != nil {
					return
				}
			}
		})))
		_, err := client.Complete(t.Context(), Completion{Prompt: []int{1}, Options: Options{Generate: 8}})
		if !strings.Contains(fmt.Sprint(err), "beyond the 8 tokens") {
			t.Errorf("endless %s: %v", name, err)
		}
	}
}

func TestDraftCountersAreReadFromMetrics(t *testing.T) {
	got := parseDraftTotals(strings.NewReader(`# HELP llamacpp:spec_decode_num_drafts_total Drafts.
llamacpp:prompt_tokens_total 7
llamacpp:spec_decode_num_drafts_total 40
llamacpp:spec_decode_num_draft_tokens_total 1.2e+06
llamacpp:spec_decode_num_accepted_tokens_per_pos_total{model="a b",position="1"} 9
`))
	if want := (&receipts.Draft{Tokens: 1_200_000, Steps: new(40), AcceptedAt: []int{0, 9}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := parseDraftTotals(strings.NewReader("llamacpp:prompt_tokens_total 7\n")); got != nil {
		t.Errorf("a page without draft counters gave %+v", got)
	}
}
