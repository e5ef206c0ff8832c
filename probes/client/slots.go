package client

import "context"

// SaveState has a llama-server write what its first slot holds to a file of that name
// in its --slot-save-path.
func (c *Client) SaveState(ctx context.Context, name string) error {
	return c.slotAction(ctx, "save", name)
}

// RestoreState replaces what the first slot holds with such a file. A server that
// refuses the file leaves the slot empty, and ik_llama.cpp then never answers.
func (c *Client) RestoreState(ctx context.Context, name string) error {
	c.mu.Lock()
	c.held = ""
	c.mu.Unlock()
	return c.slotAction(ctx, "restore", name)
}

func (c *Client) slotAction(ctx context.Context, action, name string) error {
	request := struct {
		Name string `json:"filename"`
	}{name}
	var answer struct {
		Timings struct {
			SaveMS    float64 `json:"save_ms"`
			RestoreMS float64 `json:"restore_ms"`
		} `json:"timings"`
	}
	err := c.call(ctx, "/slots/0?action="+action, request, &answer)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compute += duration(answer.Timings.SaveMS + answer.Timings.RestoreMS)
	return err
}
