package scripted

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// Answers is how well the server answers what it understands. To anything else
// it replies with random words that do not repeat.
type Answers string

// The ways to answer, other than rightly.
const (
	Wrong     Answers = "wrong"     // well-formed, with wrong values
	Forgetful Answers = "forgetful" // blind to the first half of the prompt
	Prose     Answers = "prose"     // right values, but not as JSON
	Endless   Answers = "endless"   // thinks in a loop until the budget ends
	Unclosed  Answers = "unclosed"  // stops without closing its thinking
)

// compose decides the output, of at most limit tokens.
func (g *generation) compose(limit int) {
	prompt := detokenize(g.prompt)
	switch {
	case g.forced() != 0:
		g.output = []int{g.forced()}
	case g.script.Answers == Endless:
		g.output = tokenize(g.opening(prompt) + strings.Repeat(" and so on", limit))
		g.thought = len(g.output)
	case g.IgnoreEOS || g.biased():
		g.output = tokenize(randomWords(prompt, limit))
	default:
		g.output = append(g.reply(prompt), endToken)
	}
	g.output = g.output[:min(limit, len(g.output))]
	g.limited = g.output[len(g.output)-1] != endToken
}

// opening starts the thinking, unless the prompt has.
func (g *generation) opening(prompt string) string {
	if strings.HasSuffix(prompt, thinkOpen) {
		return ""
	}
	return thinkOpen
}

// reply thinks of the right answer, whatever it goes on to give, so that a
// probe which grades the thinking is caught out.
func (g *generation) reply(prompt string) []int {
	unclosed := g.script.Answers == Unclosed
	var thinking string
	if g.script.Think || unclosed || g.opening(prompt) == "" {
		thinking = g.opening(prompt) + "Let me see. " + g.solve(prompt, "")
		if !unclosed {
			thinking += thinkClose
		}
	}
	output := tokenize(thinking)
	g.thought = len(output)
	if unclosed {
		return output
	}
	return append(output, tokenize(g.solve(prompt, g.script.Answers))...)
}

var (
	askedFact = regexp.MustCompile(`"([^"]+)": number`)
	function  = regexp.MustCompile("(?:function named `|def )(\\w+)")
	stock     = regexp.MustCompile(`(\d+) shelves of (\d+) \D+(\d+)`)
	quoted    = regexp.MustCompile(`"([^"]+)"`)
)

// solve answers the last turn of a prompt.
func (g *generation) solve(prompt string, how Answers) string {
	const turn = "<|im_start|>user\n"
	question := prompt[max(0, strings.LastIndex(prompt, turn)):]
	spoil := func(right string) string {
		if how == Wrong {
			return "none"
		}
		return right
	}
	if asked := askedFact.FindAllStringSubmatch(question, -1); asked != nil {
		return recall(prompt, asked, how)
	}
	if m := quoted.FindStringSubmatch(question); m != nil && len(g.Tools) > 0 {
		called := g.Tools[0].Function
		g.call = called.Name
		return fmt.Sprintf("{%q: %q}", strings.Join(called.Parameters.Required, ""), spoil(m[1]))
	}
	if m := stock.FindStringSubmatch(question); m != nil {
		number := func(i int) int { n, _ := strconv.Atoi(m[i]); return n }
		return "That leaves " + spoil(strconv.Itoa(number(1)*number(2)-number(3))) + "."
	}
	if m := function.FindStringSubmatch(question); m != nil && len(question) < 2000 {
		return "def " + spoil(m[1]) + "(items):\n    return sorted(items)\n"
	}
	return randomWords(prompt, 24)
}

// recall looks up the value that the text gives for each name.
func recall(prompt string, asked [][]string, how Answers) string {
	if how == Forgetful {
		prompt = prompt[len(prompt)/2:]
	}
	values := map[string]string{}
	for _, m := range asked {
		name := m[1]
		values[name] = "unknown"
		if fact := regexp.MustCompile(regexp.QuoteMeta(name) + ` is ([\w-]+)`).FindStringSubmatch(prompt); fact != nil {
			values[name] = fact[1]
		}
		if how == Wrong {
			values[name] += "0"
		}
	}
	if how == Prose {
		return fmt.Sprint("I found these: ", values)
	}
	text, _ := json.Marshal(values)
	return "```json\n" + string(text) + "\n```"
}

// randomWords returns so many words, each one token.
func randomWords(prompt string, words int) string {
	random := rand.New(rand.NewPCG(seedOf(prompt), 0))
	letter := func() byte { return byte('a' + random.IntN(26)) }
	var text []byte
	for range words {
		text = append(text, ' ', letter(), letter(), letter())
	}
	return string(text)
}
