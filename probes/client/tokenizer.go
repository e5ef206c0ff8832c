package client

import (
	"context"
	"encoding/json"
	"slices"
)

// Text is a text to tokenize.
type Text struct {
	Content string `json:"content"`
	// Start adds the tokens that begin a prompt; Special reads control tokens.
	Start   bool `json:"add_special"`
	Special bool `json:"parse_special"`
}

type tokenList struct {
	Tokens []int `json:"tokens"`
}

// Tokenize returns the tokens of a text.
func (c *Client) Tokenize(ctx context.Context, text Text) ([]int, error) {
	var answer tokenList
	err := c.call(ctx, "/tokenize", text, &answer)
	return slices.Clip(answer.Tokens), err
}

// TokenizeAll tokenizes plain texts in one request, each as it would be alone. It
// returns fewer lists than texts, perhaps none, if the server cannot do that.
func (c *Client) TokenizeAll(ctx context.Context, texts []string) (lists [][]int, err error) {
	const separator = -1 // the server copies a number between two texts as it is
	var request struct {
		Content []any `json:"content"`
		Start   bool  `json:"add_special"`
		Special bool  `json:"parse_special"`
	}
	for _, text := range texts {
		request.Content = append(request.Content, text, separator)
	}
	var answer tokenList
	if err := c.call(ctx, "/tokenize", request, &answer); err != nil && Status(err) == 0 {
		return nil, err
	}
	for range texts {
		end := slices.Index(answer.Tokens, separator)
		if end < 0 {
			break
		}
		lists = append(lists, answer.Tokens[:end:end])
		answer.Tokens = answer.Tokens[end+1:]
	}
	return lists, nil
}

// Detokenize returns the text of tokens.
func (c *Client) Detokenize(ctx context.Context, tokens []int) (string, error) {
	var answer struct {
		Content string `json:"content"`
	}
	err := c.call(ctx, "/detokenize", tokenList{tokens}, &answer)
	return answer.Content, err
}

// ApplyTemplate returns the prompt that the chat template makes of messages.
func (c *Client) ApplyTemplate(ctx context.Context, messages []json.RawMessage, thinking bool) (string, error) {
	var answer struct {
		Prompt string `json:"prompt"`
	}
	err := c.call(ctx, "/apply-template", conversation{Messages: messages, Template: templateSettings{thinking}}, &answer)
	return answer.Prompt, err
}
