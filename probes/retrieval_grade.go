package probes

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// gradeFacts judges an answer's codes apart from its form: a code counts in prose
// too, and JSON is valid inside a code fence.
func gradeFacts(answer string, facts []PlacedFact, depth int) *receipts.Retrieval {
	var object map[string]json.RawMessage
	bare := strings.TrimPrefix(strings.Trim(answer, "` \t\r\n"), "json")
	result := &receipts.Retrieval{ValidJSON: json.Unmarshal([]byte(bare), &object) == nil && object != nil}
	given := codesByName(answer)
	for _, fact := range facts {
		codes, named := given[fact.Name]
		if !named && len(facts) == 1 { // the answer to a single question need not repeat its name
			codes = given[""]
		}
		found := len(codes) > 0 && !slices.ContainsFunc(codes, func(code string) bool { return code != fact.Value })
		result.Facts = append(result.Facts, receipts.Fact{Position: float64(fact.Position) / float64(depth), Found: found})
	}
	return result
}

var (
	// accessCode matches a number of a code's length or more, and not a list's numbering.
	accessCode = regexp.MustCompile(`\d{6,}`)
	// statementEnd ends a line, a sentence or a member of a JSON object.
	statementEnd = regexp.MustCompile(`\n|\. |, *"`)
)

// codesByName reads what an answer says of each name: the codes after it and
// before the next name, in the first statement that has any. Later ones do not
// count, so that a model gains nothing by going on to recite the text. Codes
// that come before any name are under "".
func codesByName(answer string) map[string][]string {
	given := map[string][]string{}
	for _, passage := range corpus.SplitAtNames(answer) {
		for _, statement := range statementEnd.Split(passage.Text, -1) {
			if len(given[passage.Name]) == 0 {
				given[passage.Name] = accessCode.FindAllString(statement, -1)
			}
		}
	}
	return given
}
