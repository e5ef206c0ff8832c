package probes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"llamasweep/probes/corpus"
)

// vocabulary remembers what one tokenizer has made of our texts.
type vocabulary struct {
	key    string
	tokens sync.Map // tokenizeRequest to []int
}

type tokenizeRequest struct {
	Content string `json:"content"`
	// Start adds the tokens that begin a prompt; Special reads control tokens.
	Start   bool `json:"add_special"`
	Special bool `json:"parse_special"`
}

type tokenList struct {
	Tokens []int `json:"tokens"`
}

func (c *Client) tokenize(ctx context.Context, request tokenizeRequest) ([]int, error) {
	var answer tokenList
	err := c.call(ctx, "/tokenize", request, &answer)
	return slices.Clip(answer.Tokens), err
}

// prompts builds the ladder's prompts from tokens: the template's opening, the
// text, an ending, and the template's close.
type prompts struct {
	client     *Client
	vocabulary *vocabulary
	text       *corpus.Text
	opening    []int
	closing    []int
	tokens     []int // the opening, then the sections so far
	ends       []int // where each of those sections ends in tokens
	// odd are a few distinct tokens of plain ASCII.
	odd []int
}

// newPrompts reuses the last launch's tokens if the engine and the model are the
// same and a sample agrees, since a flag can change a tokenizer.
func (s *Suite) newPrompts(ctx context.Context, client *Client) (*prompts, error) {
	sample, err := client.tokenize(ctx, tokenizeRequest{Content: "Sample 1024: x = y_z(w);\n\tThe End.", Start: true})
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(client.Tokenizer, sample)
	s.mu.Lock()
	if client.Tokenizer == "" || s.vocabulary == nil || s.vocabulary.key != key {
		s.vocabulary = &vocabulary{key: key}
	}
	p := &prompts{client: client, vocabulary: s.vocabulary, text: s.text}
	s.mu.Unlock()

	letters, err := p.plain(ctx, "q z x j k v w")
	if err != nil {
		return nil, err
	}
	if p.odd = slices.Compact(slices.Sorted(slices.Values(letters))); len(p.odd) < 3 {
		return nil, &ServerError{Path: "/tokenize", Message: "it cannot tell letters apart"}
	}
	return p, p.readTemplate(ctx, s.workload.Thinking)
}

// readTemplate finds what the chat template puts around a user's message.
func (p *prompts) readTemplate(ctx context.Context, thinking bool) (err error) {
	const placeholder = "LLAMASWEEP-TEXT"
	var answer struct {
		Prompt string `json:"prompt"`
	}
	request := conversation{Messages: User(placeholder), Template: templateSettings{thinking}}
	if err := p.client.call(ctx, "/apply-template", request, &answer); err != nil {
		return err
	}
	before, after, found := strings.Cut(answer.Prompt, placeholder)
	if !found {
		return &ServerError{Path: "/apply-template", Message: "the chat template drops the user's message; set another with --chat-template"}
	}
	if p.opening, err = p.tokenize(ctx, tokenizeRequest{Content: before, Start: true, Special: true}); err != nil {
		return err
	}
	if len(p.opening) > 1 && p.opening[0] == p.opening[1] { // the template spells the BOS out
		p.opening = p.opening[1:]
	}
	p.tokens = slices.Clone(p.opening)
	p.closing, err = p.tokenize(ctx, tokenizeRequest{Content: after, Special: true})
	return err
}

func (p *prompts) tokenize(ctx context.Context, request tokenizeRequest) ([]int, error) {
	if known, ok := p.vocabulary.tokens.Load(request); ok {
		return known.([]int), nil
	}
	tokens, err := p.client.tokenize(ctx, request)
	if err == nil {
		p.vocabulary.tokens.Store(request, tokens)
	}
	return tokens, err
}

// plain tokenizes text in which the name of a control token is only text.
func (p *prompts) plain(ctx context.Context, text string) ([]int, error) {
	return p.tokenize(ctx, tokenizeRequest{Content: text})
}

// learn tokenizes many plain texts in one request, each as it would be alone, so
// that plain knows them. The server copies a number between two texts as it is.
func (p *prompts) learn(ctx context.Context, texts []string) error {
	const separator = -1
	var request struct {
		Content []any `json:"content"`
		Start   bool  `json:"add_special"`
		Special bool  `json:"parse_special"`
	}
	texts = slices.DeleteFunc(texts, func(text string) bool {
		_, known := p.vocabulary.tokens.Load(tokenizeRequest{Content: text})
		return known
	})
	if len(texts) == 0 {
		return nil
	}
	for _, text := range texts {
		request.Content = append(request.Content, text, separator)
	}
	var answer tokenList
	if err := p.client.call(ctx, "/tokenize", request, &answer); err != nil && status(err) == 0 {
		return err
	}
	for _, text := range texts {
		end := slices.Index(answer.Tokens, separator)
		if end < 0 { // a server that takes no such list gets each text alone
			break
		}
		p.vocabulary.tokens.Store(tokenizeRequest{Content: text}, answer.Tokens[:end:end])
		answer.Tokens = answer.Tokens[end+1:]
	}
	return nil
}

// sections returns the texts of the sections that most tokenizers need for a depth.
func (p *prompts) sections(depth int) (texts []string) {
	const tokenBytes = 4
	for bytes := 0; bytes < depth*tokenBytes; {
		section, ok := p.text.Section(len(texts))
		if !ok {
			break
		}
		texts, bytes = append(texts, section.Text), bytes+len(section.Text)
	}
	return texts
}

// grow appends a section, or reports false at the end of the text. Each is
// tokenized alone, so its tokens do not depend on how deep a case goes.
func (p *prompts) grow(ctx context.Context) (bool, error) {
	section, ok := p.text.Section(len(p.ends))
	if !ok {
		return false, nil
	}
	tokens, err := p.plain(ctx, section.Text)
	if err != nil {
		return false, err
	}
	if len(tokens) == 0 {
		return false, &ServerError{Path: "/tokenize", Message: "it made no tokens of the text"}
	}
	p.tokens = append(p.tokens, tokens...)
	p.ends = append(p.ends, len(p.tokens))
	return true, nil
}

// offset is where a section, which must exist, ends.
func (p *prompts) offset(ctx context.Context, section int) (int, error) {
	for len(p.ends) <= section {
		if _, err := p.grow(ctx); err != nil {
			return 0, err
		}
	}
	return p.ends[section], nil
}

func (p *prompts) prefix(ctx context.Context, n int) ([]int, error) {
	for len(p.tokens) < n {
		if grew, err := p.grow(ctx); err != nil {
			return nil, err
		} else if !grew {
			return nil, shortCorpus(len(p.tokens), n)
		}
	}
	return p.tokens[:n:n], nil
}

func (p *prompts) ending(ctx context.Context, text string) ([]int, error) {
	tokens, err := p.plain(ctx, text)
	return slices.Concat(tokens, p.closing), err
}

// prompt is exactly depth tokens long, the ending included.
func (p *prompts) prompt(ctx context.Context, depth int, text string) ([]int, error) {
	ending, err := p.ending(ctx, text)
	if err != nil {
		return nil, err
	}
	if least := len(p.opening) + len(ending); depth < least {
		return nil, fmt.Errorf("%w: the chat template and the question alone take %d tokens", ErrTooShallow, least)
	}
	prefix, err := p.prefix(ctx, depth-len(ending))
	return append(prefix, ending...), err
}
