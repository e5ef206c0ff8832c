package corpus

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// factName gives each index a name of its own.
func factName(i int) string {
	const stride = 1009 // a prime, so that the walk visits every pair once
	pairs := len(adjectives) * len(places)
	pair := i * stride % pairs
	name := "the " + adjectives[pair%len(adjectives)] + " " + places[pair/len(adjectives)]
	if i >= pairs {
		name += fmt.Sprint(" of district ", i/pairs)
	}
	return name
}

// Passage is the text after a mention of a fact's name, up to the next such mention.
type Passage struct{ Name, Text string }

var anyName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(` + strings.Join(adjectives, "|") + `)[ _-]?(` + strings.Join(places, "|") + `)( of district \d+)?`)
})

// SplitAtNames cuts a model's answer, in lower case, at each name that a fact can
// have. It also knows a name without its article, or spelled as in code:
// amber_mill and amberMill. The first passage has no name.
func SplitAtNames(answer string) []Passage {
	answer = strings.ToLower(answer)
	var passages []Passage
	name, start := "", 0
	for _, at := range anyName().FindAllStringSubmatchIndex(answer, -1) {
		passages = append(passages, Passage{name, answer[start:at[0]]})
		name, start = string(anyName().ExpandString(nil, "the $1 $2$3", answer, at)), at[1]
	}
	return append(passages, Passage{name, answer[start:]})
}
