package tune

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/terminal"
)

// namedRivals bounds the undecided cases that the verdict names.
const namedRivals = 3

// Write prints the verdict for people.
func (v Verdict) Write(w io.Writer) {
	if v.Best == nil {
		fmt.Fprintf(w, "No case has both met the goal and survived its deepest prompt. The goal is %s.\n", v.Goal)
	} else {
		v.writeAnswer(w)
	}
	if e := v.NearMiss; e != nil {
		fmt.Fprintf(w, "\nCase %s would lead with a slightly lower minimum speed: %s.\n", e, e.Shortfall)
	}
	var parts []string
	for _, stands := range slices.Sorted(maps.Keys(v.Counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", v.Counts[stands], stands))
	}
	fmt.Fprintf(w, "\nCases: %s.\n", strings.Join(parts, ", "))
	switch {
	case v.Open > 0:
		fmt.Fprintln(w, "The search stopped early. Run tune again to go on.")
	case v.Counts[notMeasured] > 0:
		fmt.Fprintln(w, "Those not measured are expected, not proved, to be no better or not to fit. `run` measures them all.")
	}
}

func (e Entry) String() string {
	return fmt.Sprintf("%s (%s)", e.ID, plaintext.Printable(e.Case.Label()))
}

func (v Verdict) writeAnswer(w io.Writer) {
	title := "leader, unconfirmed"
	if v.Winner {
		title = "winner"
	} else if v.Keep && v.Open == 0 {
		title = v.Ranking.Title()
	}
	var opening []string
	if v.Keep && v.Open > 0 {
		opening = append(opening, "Keep what you have for now: the time ended before anything was proved better.")
	} else if v.Keep {
		opening = append(opening, "Keep what you have: nothing is proved better.")
	}
	if v.Automatic == nil || !v.Automatic.Case.Baseline {
		opening = append(opening, ranking.Gain(v.Ranking))
	}
	if v.Automatic != nil {
		opening = append(opening, ranking.Gain(overAutomatic(v.Ranking)))
	}
	writeLines(w, opening...)
	v.writeChanges(w)
	if free := v.Best.FreeVRAMMiB; free != nil {
		writeLines(w, "It leaves "+plaintext.Whole(*free)+" MiB of VRAM free.")
	}
	writeLines(w, v.rivals(), v.smallerCache(), v.edges())
	fmt.Fprintf(w, "Tuned for %s:\n", v.Goal)
	terminal.WriteRanking(w, v.Ranking.Against("", nil), title)
}

// writeLines writes the lines that have text and then an empty one, if any does.
func writeLines(w io.Writer, lines ...string) {
	if lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); len(lines) > 0 {
		fmt.Fprint(w, strings.Join(lines, "\n"), "\n\n")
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
		plaintext.WriteTable(w, []string{"changed", "from", "to", ">gain from this alone"}, rows)
		fmt.Fprintln(w)
	}
}

func (v Verdict) rivals() string {
	var names []string
	for _, e := range v.Undecided {
		if !isReference(e.Case) { // the opening lines say so of them
			names = append(names, e.String())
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
	return fmt.Sprintf("With a smaller KV cache, case %s measured %s against the best. %s It can win only under --max-kl.", b.Entry, plaintext.Change(*b.Gain), kl)
}

func (v Verdict) edges() string {
	if len(v.Edges) == 0 {
		return ""
	}
	return "A better case may lie outside the matrix: " + plaintext.Printable(strings.Join(v.Edges, ", and ")) + "."
}
