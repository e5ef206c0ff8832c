package probes

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"llamasweep/receipts"
)

// draftTimings are absent when nothing was drafted.
type draftTimings struct {
	Drafted  int `json:"draft_n"`
	Accepted int `json:"draft_n_accepted"`
	ByDepth  []struct {
		Depth    int `json:"depth"` // from 1
		Drafted  int `json:"draft_n"`
		Accepted int `json:"draft_n_accepted"`
	} `json:"draft_by_depth"` // ik_llama.cpp only
}

// longestDraft bounds the positions that a server may name.
const longestDraft = 1024

func (t draftTimings) draft() *receipts.Draft {
	if t.Drafted == 0 {
		return nil
	}
	draft := &receipts.Draft{Tokens: t.Drafted, Accepted: t.Accepted}
	for _, at := range t.ByDepth {
		if at.Depth == 1 { // every draft has a first token
			draft.Steps = new(at.Drafted)
		}
		draft.AcceptedAt = addAt(draft.AcceptedAt, at.Depth-1, at.Accepted)
	}
	return draft
}

func addAt(counts []int, position, count int) []int {
	if position < 0 || position >= longestDraft {
		return counts
	}
	for len(counts) <= position {
		counts = append(counts, 0)
	}
	counts[position] += count
	return counts
}

// draftTotals reads the server's running draft counts from /metrics. It gives
// nil, and does not ask again, where the build has none.
func (c *Client) draftTotals(ctx context.Context) (*receipts.Draft, error) {
	if !c.metrics || c.Settings.Drafter == "" {
		return nil, nil
	}
	var totals *receipts.Draft
	err := c.exchange(ctx, "/metrics", nil, func(body io.Reader, _ *watchdog) error {
		totals = parseDraftTotals(io.LimitReader(body, maxFrame))
		return nil
	})
	if refusal := (*ServerError)(nil); errors.As(err, &refusal) {
		err = nil
	}
	c.metrics = totals != nil
	return totals, err
}

func parseDraftTotals(page io.Reader) *receipts.Draft {
	const prefix = "llamacpp:spec_decode_num_"
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(page)
	if err != nil || families[prefix+"drafts_total"] == nil {
		return nil
	}
	totals := &receipts.Draft{Steps: new(0)}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			count := int(series.GetCounter().GetValue() + series.GetUntyped().GetValue())
			switch name {
			case prefix + "drafts_total":
				*totals.Steps += count
			case prefix + "draft_tokens_total":
				totals.Tokens += count
			case prefix + "accepted_tokens_per_pos_total":
				for _, label := range series.GetLabel() {
					if position, err := strconv.Atoi(label.GetValue()); err == nil && label.GetName() == "position" {
						totals.AcceptedAt = addAt(totals.AcceptedAt, position, count)
					}
				}
			}
		}
	}
	return totals
}

// attribute gives draft the steps and positions by which the totals grew, unless
// they also count some other request.
func attribute(draft, before, after *receipts.Draft) {
	if draft == nil || before == nil || after == nil || after.Tokens-before.Tokens != draft.Tokens {
		return
	}
	draft.Steps, draft.AcceptedAt = new(*after.Steps-*before.Steps), after.AcceptedAt
	for position, count := range before.AcceptedAt {
		draft.AcceptedAt = addAt(draft.AcceptedAt, position, -count)
	}
}

// loopingShare is the repetition above which an output counts as a loop. Prose
// and code repeat few runs as long as loopRun; a loop repeats them all.
const (
	loopingShare = 0.4
	loopRun      = 8
)

// repetition is the share of an output's runs of loopRun tokens that occurred
// earlier in it.
func repetition(pieces []Piece) float64 {
	runs := len(pieces) - loopRun + 1
	if runs < 1 {
		return 0
	}
	seen := make(map[[loopRun]string]struct{}, runs)
	for start := range runs {
		var run [loopRun]string
		for i := range run {
			run[i] = pieces[start+i].Text
		}
		seen[run] = struct{}{}
	}
	return float64(runs-len(seen)) / float64(runs)
}
