package client

import (
	"context"
	"encoding/json"
	"time"
)

// ResponsesPath is the endpoint of Client.Respond.
const ResponsesPath = "/v1/responses"

// Respond streams an answer through OpenAI's Responses API. The reply holds only
// the prompt's length and the longest silence, and holds those with an error too.
func (c *Client) Respond(ctx context.Context, prompt string, options Options) (*Reply, error) {
	reply, request := &Reply{}, responsesRequest{options.sampling(), prompt, options.Generate}
	return reply, c.generate(ctx, ResponsesPath, request, options, reply, reply.readResponse)
}

type responsesRequest struct {
	sampling
	Input     string `json:"input"`
	MaxTokens int    `json:"max_output_tokens"`
}

func (r *Reply) readResponse(data []byte, _ time.Duration) (step, error) {
	var event struct {
		Type     string `json:"type"`
		Response struct {
			Error json.RawMessage `json:"error"`
			Usage struct {
				Input int `json:"input_tokens"`
			} `json:"usage"`
		} `json:"response"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return idle, err
	}
	switch event.Type {
	case "response.completed", "response.incomplete": // the latter reached the output limit
		r.PromptTokens = event.Response.Usage.Input
		return finished, nil
	case "response.failed":
		return idle, serverError(ResponsesPath, 0, event.Response.Error)
	case "error":
		return idle, serverError(ResponsesPath, 0, data)
	}
	return generated, nil
}
