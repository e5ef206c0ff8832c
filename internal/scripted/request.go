package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// request holds what any endpoint reads from a body.
type request struct {
	Content any   `json:"content"` // a text, or a list of texts and ids
	Tokens  []int `json:"tokens"`

	Filename string `json:"filename"`

	Prompt   json.RawMessage `json:"prompt"`
	Input    string          `json:"input"`
	Messages []message       `json:"messages"`
	Tools    []tool          `json:"tools"`
	Template struct {
		Thinking bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs"`

	Predict         int             `json:"n_predict"`
	MaxTokens       int             `json:"max_tokens"`
	MaxOutputTokens int             `json:"max_output_tokens"`
	Stream          bool            `json:"stream"`
	CachePrompt     *bool           `json:"cache_prompt"`
	IgnoreEOS       bool            `json:"ignore_eos"`
	LogitBias       json.RawMessage `json:"logit_bias"`
	Grammar         string          `json:"grammar"`
	Probs           int             `json:"n_probs"`
}

type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

type tool struct {
	Function struct {
		Name       string `json:"name"`
		Parameters struct {
			Required []string `json:"required"`
		} `json:"parameters"`
	} `json:"function"`
}

const (
	thinkOpen  = "<think>\n"
	thinkClose = "\n</think>\n\n"
)

// template is ChatML, and opens the thinking as Qwen's does.
func (r request) template() string {
	var text strings.Builder
	for _, m := range r.Messages {
		fmt.Fprintf(&text, "<|im_start|>%s\n%v<|im_end|>\n", m.Role, m.Content)
	}
	text.WriteString("<|im_start|>assistant\n")
	if r.Template.Thinking {
		text.WriteString(thinkOpen)
	}
	return text.String()
}

func (r request) prompt() []int {
	var ids []int
	var text string
	switch {
	case json.Unmarshal(r.Prompt, &ids) == nil:
		return ids
	case json.Unmarshal(r.Prompt, &text) == nil:
		return tokenize(text)
	case r.Input != "":
		r.Messages = []message{{"user", r.Input}}
	}
	return tokenize(r.template())
}

func (r request) limit() int {
	return cmp.Or(r.Predict, r.MaxTokens, r.MaxOutputTokens, 4096)
}

func (r request) biased() bool { return len(r.LogitBias) > len("[]") }

// forced is the token that a grammar or a large positive bias selects, or 0.
func (r request) forced() (token int) {
	if _, err := fmt.Sscanf(r.Grammar, "root ::= <[%d]>", &token); err == nil {
		return token
	}
	var biases [][2]float64
	if json.Unmarshal(r.LogitBias, &biases) == nil && len(biases) == 1 && biases[0][1] >= 100 {
		return int(biases[0][0])
	}
	return 0
}
