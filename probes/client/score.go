package client

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Scoring is a request for the distribution of the token that follows a prompt.
type Scoring struct {
	Prompt []int
	// Force is the token that the server must pick: through a bias, or with
	// ByGrammar through a grammar.
	Force     int
	ByGrammar bool
	// ByOpenAIPath asks through /v1/completions, the only place where ik_llama.cpp
	// gives token ids. Upstream takes no token ids there once it has a projector.
	ByOpenAIPath bool
	// Top is how many of the likeliest tokens to list.
	Top int
	// Fresh forbids the reuse of a cached prefix.
	Fresh bool
}

// TokenScore is a token with its natural log-probability.
type TokenScore struct {
	ID      int     `json:"id"`
	LogProb float64 `json:"logprob"`
}

// Scores are those of the picked token and of the likeliest ones.
type Scores struct {
	TokenScore
	Top []TokenScore `json:"top_logprobs"`
}

// scoreRequest suits both endpoints, each of which ignores the names of the other.
type scoreRequest struct {
	sampling
	Prompt    []int    `json:"prompt"`
	MaxTokens int      `json:"max_tokens"`
	Generate  int      `json:"n_predict"`
	Fields    []string `json:"response_fields"` // as in completionRequest
	Cache     bool     `json:"cache_prompt"`
	Slot      int      `json:"id_slot"`
	Top       int      `json:"n_probs"`
	LogProbs  int      `json:"logprobs"`
	Bias      [][2]int `json:"logit_bias"` // never left out: see completionRequest
}

// Score asks for one distribution.
func (c *Client) Score(ctx context.Context, scoring Scoring) (Scores, error) {
	var found Scores
	path, read := "/completion", found.read
	if scoring.ByOpenAIPath {
		path, read = "/v1/completions", found.readOpenAI
	}
	request := scoreRequest{
		sampling: Options{}.sampling(), Prompt: scoring.Prompt, MaxTokens: 1, Generate: 1, Cache: !scoring.Fresh,
		Top: scoring.Top, LogProbs: scoring.Top, Bias: [][2]int{}, Fields: []string{"stop"},
	}
	if scoring.ByGrammar {
		request.Grammar = fmt.Sprintf("root ::= <[%d]>", scoring.Force)
	} else {
		request.Bias = [][2]int{{scoring.Force, 10000}}
	}
	start := time.Now()
	err := c.stream(ctx, path, request, request.MaxTokens, &Reply{}, read)
	c.mu.Lock()
	c.held, c.compute = HashJSON(scoring.Prompt), c.compute+time.Since(start)
	c.mu.Unlock()
	if err == nil && len(found.Top) == 0 {
		err = &ServerError{Path: path, Message: "it gave no log-probabilities"}
	}
	return found, err
}

func (s *Scores) read(data []byte, _ time.Duration) (step, error) {
	var frame struct {
		Stop   bool     `json:"stop"`
		Scores []Scores `json:"completion_probabilities"`
	}
	if err := json.Unmarshal(data, &frame); err != nil {
		return idle, err
	}
	return s.take(frame.Scores, frame.Stop), nil
}

func (s *Scores) readOpenAI(data []byte, _ time.Duration) (step, error) {
	var frame struct {
		Choices []struct {
			Finish   string `json:"finish_reason"`
			LogProbs struct {
				Content []Scores `json:"content"`
			} `json:"logprobs"`
		} `json:"choices"`
	}
	if err := json.Unmarshal(data, &frame); err != nil || len(frame.Choices) == 0 {
		return idle, err
	}
	choice := frame.Choices[0]
	return s.take(choice.LogProbs.Content, choice.Finish != ""), nil
}

// take keeps the scores that a frame holds, if it holds any.
func (s *Scores) take(scores []Scores, last bool) step {
	if len(scores) > 0 {
		*s = scores[0]
	}
	if last {
		return finished
	}
	return generated
}
