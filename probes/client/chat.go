package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// ChatPath is the endpoint of Client.Chat.
const ChatPath = "/v1/chat/completions"

// Chat is a request to /v1/chat/completions.
type Chat struct {
	Options
	// Messages and Tools are in OpenAI's format, and are sent as they are.
	Messages []json.RawMessage
	Tools    json.RawMessage
	Thinking bool
	// AnySlot lets the server choose a slot, for requests that run side by side.
	AnySlot bool
}

// Message encodes one plain message of a chat.
func Message(role, content string) json.RawMessage {
	message, _ := json.Marshal(map[string]string{"role": role, "content": content}) // strings always encode
	return message
}

// User is a chat of one question.
func User(content string) []json.RawMessage { return []json.RawMessage{Message("user", content)} }

// ToolCall is a call that the model asked for.
type ToolCall struct{ Name, Arguments string }

// conversation is what a chat template renders.
type conversation struct {
	Messages []json.RawMessage `json:"messages"`
	Tools    json.RawMessage   `json:"tools,omitempty"`
	Template templateSettings  `json:"chat_template_kwargs"`
}

type templateSettings struct {
	Thinking bool `json:"enable_thinking"`
}

type chatRequest struct {
	sampling
	conversation
	MaxTokens     int         `json:"max_tokens"`
	LogitBias     map[int]int `json:"logit_bias"` // never left out: see completionRequest
	Cache         *bool       `json:"cache_prompt,omitempty"`
	Slot          *int        `json:"id_slot,omitempty"`
	Effort        string      `json:"reasoning_effort,omitempty"`
	anySlot       bool
	StreamOptions struct {
		Usage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type chatFrame struct {
	Choices []struct {
		Delta  chatDelta `json:"delta"`
		Finish string    `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt    int `json:"prompt_tokens"`
		Generated int `json:"completion_tokens"`
		Details   struct {
			Cached *int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Timings *timings `json:"timings"`
}

type chatDelta struct {
	Content          string `json:"content"`
	ReasoningContent string `json:"reasoning_content"`
	Reasoning        string `json:"reasoning"` // vLLM's name
	ToolCalls        []struct {
		Index    int      `json:"index"`
		Function ToolCall `json:"function"`
	} `json:"tool_calls"`
}

// Chat streams a chat completion. It asks for no progress frames, so the stream
// is what a user's own client would see. With an error, the reply holds as much
// as came.
func (c *Client) Chat(ctx context.Context, request Chat) (*Reply, error) {
	body := chatRequest{
		sampling: request.sampling(), MaxTokens: request.Generate, LogitBias: map[int]int{}, anySlot: request.AnySlot,
		conversation: conversation{request.Messages, request.Tools, templateSettings{request.Thinking}},
	}
	body.StreamOptions.Usage = true
	reply := &Reply{}
	reply.PromptSHA256 = HashJSON(body.conversation)
	c.mu.Lock()
	c.extendChat(&body, reply.PromptSHA256 == c.held) // see Complete
	c.held = reply.PromptSHA256
	c.mu.Unlock()
	if request.Exact {
		for _, id := range c.EndTokens {
			body.LogitBias[id] = -10000 // vLLM clamps it to OpenAI's -100, which llama-server takes literally
		}
	}
	if err := c.generate(ctx, ChatPath, body, request.Options, reply, reply.readChat); err != nil {
		return reply, err
	}
	reply.Limited = reply.Limited || reply.GeneratedTokens >= request.Generate // ik_llama.cpp says "stop" even then
	if reply.PromptTokens == 0 {
		reply.AddProblem("the server reported no usage, so its token counts are unknown")
	}
	return reply, nil
}

func (r *Reply) readChat(data []byte, at time.Duration) (step, error) {
	var frame chatFrame
	if err := json.Unmarshal(data, &frame); err != nil {
		return idle, err
	}
	if usage := frame.Usage; usage != nil {
		r.PromptTokens, r.GeneratedTokens, r.CachedTokens = usage.Prompt, usage.Generated, usage.Details.Cached
	}
	if t := frame.Timings; t != nil {
		r.PromptMS, r.DecodeMS, r.Draft = &t.PromptMS, &t.DecodeMS, t.draft()
		if r.PromptTokens >= t.Processed {
			r.CachedTokens = new(r.PromptTokens - t.Processed)
		}
	}
	if len(frame.Choices) == 0 {
		return idle, nil
	}
	r.opened = cmp.Or(r.opened, at)
	choice, before := frame.Choices[0], len(r.Pieces)
	if err := r.readDelta(choice.Delta, at); err != nil {
		return idle, err
	}
	switch {
	case choice.Finish != "":
		r.Limited = choice.Finish == "length"
		return finished, nil
	case len(r.Pieces) > before:
		return generated, nil
	}
	return idle, nil
}

func (r *Reply) readDelta(delta chatDelta, at time.Duration) error {
	add := func(kind PieceKind, text string) {
		if text != "" {
			r.Pieces = append(r.Pieces, Piece{kind, text, at})
		}
	}
	if delta.ReasoningContent == "" {
		delta.ReasoningContent = delta.Reasoning
	}
	add(Reasoning, delta.ReasoningContent)
	add(Content, delta.Content)
	for _, part := range delta.ToolCalls {
		if part.Index < 0 || part.Index > len(r.ToolCalls) {
			return fmt.Errorf("tool call %d follows %d others", part.Index, len(r.ToolCalls))
		}
		if part.Index == len(r.ToolCalls) {
			r.ToolCalls = append(r.ToolCalls, ToolCall{})
		}
		call := &r.ToolCalls[part.Index]
		call.Name += part.Function.Name
		call.Arguments += part.Function.Arguments
		add(Tool, part.Function.Name+part.Function.Arguments)
	}
	return nil
}
