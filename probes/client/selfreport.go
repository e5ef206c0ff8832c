package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"llamasweep/receipts"
)

const (
	selfReportTimeout  = 30 * time.Second // for each endpoint
	maxSelfReportBytes = 1 << 20
)

// ErrLoading means that a server at a URL is still loading its model.
var ErrLoading = errors.New("it is still loading")

// Serving asks a server what it runs as the wanted models, each as in Target.Model.
// The answer is for people and for an engine's identity: it changes with those
// models, the build and the context, and not with a restart or with other models.
func Serving(ctx context.Context, url, apiKey string, wanted []string) (string, error) {
	c := newClient(Target{URL: url, APIKey: apiKey})
	var list modelList
	var p props
	if err := c.readIfServed(ctx, modelsPath, &list); err != nil {
		return "", err
	}
	if err := c.readIfServed(ctx, "/props", &p); err != nil {
		return "", err
	}
	if len(list.Models) == 0 {
		return "", errors.New("it lists no model; does it need an api_key?")
	}
	version, ollama, err := c.readOllama(ctx)
	if err != nil {
		return "", err
	}
	var names, facts []string
	for _, name := range wanted {
		model, err := list.find(name, p.ModelPath)
		if err != nil {
			return "", err
		}
		if model.Router != nil { // its other facts come and go as the model is loaded
			names, facts = append(names, model.ID), append(facts, model.ID+model.Router.Preset)
			continue
		}
		if version != "" { // a name may come to stand for other weights or parameters
			model.Root = ollama.named(model.ID).Digest + version
		}
		names = append(names, path.Base(cmp.Or(p.ModelPath, model.ID)))
		facts = append(facts, fmt.Sprintf("{%s %s %d %v}", model.ID, model.Root, model.Context, model.Meta))
	}
	// Case ids depend on this exact text.
	all := fmt.Appendf(nil, "{%v %s %s %d {%d}}", facts, p.ModelPath, p.Build, receipts.Or(p.Slots, 0), receipts.Or(p.Defaults.Context, 0))
	return fmt.Sprintf("serving %.100s (%.12s)", strings.Join(names, ", "), receipts.Hash(all)), nil
}

// readIfServed decodes what an endpoint says into answer, if the server has that one.
func (c *Client) readIfServed(ctx context.Context, endpoint string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, selfReportTimeout)
	defer cancel()
	err := c.exchange(ctx, endpoint, nil, func(body io.Reader, _ *watchdog) error {
		_ = json.NewDecoder(io.LimitReader(body, maxSelfReportBytes)).Decode(answer) // some serve a web page for any path
		return nil
	})
	switch Status(err) {
	case 0:
		return err
	case http.StatusServiceUnavailable:
		return ErrLoading
	}
	return nil
}
