package client

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"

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

// DraftTotals reads the server's running draft counts from /metrics. It gives
// nil, and does not ask again, where the build has none.
func (c *Client) DraftTotals(ctx context.Context) (*receipts.Draft, error) {
	if !c.metrics || c.Settings.Drafter == "" {
		return nil, nil
	}
	var totals *receipts.Draft
	err := c.exchange(ctx, c.withModel("/metrics"), nil, func(body io.Reader, _ *watchdog) error {
		totals = parseDraftTotals(io.LimitReader(body, maxResponse))
		return nil
	})
	if refusal := (*ServerError)(nil); errors.As(err, &refusal) {
		err = nil
	}
	c.metrics = totals != nil
	return totals, err
}

// draftCounter matches a sample of a draft counter in Prometheus's text format: the
// end of its name, its labels and its value.
var (
	draftCounter  = regexp.MustCompile(`^llamacpp:spec_decode_num_(\w+)_total(\{.*\})?\s+(\S+)`)
	positionLabel = regexp.MustCompile(`\bposition="(\d+)"`)
)

// parseDraftTotals gives nil for a page that does not count drafts.
func parseDraftTotals(page io.Reader) *receipts.Draft {
	var totals receipts.Draft
	for lines := bufio.NewScanner(page); lines.Scan(); {
		sample := draftCounter.FindStringSubmatch(lines.Text())
		if sample == nil {
			continue
		}
		name, labels := sample[1], sample[2]
		value, err := strconv.ParseFloat(sample[3], 64)
		if err != nil {
			return nil
		}
		switch name {
		case "drafts":
			totals.Steps = new(receipts.Or(totals.Steps, 0) + int(value))
		case "draft_tokens":
			totals.Tokens += int(value)
		case "accepted_tokens_per_pos":
			if label := positionLabel.FindStringSubmatch(labels); label != nil {
				position, _ := strconv.Atoi(label[1]) // addAt ignores one that overflows
				totals.AcceptedAt = addAt(totals.AcceptedAt, position, int(value))
			}
		}
	}
	if totals.Steps == nil {
		return nil
	}
	return &totals
}

// AttributeDrafts gives draft the steps and positions by which the totals grew,
// unless they also count some other request.
func AttributeDrafts(draft, before, after *receipts.Draft) {
	if draft == nil || before == nil || after == nil || after.Tokens-before.Tokens != draft.Tokens {
		return
	}
	draft.Steps, draft.AcceptedAt = new(*after.Steps-*before.Steps), after.AcceptedAt
	for position, count := range before.AcceptedAt {
		draft.AcceptedAt = addAt(draft.AcceptedAt, position, -count)
	}
}
