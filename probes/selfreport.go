package probes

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

	"llamasweep/receipts"
)

const (
	selfReportTimeout  = 30 * time.Second // for each endpoint
	maxSelfReportBytes = 1 << 20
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

// Serving asks a server what it runs. The answer is for people and for an engine's
// identity: it changes with the model, the build and the context.
func Serving(ctx context.Context, url, apiKey string) (string, error) {
	c := newClient(Target{URL: url, APIKey: apiKey})
	var r selfReport
	for _, endpoint := range []string{"/v1/models", "/props"} {
		if err := r.read(ctx, c, endpoint); err != nil {
			return "", err
		}
	}
	if len(r.Models) == 0 {
		return "", errors.New("it lists no model; does it need an api_key?")
	}
	name := cmp.Or(r.Path, r.Models[0].ID)
	r.Models = r.Models[:1] // the one that requests name
	return fmt.Sprintf("serving %.100s (%.12s)", path.Base(name), receipts.Hash(fmt.Append(nil, r))), nil
}

// read adds what one endpoint says, if the server has that one.
func (r *selfReport) read(ctx context.Context, c *Client, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, selfReportTimeout)
	defer cancel()
	err := c.exchange(ctx, endpoint, nil, func(body io.Reader, _ *watchdog) error {
		_ = json.NewDecoder(io.LimitReader(body, maxSelfReportBytes)).Decode(r) // some serve a web page for any path
		return nil
	})
	switch status(err) {
	case 0:
		return err
	case http.StatusServiceUnavailable:
		return ErrLoading
	}
	return nil
}
