package client

import "context"

// openAI is any server that has OpenAI's /v1 endpoints, such as vLLM or Ollama.
type openAI struct{}

func (openAI) TakesTokens() bool                       { return false }
func (openAI) readyPath() string                       { return modelsPath }
func (openAI) describe(context.Context, *Client) error { return nil }
func (openAI) extendChat(*chatRequest, bool)           {}
func (openAI) timesItself() bool                       { return false }

func (openAI) generateOne(ctx context.Context, c *Client) error {
	_, err := c.Chat(ctx, Chat{Messages: User("Hello"), Options: Options{Generate: 1}})
	return err
}
