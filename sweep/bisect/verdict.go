package bisect

import (
	"errors"
	"fmt"
	"io"

	"llamasweep/launcher/source"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Verdict is a search's result for people and programs. Its JSON names are a public interface.
type Verdict struct {
	// FirstBad and Subject are nil unless one commit is to blame.
	FirstBad *string `json:"first_bad"`
	Subject  *string `json:"subject"`
	// Fault is "" if the ends were not shown to differ.
	Fault  Fault  `json:"fault"`
	Detail string `json:"detail,omitempty"`
	// Range holds the commits after LastGood of which one or more are to blame.
	LastGood string          `json:"last_good"`
	Range    []source.Commit `json:"range"`
	Skipped  []Skipped       `json:"skipped"`

	// The goal's figure at LastGood and at the end of Range, and the second over the first.
	Metric string   `json:"metric"`
	Unit   string   `json:"unit"`
	Before *float64 `json:"before"`
	After  *float64 `json:"after"`
	Ratio  *float64 `json:"ratio"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
	Rounds int      `json:"rounds"`

	Case     string `json:"case"`
	Launches int    `json:"launches"`
	Results  string `json:"results"`

	settled bool // the ends are shown to be the same, or the last to be better
}

// Skipped is a commit that could not be judged.
type Skipped struct {
	source.Commit
	Reason string `json:"reason"`
}

// NewVerdict describes the result of a search through some commits.
func NewVerdict(r Result, commits []source.Commit, metric results.Metric) *Verdict {
	f := r.Narrowest
	v := &Verdict{
		Fault: f.Fault, Detail: f.Detail, LastGood: commits[f.Good].Hash, Range: commits[f.Good+1 : f.Tried+1],
		Skipped: []Skipped{}, Metric: metric.Name, Unit: metric.Unit,
	}
	if r.Named() {
		v.FirstBad, v.Subject = &v.Range[0].Hash, &v.Range[0].Subject
	}
	for _, skipped := range r.Skipped {
		v.Skipped = append(v.Skipped, Skipped{commits[skipped.Tried], skipped.Fault.describe(skipped.Detail)})
	}
	if d := f.Change; d != nil {
		v.Before, v.After, v.Ratio, v.Low, v.High, v.Rounds = &d.Baseline, &d.Candidate, d.Ratio, d.Low, d.High, d.Rounds
		v.settled = provedOrRefuted(f)
	}
	return v
}

// Err says why no commit is named and what to do, or is nil if one is.
func (v *Verdict) Err() error {
	switch {
	case v.FirstBad != nil:
		return nil
	case v.Fault == "" && (v.settled || v.Before == nil):
		return errors.New("there is nothing to bisect in this case; if another one got worse, pick it with --where")
	case v.Fault == "":
		return fmt.Errorf("the ends are not proved to differ; on a quiet machine, allow more rounds with --rounds %d", 2*v.Rounds)
	case len(v.Skipped) > 0:
		return errors.New("the range could not be narrowed to one commit; if the skipped ones can be mended, run again with --retry")
	}
	return errors.New("the range could not be narrowed to one commit: several may share the change, or it needs more --rounds")
}

// mostListed is how many commits of a range the terminal shows.
const mostListed = 20

// Write prints the verdict.
func (v *Verdict) Write(w io.Writer) {
	s, last := plaintext.On(w), v.Range[len(v.Range)-1]
	switch {
	case v.FirstBad != nil:
		s.SayIn(plaintext.Strong, "The first bad commit is %s", last.Hash)
		s.Say("    %s", last.Subject)
	case v.Fault != "":
		s.SayIn(plaintext.Strong, "The first bad commit is one of these %d:", len(v.Range))
		for i, commit := range v.Range {
			if i < mostListed-1 || commit == last {
				s.Say("    %.10s %s", commit.Hash, commit.Subject)
			} else if i == mostListed-1 {
				s.Say("    and %d more, up to", len(v.Range)-mostListed)
			}
		}
	default:
		s.SayIn(plaintext.Strong, "%.10s is not shown to be worse than %.10s.", last.Hash, v.LastGood)
	}
	if v.Ratio != nil {
		s.Say("From %.10s to %.10s, %s goes from %s to %s %s in %s: %s.", v.LastGood, last.Hash, v.Metric, plaintext.Number(v.Before),
			plaintext.Number(v.After), v.Unit, plaintext.Plural(v.Rounds, "round"), plaintext.ChangeWithin(*v.Ratio, v.Low, v.High))
	} else if v.Detail != "" {
		s.Say("Unlike %.10s, %.10s %s.", v.LastGood, last.Hash, v.Fault.describe(v.Detail))
	}
	for _, skipped := range v.Skipped {
		s.SayIn(plaintext.Warn, "Skipped %.10s, which %s.", skipped.Hash, skipped.Reason)
	}
	s.Say("The case was %s. Its %d launches are in %s.", v.Case, v.Launches, v.Results)
}
