package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"llamasweep/internal/wait"
)

// Fault is a way to fail in the middle of a stream.
type Fault string

// The faults. Crash ends the process, so it is for the command only.
const (
	Wedge      Fault = "wedge"       // fall silent, while /health stays 200
	ErrorFrame Fault = "error-frame" // send an error inside the 200 stream
	Cut        Fault = "cut"         // end the stream cleanly, without its last frame
	Reset      Fault = "reset"       // drop the connection
	Crash      Fault = "crash"
)

// generation is one request's work.
type generation struct {
	request
	script         Script
	prompt, output []int
	// thought is how many of the output's tokens are thinking.
	thought int
	call    string // the tool whose arguments the answer is
	cached  int
	limited bool
	drafts  drafts
}

type drafts struct {
	tokens, accepted, steps int
	acceptedAt              []int
}

// add counts the drafting of so many generated tokens.
func (d *drafts) add(generated, depth int) {
	if d.acceptedAt == nil {
		d.acceptedAt = make([]int, depth)
	}
	for step, left := 0, generated-1; depth > 0 && left > 0; step++ {
		accepted := min(depth-step%(depth+1), left-1)
		d.tokens, d.accepted, d.steps = d.tokens+depth, d.accepted+accepted, d.steps+1
		for position := range accepted {
			d.acceptedAt[position]++
		}
		left -= accepted + 1
	}
}

// tokenTime is the time that a token takes, which accepted drafts shorten.
func (g *generation) tokenTime() time.Duration {
	decoded := max(len(g.output)-1, 1)
	return g.script.TokenTime * time.Duration(decoded-g.drafts.accepted) / time.Duration(decoded)
}

func (g *generation) prefillTime() time.Duration {
	return g.script.PrefillTime * time.Duration(len(g.prompt)-g.cached)
}

// serveStream serves a path that generates.
func (s *Server) serveStream(path string, endpoint endpoint) {
	s.handle("POST "+path, func(w http.ResponseWriter, r *http.Request, body request) {
		g := &generation{request: body, script: s.script, prompt: body.prompt()}
		room := s.script.Context/s.script.Slots - len(g.prompt)
		if room <= 0 {
			refuse(w, http.StatusBadRequest, "the request exceeds the available context size")
			return
		}
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-r.Context().Done():
			return
		}
		fmt.Fprintln(s.script.Log, "slot launch_slot_: processing task")
		s.keepBias(g)
		g.compose(min(body.limit(), room))
		s.reuseAndCount(g)
		if body.Stream {
			g.stream(w, r, endpoint)
		} else {
			_ = json.NewEncoder(w).Encode(endpoint.last(g))
		}
	})
}

// keepBias gives a request without a bias the last one, as ik_llama.cpp does.
func (s *Server) keepBias(g *generation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.script.Fork && g.LogitBias == nil {
		g.LogitBias = s.bias
	}
	s.bias = g.LogitBias
}

// reuseAndCount reuses what the prompt shares with the last request, and counts the work.
func (s *Server) reuseAndCount(g *generation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.script.NoReuse && (g.CachePrompt == nil || *g.CachePrompt) {
		for g.cached < min(len(s.cache), len(g.prompt)-1) && s.cache[g.cached] == g.prompt[g.cached] {
			g.cached++
		}
	}
	s.actOutStates(g)
	s.cache = slices.Concat(g.prompt, g.output[:len(g.output)-1])
	s.processed += len(g.prompt) - g.cached
	g.drafts.add(len(g.output), s.script.DraftDepth)
	s.drafts.add(len(g.output), s.script.DraftDepth)
}

func (g *generation) stream(w http.ResponseWriter, r *http.Request, endpoint endpoint) {
	w.Header().Set("Content-Type", "text/event-stream")
	wait.Sleep(r.Context(), g.prefillTime())
	begin := time.Now()
	for i := range g.output {
		if wait.Sleep(r.Context(), time.Until(begin.Add(time.Duration(i)*g.tokenTime()))); r.Context().Err() != nil {
			return
		}
		send(w, endpoint.token(g, i))
		if s := g.script; s.Fault != "" && len(g.prompt) >= s.FaultDepth && strings.HasSuffix(r.URL.Path, s.FaultPath) {
			s.fail(w, r)
			return
		}
	}
	send(w, endpoint.last(g))
	if strings.HasSuffix(r.URL.Path, "completions") {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// fail acts out the script's Fault.
func (s Script) fail(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(s.Log, s.FaultLine)
	switch s.Fault {
	case Wedge:
		<-r.Context().Done()
	case ErrorFrame:
		send(w, failure(http.StatusInternalServerError, "scripted failure"))
	case Reset:
		panic(http.ErrAbortHandler)
	case Crash:
		os.Exit(134)
	}
}

func send(w http.ResponseWriter, frame object) {
	data, _ := json.Marshal(frame)
	fmt.Fprintf(w, "data: %s\n\n", data)
	http.NewResponseController(w).Flush()
}
