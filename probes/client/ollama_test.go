package client

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// The real Ollama of the other tests has no model that thinks, or that stops on demand.
func TestOllamaThinksAndStopsAsItPleases(t *testing.T) {
	var effort string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != ChatPath {
			_, _ = fmt.Fprint(w, `{"version": "0.24.0", "data": [{"id": "m"}], "models": [{"name": "m", "digest": "ab"}]}`)
			return
		}
		var request chatRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		effort = request.Effort
		_, _ = fmt.Fprintf(w, `data: {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 9, "completion_tokens": %d}}`, request.MaxTokens/2)
	}))
	defer server.Close()
	c, err := Connect(t.Context(), Target{URL: server.URL, API: "openai", Shared: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		generate int
		thinking bool
		want     string // the effort, whether it is too short, and the counts of problems and flags
	}{{128, false, `"none" false 0 1`}, {20, true, `"" true 1 0`}} {
		reply, err := c.Chat(t.Context(), Chat{Messages: User("Hi"), Thinking: test.thinking, Options: Options{Generate: test.generate, Exact: true}})
		if got := fmt.Sprintf("%q %v %d %d", effort, reply.EndedEarly, len(reply.Problems), len(reply.Flags)); err != nil || got != test.want {
			t.Errorf("got %s (%v), want %s", got, err, test.want)
		}
	}
}
