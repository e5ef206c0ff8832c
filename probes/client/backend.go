package client

import (
	"cmp"
	"context"
)

// Backend is all that differs between server APIs. To add an API, implement it in
// a file of its own and list it in backends.
type Backend interface {
	// TakesTokens reports whether the API works with token ids. Complete, Score and
	// the tokenizer's methods need that; without it, a client can only chat.
	TakesTokens() bool

	// readyPath answers a GET with 200 once the server has loaded.
	readyPath() string
	// describe fills in what the server says of its slots and its model.
	describe(ctx context.Context, c *Client) error
	// generateOne has the server generate one token.
	generateOne(ctx context.Context, c *Client) error
	// extendChat adds the API's own members to a chat request. With fresh, the
	// server should reuse no cached prefix.
	extendChat(request *chatRequest, fresh bool)
	// holdsLength reports whether the server can keep a model from ending its answer.
	holdsLength() bool
	// timesItself reports whether figures come from the server's timings, and not
	// from our clock.
	timesItself() bool
}

// backends are by the name that a sweep file gives as an engine's api.
var backends = map[string]Backend{
	"llama":  llama{},
	"openai": openAI{},
}

// BackendOf returns the backend of a known API. "" is llama-server's.
func BackendOf(api string) Backend { return backends[cmp.Or(api, "llama")] }
