package client

import (
	"context"
	"fmt"
)

// openAI is any server that has OpenAI's /v1 endpoints, such as vLLM or SGLang.
type openAI struct{}

func (openAI) TakesTokens() bool             { return false }
func (openAI) readyPath() string             { return modelsPath }
func (openAI) holdsLength() bool             { return true }
func (openAI) extendChat(*chatRequest, bool) {}
func (openAI) timesItself() bool             { return false }

func (openAI) generateOne(ctx context.Context, c *Client) error {
	_, err := c.Chat(ctx, Chat{Messages: User("Hello"), Options: Options{Generate: 1}})
	return err
}

// describe changes to Ollama's backend if the server is one.
func (openAI) describe(ctx context.Context, c *Client) error {
	version, models, _ := c.readOllama(ctx) // the first token shows whether any other server works
	switch {
	case version == "":
		return nil
	case !c.Shared && len(models.Models) > 1:
		return fmt.Errorf("%w: Ollama has several; start it yourself, and give the engine its url and a model", ErrWhichModel)
	}
	c.Backend = ollama{}
	return c.describe(ctx, c)
}
