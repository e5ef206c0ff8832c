package probes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"llamasweep/receipts"
)

// maxFrame bounds one frame or response. The largest real one echoes a prompt.
const maxFrame = 64 << 20

// Target says where a server is and what is known of it.
type Target struct {
	URL    string // with or without /v1
	APIKey string
	// Alias is the model name that proves the server to be ours; "" proves nothing.
	Alias string
	// OpenAI limits the client to /v1, and its figures to our own clock.
	OpenAI bool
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
	// Model is the name that requests to /v1 carry.
	Model string
	// SlotContext and Slots are what /props says; nil if it does not.
	SlotContext, Slots *int

	http    *http.Client
	metrics bool // /metrics may hold draft counts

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
	return &Client{Target: target, http: &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Connect waits until the server is ready, proves that it is ours, and has it
// generate one token. Only ctx bounds the wait for the model to load.
func Connect(ctx context.Context, target Target) (*Client, error) {
	c := newClient(target)
	for _, step := range []func(context.Context) error{c.awaitLoad, c.identify, c.readProps, c.firstToken} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// ReadBack corrects the Settings by what the server says that it runs. Call it
// before Suite.Run.
func (c *Client) ReadBack(effective receipts.Settings) {
	if effective.Ubatch != nil {
		c.Settings.Batch, c.Settings.Ubatch = effective.Batch, effective.Ubatch
	}
	c.Settings.GPULayers = cmp.Or(effective.GPULayers, c.Settings.GPULayers)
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
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(max(time.Since(start)/100, time.Millisecond), 40*time.Millisecond)):
		}
	}
}

func (c *Client) awaitLoad(ctx context.Context) error {
	path := "/health"
	if c.OpenAI {
		path = "/v1/models"
	}
	err := poll(ctx, func() error {
		response, err := c.send(ctx, path, nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}, func(err error) bool {
		return errors.Is(err, ErrBroken) || status(err) >= http.StatusInternalServerError
	})
	if status(err) == http.StatusNotFound && c.Alias != "" {
		return fmt.Errorf("%w: %w", ErrNotOurs, err)
	}
	return err
}

func (c *Client) identify(ctx context.Context) error {
	var models struct {
		Data []struct {
			ID      string   `json:"id"`
			Aliases []string `json:"aliases"`
		} `json:"data"`
	}
	if err := c.call(ctx, "/v1/models", nil, &models); err != nil {
		return err
	}
	var names []string
	for _, model := range models.Data {
		names = append(append(names, model.ID), model.Aliases...)
	}
	if c.Alias != "" && !slices.Contains(names, c.Alias) {
		return fmt.Errorf("%w: it serves %q, not %q", ErrNotOurs, names, c.Alias)
	}
	if c.Model = c.Alias; c.Model == "" && len(names) > 0 {
		c.Model = names[0]
	}
	return nil
}

func (c *Client) readProps(ctx context.Context) error {
	if c.OpenAI {
		return nil
	}
	var props struct {
		Defaults struct {
			Context *int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Slots   *int   `json:"total_slots"`
		Metrics bool   `json:"endpoint_metrics"`
		End     string `json:"eos_token"`
	}
	err := c.call(ctx, "/props", nil, &props)
	c.SlotContext, c.Slots, c.metrics = props.Defaults.Context, props.Slots, props.Metrics
	if err == nil && len(c.EndTokens) == 0 && props.End != "" { // as with a model that we have no file of
		var end []int
		if end, err = c.tokenize(ctx, tokenizeRequest{Content: props.End, Special: true}); len(end) == 1 {
			c.EndTokens = end
		}
	}
	return err
}

// firstToken proves that the engine computes, which /health does not. Some
// servers list their model while they are still loading it.
func (c *Client) firstToken(ctx context.Context) error {
	err := poll(ctx, func() (err error) {
		if c.OpenAI {
			_, err = c.Chat(ctx, Chat{Messages: User("Hello"), Options: Options{Generate: 1}})
		} else {
			_, err = c.complete(ctx, "Hello", Completion{Fresh: true, Options: Options{Generate: 1}})
		}
		return err
	}, func(err error) bool { return status(err) == http.StatusServiceUnavailable })
	if Garbled(err) {
		return nil
	}
	return err
}

// send posts body, or gets path if there is none. Any status but 200 is an error.
func (c *Client) send(ctx context.Context, path string, body []byte) (*http.Response, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, &ServerError{Path: path, Message: "the server's URL is not valid"}
	}
	request.Header.Set("Content-Type", "application/json")
	if c.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, broken(ctx, path, errors.Unwrap(err)) // the wrapper quotes the URL, which may hold a secret
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // the status is the error
		return nil, serverError(path, response.StatusCode, text)
	}
	return response, nil
}

// broken explains a failed read or write by its cause.
func broken(ctx context.Context, path string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %s: %w", ErrBroken, path, err)
}

// exchange sends a request under the stall watchdog and has read consume the
// answer. A nil request is a GET.
func (c *Client) exchange(ctx context.Context, path string, request any, read func(io.Reader, *watchdog) error) error {
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return fmt.Errorf("encoding a request to %s: %w", path, err)
		}
	}
	ctx, dog := c.watch(ctx, path, len(body))
	defer func() {
		dog.stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waited += time.Since(dog.start)
	}()
	response, err := c.send(ctx, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	err = read(response.Body, dog)
	if refusal := (*ServerError)(nil); err == nil || errors.As(err, &refusal) {
		return err
	}
	return broken(ctx, path, err)
}

// call makes a request whose answer is one JSON value.
func (c *Client) call(ctx context.Context, path string, request, answer any) error {
	return c.exchange(ctx, path, request, func(body io.Reader, _ *watchdog) error {
		return json.NewDecoder(io.LimitReader(body, maxFrame)).Decode(answer)
	})
}
