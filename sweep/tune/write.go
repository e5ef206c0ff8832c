package tune

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/terminal"
)

// namedRivals bounds the undecided cases that the verdict names.
const namedRivals = 3

// Write prints the verdict for people.
func (v Verdict) Write(w io.Writer) {
	s := plaintext.On(w)
	if v.Best == nil {
		s.SayIn(plaintext.Warn, "No case has both met the goal and survived its deepest prompt. The goal is %s.", v.Goal)
	} else {
		v.writeAnswer(s)
	}
	if e := v.NearMiss; e != nil {
		s.Paragraph(0, fmt.Sprintf("Case %s would lead with a slightly lower minimum speed: %s.", e, e.Shortfall))
	}
	var parts []string
	for _, stands := range slices.Sorted(maps.Keys(v.Counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", v.Counts[stands], stands))
	}
	s.Paragraph(0, "Cases: "+strings.Join(parts, ", ")+".")
	switch {
	case v.Open > 0:
		s.Say("The search stopped early. Run tune again to go on.")
	case v.Counts[notMeasured] > 0:
		s.Say("Those not measured are expected, not proved, to be no better or not to fit. `run` measures them all.")
	}
}

func (e Entry) String() string {
	return fmt.Sprintf("%s (%s)", e.ID, e.Case.Label())
}

func (v Verdict) writeAnswer(s plaintext.Screen) {
	title := "leader, unconfirmed"
	if v.Winner {
		title = "winner"
	} else if v.Keep && v.Open == 0 {
		title = v.Ranking.Title()
	}
	if v.Keep && v.Open > 0 {
		s.SayIn(plaintext.Strong, "Keep what you have for now: the time ended before anything was proved better.")
	} else if v.Keep {
		s.SayIn(plaintext.Strong, "Keep what you have: nothing is proved better.")
	}
	v.writeGains(s, title)
	v.writeChanges(s)
	room := ""
	if free := v.Best.FreeVRAMMiB; free != nil {
		room = "It leaves " + plaintext.Whole(*free) + " MiB of VRAM free."
	}
	s.Paragraph(0, room, v.rivals(), v.smallerCache(), v.edges())
	s.Paragraph(0, fmt.Sprintf("Tuned for %s:", v.Goal))
	terminal.WriteRanking(s, v.Ranking.Against("", nil), title)
}

// writeGains names the pick with its gain over today, and then gives its gain over the server's own fitting.
func (v Verdict) writeGains(s plaintext.Screen, title string) {
	today, automatic := v.Ranking, v.Automatic != nil
	if automatic && v.Automatic.Case.Baseline {
		today, automatic = today.Against("the server's own fitting, which you run today", func(c *results.Case) bool { return c.Baseline }), false
	}
	if len(v.Changes) > 0 && v.Gain != nil { // the changes say what the pick is
		s.SayIn(plaintext.Strong, "Case %s is the %s: %s", v.Best.ID, title, ranking.Gain(today))
	} else {
		terminal.WritePick(s, today, title)
		s.Say("%s", ranking.Gain(today))
	}
	if automatic {
		s.Say("%s", ranking.Gain(v.Ranking.AgainstAutomatic()))
	}
}

func (v Verdict) writeChanges(w io.Writer) {
	var rows [][]string
	for _, change := range v.Changes {
		name, gain := change.Axis, ""
		if s := settings.ByAxis(name); s != nil && len(s.Flags) > 0 && s != settings.LoadMode {
			name = s.Flags[0]
		}
		if change.Gain != nil {
			gain = plaintext.Change(*change.Gain)
		}
		rows = append(rows, []string{name, cmp.Or(change.From, "unset"), cmp.Or(change.To, "unset"), gain})
	}
	if len(rows) > 0 {
		fmt.Fprintln(w)
		plaintext.WriteTable(w, []string{"changed", "from", "to", ">gain from this alone"}, rows)
	}
}

func (v Verdict) rivals() string {
	var names []string
	for _, e := range v.Undecided {
		if !e.Case.IsReference() { // the opening lines say so of them
			names = append(names, e.ID)
		}
	}
	if len(names) > namedRivals {
		names = append(names[:namedRivals], fmt.Sprintf("and %d more", len(names)-namedRivals))
	}
	if len(names) == 0 {
		return ""
	}
	return "Measured slower, but not proved to be: " + strings.Join(names, ", ") + "."
}

func (v Verdict) smallerCache() string {
	b := v.SmallerCache
	if b == nil {
		return ""
	}
	kl := "Its KL could not be measured."
	if b.KL != nil {
		kl = fmt.Sprintf("Its mean KL is %.2g.", *b.KL)
	}
	return fmt.Sprintf("With a smaller KV cache, case %s measured a gain of %s over the best. %s It can win only under --max-kl.", b.Entry, plaintext.Change(*b.Gain), kl)
}

func (v Verdict) edges() string {
	if len(v.Edges) == 0 {
		return ""
	}
	return "A better case may lie outside the matrix: " + strings.Join(v.Edges, ", and ") + "."
}
