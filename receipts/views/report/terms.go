package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// A term is a word of the report's own, which is explained under each section that shows it.
type term struct{ Label, Meaning string }

var tolerance = plaintext.Percent(results.Tolerance)

// labelMeanings explains what cells say, besides the warnings of package results.
var labelMeanings = map[string]string{
	"leader":                     "the best figure seen. It is proved better only than the cases marked slower.",
	"leader, unconfirmed":        "the best figure after one round, which may be partly luck. run --rounds 3 tests it.",
	"baseline":                   "what you run today. Gains are measured against it.",
	string(results.Tied):         "shown by its rounds to be within " + tolerance + " of the leader.",
	string(results.Slower):       "shown by its rounds to be slower.",
	string(results.Undecided):    "the rounds so far show neither a tie nor a difference. More rounds may settle it.",
	string(results.LessContext):  "it holds a smaller context than the leader.",
	string(results.LowerQuality): "its KL is higher than the leader's.",
	"same":                       "shown to be within " + tolerance + " of the other side.",
	"tasks only":                 "the two share no figure of the goal, so the speeds are those of the tasks probe.",
	results.NotYetProved: "its prefill was put together from parts, and has yet to be checked against one fresh prompt. " +
		"Run the sweep again to do that.",
	"fit": "the sweep file left this value to llamasweep, which searched for the most that fits in memory. The note says where the search ended.",

	string(receipts.Pending):     "it has work left. Run the sweep again to go on.",
	string(receipts.OutOfMemory): "the server ran out of memory.",
	string(receipts.Guard):       "it broke a limit on memory or speed that stands under guards in the sweep file, or is on by default.",
	string(receipts.Crashed):     "the server died.",
	string(receipts.Timeout):     "the server stalled, or did not load in time.",
	string(receipts.Invalid):     "the server ran, but not as it was asked to, so its figures do not count.",
	string(receipts.Unsupported): "the engine or the model cannot run these settings.",
	string(receipts.Pruned):      "another case's failure proves that it cannot fit, so it was left out. run --no-prune launches it anyway.",

	receipts.FlagLooping:    "an answer kept repeating itself. That is easy to draft, so it makes drafting look better than it is.",
	receipts.FlagASCII:      "the server refused what the model wrote, so it was asked again for ASCII alone, which slows sampling a little.",
	receipts.FlagAskedAgain: "an answer paused or was mistimed, and a second one took its place.",
	receipts.FlagShortened:  "a prompt was cut to fit the context of its slot.",
}

// columnMeanings explains headings.
var columnMeanings = map[string]string{
	"request":   "the time to read the goal's prompt and write its answer.",
	"turn":      "the time to read one turn of a chat and write its answer.",
	"prefill":   "how fast the server reads a prompt.",
	"decode":    "how fast the server writes an answer.",
	"depth":     "the length of the prompt, in tokens.",
	"TTFT":      "the time to the first token of the answer, for a prompt that is not cached.",
	"free VRAM": "the least that was left on the fullest GPU while the case ran.",
	"RSS":       "the server's resident memory in RAM, memory-mapped weights included.",
	"launches":  "how many starts of the server the figures rest on.",
	"rounds":    "how often both sides were launched.",
	"KL": fmt.Sprintf("how far a case's predictions lie from the reference's, which has 0. As a rule of thumb, "+
		"the loss of quality is slight from %g, clear from %g and severe from %g.", results.SlightKL, results.ClearKL, results.SevereKL),
	"kl mean":            "the mean KL divergence from the reference over the positions scored. Lower is better, and 0 is the same.",
	"top1 agreement":     "the share of positions where the likeliest token is the reference's.",
	"top coverage":       "the share of the reference's probability that lay on the tokens compared.",
	"perplexity":         "how surprised the model is by the text. Lower is better.",
	"found share":        "the share of the facts planted in the prompt that the answer gave exactly. The next columns split it by thirds of the prompt.",
	"valid json":         "the share of answers that were one JSON object.",
	"out of budget":      "the share of answers that used up their output tokens. They count as neither right nor wrong.",
	"reasoning closed":   "the share of answers whose thinking came to an end.",
	"passed share":       "the share of the checked tasks that were answered rightly.",
	"reused share":       "the share of a turn's earlier text that the server did not have to read again.",
	"stream tps":         "the tokens a second that one stream gets.",
	"ttft p99 s":         "99 of 100 requests get their first token within this many seconds.",
	"gap p99 ms":         "99 of 100 pauses between two tokens are no longer than this many milliseconds.",
	"#":                  "the place in the ranking. A case without one cannot lead, and its note or outcome says why.",
	"throughput":         "the tokens a second that all streams get together.",
	"ttft p50":           "half of the requests get their first token within this time. p95 and p99 are for 95 and 99 of 100.",
	"gap p50":            "half of the pauses between two tokens are no longer than this. p95 and p99 are for 95 and 99 of 100.",
	"task speed":         "the tokens written for the tasks, over the whole time of their requests.",
	"ttft s":             "the seconds to the first token of an answer.",
	"answer":             "the time to the first token after the thinking.",
	"accepted per token": "the share of the tokens written that came from a draft.",
	"silence":            "the longest time for which a stream sent nothing.",
	"load":               "the time from starting the server until it is ready.",
	"span":               "the tokens that one step of the model yields. Without drafting it is 1.",
}

// synonyms gives the entry of those two tables that explains another spelling.
var synonyms = map[string]string{
	shortOutcomes[receipts.OutOfMemory]: string(receipts.OutOfMemory), shortOutcomes[receipts.Unsupported]: string(receipts.Unsupported),
	"total": "throughput", "stream": "stream tps", "task": "task speed",
}

var warningMeanings = sync.OnceValue(func() map[string]string {
	meanings := map[string]string{}
	for _, w := range results.AllWarnings() {
		meanings[w.Label] = w.Meaning
	}
	return meanings
})

// atDepth matches the depth that ends a heading such as "decode 8k".
var atDepth = regexp.MustCompile(` [\d.]+k?$`)

// termsOf explains the labels that some blocks show, and then their headings if asked.
func termsOf(blocks []block, headings bool) []term {
	var labels, columns []term
	add := func(to *[]term, label, meaning string) {
		if meaning != "" && !slices.ContainsFunc(*to, func(t term) bool { return t.Label == label }) {
			*to = append(*to, term{label, meaning})
		}
	}
	read := func(text string) {
		for remark := range strings.SplitSeq(text, "; ") {
			label, _, _ := strings.Cut(remark, ": ")
			label, _, _ = strings.Cut(label, " (")
			add(&labels, label, labelMeanings[cmp.Or(synonyms[label], label)]+warningMeanings()[label])
		}
	}
	for _, b := range blocks {
		for _, c := range b.Cards {
			read(strings.Join(c.labels, "; "))
		}
		if b.Table == nil {
			continue
		}
		for _, head := range b.Table.Head {
			if name := atDepth.ReplaceAllString(head.Name, ""); head.Number && (headings || name == "KL") {
				add(&columns, name, columnMeanings[cmp.Or(synonyms[name], strings.ReplaceAll(name, "_", " "))])
			}
		}
		for _, r := range b.Table.Rows {
			for _, c := range r.Cells {
				if c.Class == "label" { // a case's name, which is the user's
					read(c.Sub)
				} else if c.Class != "" && c.Class != "key" {
					read(c.Text)
				}
			}
		}
	}
	return append(labels, columns...)
}
