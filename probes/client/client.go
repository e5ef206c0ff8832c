// Package client talks to one inference server over HTTP. It waits for the server,
// sends requests under a stall timeout, reads their streams no further than was
// asked for, and checks each reply against its request and against our own clock.
//
// What differs between server APIs is behind [Backend].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
)

// Target says where a server is and what is known of it.
type Target struct {
	URL    string // with or without /v1
	APIKey string
	// Alias is the model name that proves the server to be ours; "" proves nothing.
	Alias string
	// Model is the name or the path of the model to ask a server for, where there
	// is no Alias. With "", the server must list only one.
	Model string
	// API names the server's Backend; "" is llama-server's.
	API string
	// Shared marks a server that we did not start, whose cache may hold the
	// prompts of earlier runs.
	Shared bool
	// Tokenizer is equal for servers that must tokenize alike: the hashes of the
	// engine and the model. With "", the text is tokenized on every launch.
	Tokenizer string
	// EndTokens are the ids that end a generation.
	EndTokens []int
	// Settings give the batch, ubatch, placement and drafter that were asked for.
	Settings receipts.Settings
	// StallTimeout is the longest time without progress; 0 is no limit. Progress
	// is a token, a prefilled batch, or a change in Alive, which may be nil.
	StallTimeout time.Duration
	Alive        func() int64
}

// Client talks to one server. Its methods may be called concurrently.
type Client struct {
	Target
	Backend
	// SlotContext and Slots are what /props says; nil if it does not.
	SlotContext, Slots *int
	// ModelPath is the file that the server says it has loaded; "" if it does not say.
	ModelPath string

	http    *http.Client
	modelID string // the server's name for the model, which every request carries
	metrics bool   // /metrics may hold draft counts

	mu      sync.Mutex
	compute time.Duration
	waited  time.Duration
	pace    pace
	held    string // the hash of the prompt that is all the slot holds, if any
}

func newClient(target Target) *Client {
	target.URL = strings.TrimSuffix(strings.TrimRight(target.URL, "/"), "/v1")
	// No proxy and no redirect: prompts and keys go to the target alone. No idle
	// connection either, since one can keep a server from stopping.
	return &Client{Target: target, Backend: BackendOf(target.API), http: &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Connect waits until the server is ready, proves that it is ours, and has it
// generate one token. Only ctx bounds the wait for the model to load.
func Connect(ctx context.Context, target Target) (*Client, error) {
	c := newClient(target)
	if c.Shared {
		c.StallTimeout = 0 // such a server may load the model at the first request that names it
	}
	describe := func(ctx context.Context) error {
		return poll(ctx, func() error { return c.describe(ctx, c) }, isLoading)
	}
	for _, step := range []func(context.Context) error{c.awaitLoad, c.identify, describe, c.FirstToken} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	c.StallTimeout = target.StallTimeout
	return c, nil
}

// ReadBack corrects the Settings by what the server says that it runs. Call it
// before measuring.
func (c *Client) ReadBack(effective receipts.Settings) {
	if effective.Ubatch != nil {
		c.Settings.Batch, c.Settings.Ubatch = effective.Batch, effective.Ubatch
	}
	c.Settings.Context = cmp.Or(c.Settings.Context, effective.Context)
	c.Settings.GPULayers = cmp.Or(effective.GPULayers, c.Settings.GPULayers)
	c.Settings.SamplingSeed = cmp.Or(effective.SamplingSeed, c.Settings.SamplingSeed)
}

// EngineTime is how long the server has computed for this client: by its own
// timings, or by our clock where it gives none.
func (c *Client) EngineTime() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compute
}

// RequestTime is how long this client's requests have been open, from sending one
// to the end of its answer. It includes the EngineTime.
func (c *Client) RequestTime() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waited
}

// poll tries until the error is no sign of loading. It waits a hundredth of the
// time so far, which keeps both the error in the load time and its cost small.
func poll(ctx context.Context, try func() error, loading func(error) bool) error {
	for start := time.Now(); ; {
		if err := try(); err == nil || !loading(err) {
			return err
		}
		if wait.Sleep(ctx, min(max(time.Since(start)/100, time.Millisecond), 40*time.Millisecond)); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (c *Client) awaitLoad(ctx context.Context) error {
	err := poll(ctx, func() error {
		response, err := c.send(ctx, c.readyPath(), nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}, func(err error) bool {
		return errors.Is(err, ErrBroken) || Status(err) >= http.StatusInternalServerError
	})
	if Status(err) == http.StatusNotFound && c.Alias != "" {
		return fmt.Errorf("%w: %w", ErrNotOurs, err)
	} else if Status(err) == http.StatusNotFound && c.TakesTokens() {
		return fmt.Errorf("%w; Ollama, and any other server that is no llama-server, needs api: openai", err)
	}
	return err
}

func isLoading(err error) bool { return Status(err) == http.StatusServiceUnavailable }

// FirstToken proves that the engine computes, which its readiness does not. Some
// servers list their model while they are still loading it.
func (c *Client) FirstToken(ctx context.Context) error {
	err := poll(ctx, func() error { return c.generateOne(ctx, c) }, isLoading)
	if Garbled(err) {
		return nil
	}
	return err
}
