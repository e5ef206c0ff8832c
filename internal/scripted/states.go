package scripted

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
)

// States says how a server saves and restores its cache. With "", it does neither.
type States string

// The ways. With the last three, a fresh prompt is not what its samples say.
const (
	StatesWork     States = "work"
	RestoreRefused States = "refused"
	RestoreHangs   States = "hangs" // as on ik_llama.cpp
	RestoreCrashes States = "crashes"
	// RestoreFlatters adds to a cached prompt a fifth faster after a restore.
	RestoreFlatters States = "flatters"
	// LongPromptsDrag takes a fifth longer over a request of longPrompt new tokens.
	LongPromptsDrag States = "drag"
	// LongPromptsFault spares all but fresh prompts of that length the script's Fault.
	LongPromptsFault States = "fault"
)

const longPrompt = 5000

func (s *Server) saveOrRestore(w http.ResponseWriter, r *http.Request, body request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(s.script.StatesDir, body.Filename)
	var err error
	switch states := s.script.States; {
	case states == "" || s.script.StatesDir == "":
		err = http.ErrNotSupported
	case r.URL.Query().Get("action") == "save":
		data, _ := json.Marshal(s.cache)
		err = os.WriteFile(path, data, 0o644)
	case states == RestoreRefused:
		s.cache, err = nil, os.ErrInvalid
	case states == RestoreHangs:
		<-r.Context().Done()
	case states == RestoreCrashes:
		os.Exit(134)
	default:
		data, _ := os.ReadFile(path)
		s.restored, err = true, json.Unmarshal(data, &s.cache)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	_ = json.NewEncoder(w).Encode(object{"id_slot": 0})
}

// actOutStates changes one request's script as States says.
func (s *Server) actOutStates(g *generation) {
	long := len(g.prompt)-g.cached >= longPrompt
	switch states := s.script.States; {
	case states == RestoreFlatters && s.restored && g.cached > 0:
		g.script.PrefillTime -= g.script.PrefillTime / 5
	case states == LongPromptsDrag && long:
		g.script.PrefillTime += g.script.PrefillTime / 5
	case states == LongPromptsFault && (!long || g.cached > 0):
		g.script.Fault = ""
	}
}
