package client

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A server's refusal may quote the request, in any spacing and with any escapes. So texts
// are compared by their letters and digits alone.
const (
	// quoteRun is how many of those in a row make a quotation. Fewer agree by chance.
	quoteRun = 16
	// shortestQuote is the fewest that count, if they are the whole of a text.
	shortestQuote = 4
	leftOut       = "[prompt text]"
)

var (
	// textMembers are the members of a request that hold the user's text.
	textMembers = []string{"content", "text", "prompt", "input", "arguments", "description"}
	escapes     = regexp.MustCompile(`\\+[nrt]`)
	codePoints  = regexp.MustCompile(`(\\+(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}))+`)
)

// letters returns a text's letters and digits, and the place of each in the text.
func letters(text string) (kept []rune, places []int) {
	for at, r := range escapes.ReplaceAllStringFunc(text, func(escape string) string { return strings.Repeat(" ", len(escape)) }) {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			kept, places = append(kept, r), append(places, at)
		}
	}
	return kept, places
}

// userTexts returns the letters of each text in a request's JSON.
func userTexts(value any, member string) (texts []string) {
	switch value := value.(type) {
	case string:
		if slices.Contains(textMembers, member) {
			kept, _ := letters(value)
			texts = append(texts, string(kept))
		}
	case []any:
		for _, item := range value {
			texts = append(texts, userTexts(item, member)...)
		}
	case map[string]any:
		for name, item := range value {
			texts = append(texts, userTexts(item, name)...)
		}
	}
	return texts
}

// beyondASCII is text in other scripts, which servers do not write themselves.
var beyondASCII = regexp.MustCompile(`[^\x00-\x7f]+`)

// withoutPrompt returns a server's message less what it quotes of a request, and of the
// model's output, which may repeat the prompt.
func withoutPrompt(message string, request []byte) string {
	if at := unparsed.FindStringIndex(message); at != nil {
		return message[:at[1]]
	}
	var value any
	_ = json.Unmarshal(request, &value) // a GET has no body, and so no texts
	texts := userTexts(value, "")
	if len(texts) == 0 {
		return message
	}
	message = beyondASCII.ReplaceAllString(codePoints.ReplaceAllString(message, "?"), "?")
	kept, places := letters(message)
	said, quoted := string(kept), make([]bool, len(message))
	for _, text := range texts {
		run := min(len(text), quoteRun)
		for i := 0; run >= shortestQuote && i+run <= len(said); i++ {
			if strings.Contains(text, said[i:i+run]) {
				for at := places[i]; at <= places[i+run-1]; at++ {
					quoted[at] = true
				}
			}
		}
	}
	var rest strings.Builder
	for at := range len(message) {
		if !quoted[at] {
			rest.WriteByte(message[at])
		} else if at == 0 || !quoted[at-1] {
			rest.WriteString(leftOut)
		}
	}
	return rest.String()
}
