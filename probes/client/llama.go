package client

import "context"

// llama is the API of llama-server and of its forks.
type llama struct{}

func (llama) TakesTokens() bool { return true }
func (llama) readyPath() string { return "/health" }
func (llama) holdsLength() bool { return true }
func (llama) timesItself() bool { return true }

// extendChat keeps a chat in the first slot. Slots may share one cache, where prompts
// left in the others would take its room and slow attention.
func (llama) extendChat(request *chatRequest, fresh bool) {
	request.Cache = new(!fresh)
	if !request.anySlot {
		request.Slot = new(0)
	}
}

func (llama) generateOne(ctx context.Context, c *Client) error {
	_, err := c.complete(ctx, "Hello", Completion{Fresh: true, Options: Options{Generate: 1}})
	return err
}

// props is the answer of llama-server's /props.
type props struct {
	ModelPath string `json:"model_path"`
	Build     string `json:"build_info"`
	Slots     *int   `json:"total_slots"`
	Defaults  struct {
		Context *int `json:"n_ctx"`
	} `json:"default_generation_settings"`
	Metrics  bool   `json:"endpoint_metrics"`
	EndToken string `json:"eos_token"`
}

func (llama) describe(ctx context.Context, c *Client) error {
	var p props
	if err := c.call(ctx, c.withModel("/props"), nil, &p); err != nil {
		return err
	}
	c.SlotContext, c.Slots = p.Defaults.Context, p.Slots
	c.ModelPath, c.metrics = p.ModelPath, p.Metrics
	if len(c.EndTokens) > 0 || p.EndToken == "" {
		return nil
	}
	// We have no file of the model to read its end tokens from.
	end, err := c.Tokenize(ctx, Text{Content: p.EndToken, Special: true})
	if len(end) == 1 {
		c.EndTokens = end
	}
	return err
}
