package probes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
)

// vocabulary remembers what one tokenizer has made of our texts.
type vocabulary struct {
	key    string
	tokens sync.Map // client.Text to []int
}

// prompts builds the ladder's prompts from tokens: the template's opening, the
// text, an ending, and the template's close.
type prompts struct {
	server     *client.Client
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
func (s *Suite) newPrompts(ctx context.Context, server *client.Client) (*prompts, error) {
	sample, err := server.Tokenize(ctx, client.Text{Content: "Sample 1024: x = y_z(w);\n\tThe End.", Start: true})
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(server.Tokenizer, sample)
	s.mu.Lock()
	if server.Tokenizer == "" || s.vocabulary == nil || s.vocabulary.key != key {
		s.vocabulary = &vocabulary{key: key}
	}
	p := &prompts{server: server, vocabulary: s.vocabulary, text: s.text}
	s.mu.Unlock()

	letters, err := p.plain(ctx, "q z x j k v w")
	if err != nil {
		return nil, err
	}
	if p.odd = distinct(letters); len(p.odd) < 3 {
		return nil, &client.ServerError{Path: "/tokenize", Message: "it cannot tell letters apart"}
	}
	return p, p.readTemplate(ctx, s.workload.Thinking)
}

// readTemplate finds what the chat template puts around a user's message.
func (p *prompts) readTemplate(ctx context.Context, thinking bool) error {
	const placeholder = "LLAMASWEEP-TEXT"
	prompt, err := p.server.ApplyTemplate(ctx, client.User(placeholder), thinking)
	if err != nil {
		return err
	}
	before, after, found := strings.Cut(prompt, placeholder)
	if !found {
		return &client.ServerError{Path: "/apply-template", Message: "the chat template drops the user's message; set another with --chat-template"}
	}
	if p.opening, err = p.tokenize(ctx, client.Text{Content: before, Start: true, Special: true}); err != nil {
		return err
	}
	if len(p.opening) > 1 && p.opening[0] == p.opening[1] { // the template spells the BOS out
		p.opening = p.opening[1:]
	}
	p.tokens = slices.Clone(p.opening)
	p.closing, err = p.tokenize(ctx, client.Text{Content: after, Special: true})
	return err
}

func (p *prompts) tokenize(ctx context.Context, request client.Text) ([]int, error) {
	if known, ok := p.vocabulary.tokens.Load(request); ok {
		return known.([]int), nil
	}
	tokens, err := p.server.Tokenize(ctx, request)
	if err == nil {
		p.vocabulary.tokens.Store(request, tokens)
	}
	return tokens, err
}

// plain tokenizes text in which the name of a control token is only text.
func (p *prompts) plain(ctx context.Context, text string) ([]int, error) {
	return p.tokenize(ctx, client.Text{Content: text})
}

// learn tokenizes many plain texts in one request, so that plain knows them.
func (p *prompts) learn(ctx context.Context, texts []string) error {
	texts = slices.DeleteFunc(texts, func(text string) bool {
		_, known := p.vocabulary.tokens.Load(client.Text{Content: text})
		return known
	})
	if len(texts) == 0 {
		return nil
	}
	lists, err := p.server.TokenizeAll(ctx, texts)
	for i, tokens := range lists {
		p.vocabulary.tokens.Store(client.Text{Content: texts[i]}, tokens)
	}
	return err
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
		return false, &client.ServerError{Path: "/tokenize", Message: "it made no tokens of the text"}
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
