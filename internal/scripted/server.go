// Package scripted is a stand-in for llama-server, for tests of what real
// engines with random weights cannot do: answer a question, think, or fail on
// cue. It knows nothing but the prompt that it is sent.
package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Script says how a server behaves. The zero value answers rightly and at once.
type Script struct {
	Alias, APIKey string
	Context       int // tokens, over all slots
	Slots         int
	// DraftDepth turns drafting on. Steps accept from none to all of a draft.
	DraftDepth int

	Answers Answers
	Think   bool // whatever the request says
	NoReuse bool
	// Blur moves each log-probability by up to this much, as quantizing does.
	Blur float64
	// Fork has the quirks of ik_llama.cpp. A bias lasts until a request gives
	// another, and shows in probabilities, where unlisted tokens count twice. A chat
	// that reaches its limit says that it stopped.
	Fork bool
	// TokenTime and PrefillTime are per token. The server takes at least that
	// long, and its timings report exactly that.
	TokenTime, PrefillTime time.Duration

	// States are kept in StatesDir.
	States    States
	StatesDir string

	// Fault comes after the first token of a prompt of FaultDepth tokens or
	// more, sent to FaultPath if that is set. It logs FaultLine first.
	Fault      Fault
	FaultDepth int
	FaultPath  string
	FaultLine  string
	Log        io.Writer
}

func (s Script) withDefaults() Script {
	s.Alias = cmp.Or(s.Alias, "scripted")
	s.Context = cmp.Or(s.Context, 8192)
	s.Slots = max(s.Slots, 1)
	s.TokenTime = cmp.Or(s.TokenTime, 100*time.Microsecond)
	s.PrefillTime = cmp.Or(s.PrefillTime, 2*time.Microsecond)
	if s.Log == nil {
		s.Log = io.Discard
	}
	return s
}

// Server is an http.Handler that follows a script.
type Server struct {
	script  Script
	mux     *http.ServeMux
	loading atomic.Bool
	slots   chan struct{}

	mu        sync.Mutex
	cache     []int
	restored  bool
	bias      json.RawMessage
	processed int
	drafts    drafts
}

// New returns a server that has finished loading.
func New(script Script) *Server {
	script = script.withDefaults()
	s := &Server{script: script, mux: http.NewServeMux(), slots: make(chan struct{}, script.Slots)}
	s.answer("GET /health", func(request) any { return object{"status": "ok"} })
	s.answer("GET /props", s.props)
	s.answer("GET /v1/models", func(request) any { return object{"data": []object{{"id": script.Alias}}} })
	s.answer("POST /tokenize", tokenized)
	s.answer("POST /detokenize", func(r request) any { return object{"content": detokenize(r.Tokens)} })
	s.answer("POST /apply-template", func(r request) any { return object{"prompt": r.template()} })
	s.mux.HandleFunc("GET /metrics", s.metrics)
	s.handle("POST /slots/0", s.saveOrRestore)
	s.serveStream("/completion", native{})
	s.serveStream("/v1/completions", completions{})
	s.serveStream("/v1/chat/completions", chat{})
	s.serveStream("/v1/responses", responses{})
	return s
}

// Processed counts the prompt tokens that the server has had to compute.
func (s *Server) Processed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processed
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch key := s.script.APIKey; {
	case s.loading.Load():
		refuse(w, http.StatusServiceUnavailable, "Loading model")
	case key != "" && r.URL.Path != "/health" && r.Header.Get("Authorization") != "Bearer "+key:
		refuse(w, http.StatusUnauthorized, "Invalid API Key")
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// object is a JSON object on the wire.
type object = map[string]any

// handle serves a pattern with the request's body decoded.
func (s *Server) handle(pattern string, serve func(http.ResponseWriter, *http.Request, request)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body request
		if data, _ := io.ReadAll(r.Body); len(data) > 0 {
			if err := json.Unmarshal(data, &body); err != nil {
				refuse(w, http.StatusBadRequest, err.Error())
				return
			}
		}
		serve(w, r, body)
	})
}

func (s *Server) answer(pattern string, reply func(request) any) {
	s.handle(pattern, func(w http.ResponseWriter, _ *http.Request, body request) {
		_ = json.NewEncoder(w).Encode(reply(body))
	})
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(failure(status, message))
}

func failure(status int, message string) object {
	return object{"error": object{"code": status, "message": message}}
}

func (s *Server) props(request) any {
	return object{
		"default_generation_settings": object{"n_ctx": s.script.Context / s.script.Slots},
		"total_slots":                 s.script.Slots,
		"model_alias":                 s.script.Alias,
		"build_info":                  "b1-scripted",
		"endpoint_metrics":            true,
		"bos_token":                   "",
		"eos_token":                   piece(endToken),
	}
}

// metrics serves the drafting counters of newer upstream builds.
func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	const prefix = "llamacpp:spec_decode_num_"
	fmt.Fprintf(w, "%sdraft_tokens_total %d\n", prefix, s.drafts.tokens)
	fmt.Fprintf(w, "%saccepted_tokens_total %d\n", prefix, s.drafts.accepted)
	fmt.Fprintf(w, "%sdrafts_total %d\n", prefix, s.drafts.steps)
	for position, count := range s.drafts.acceptedAt {
		fmt.Fprintf(w, "%saccepted_tokens_per_pos_total{position=\"%d\"} %d\n", prefix, position, count)
	}
}
