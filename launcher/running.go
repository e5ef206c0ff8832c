package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"
)

// ErrLoading means that a server at a URL is still loading its model.
var ErrLoading = errors.New("it is still loading")

// selfReport is what a running server says of itself, and says again after a
// restart with the same settings. Each kind of server fills in a part.
type selfReport struct {
	Models []struct {
		ID      string `json:"id"`
		Root    string `json:"root"`
		Context int    `json:"max_model_len"`
		Meta    struct {
			Parameters int64 `json:"n_params"`
			Bytes      int64 `json:"size"`
		} `json:"meta"`
	} `json:"data"`
	Path     string `json:"model_path"`
	Build    string `json:"build_info"`
	Slots    int    `json:"total_slots"`
	Defaults struct {
		Context int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

// Serving asks the server at the engine's URL what it runs. The answer is for people
// and for Spec.Identity: it changes with the model, the build and the context.
func (e *Engine) Serving(ctx context.Context) (string, error) {
	var r selfReport
	if err := cmp.Or(e.get(ctx, "/v1/models", &r), e.get(ctx, "/props", &r)); err != nil {
		return "", err
	}
	if len(r.Models) == 0 {
		return "", errors.New("it lists no model; does it need an api_key?")
	}
	name := cmp.Or(r.Path, r.Models[0].ID)
	r.Models = r.Models[:1] // the one that requests name
	return fmt.Sprintf("serving %.100s (%.12s)", path.Base(name), sumOfText(fmt.Sprint(r))), nil
}

// get reads one of the server's endpoints into answer, if it serves that one.
func (e *Engine) get(ctx context.Context, endpoint string, answer any) error {
	key, err := Command{engine: e, env: &caseEnv{entries: entries(e.spec.Env)}}.apiKey()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, serverURL(e.spec.URL)+endpoint, nil)
	if err != nil {
		return errors.Unwrap(err) // the wrapper quotes the URL, which may hold a secret
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	client := http.Client{ // no proxy and no redirect: the key goes to the server alone
		Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusServiceUnavailable:
		return ErrLoading
	case http.StatusOK: // a web page, as some serve for any path, says nothing
		_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(answer)
	}
	return nil
}

// Replaced returns an error if the server is one at a URL, and no longer what it was
// when the case was planned.
func (s *Server) Replaced(ctx context.Context) error {
	e := s.command.engine
	if e.spec.URL == "" || e.spec.Identity == "" {
		return nil
	}
	now, err := e.Serving(ctx)
	if err == nil && now != e.spec.Identity {
		err = fmt.Errorf("it was %s when the run began, and is now %s", e.spec.Identity, now)
	}
	return err
}
