package results

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
)

// WriteRankings ranks cases by the plan's goal. For each kind of hardware it
// prints a table of at most limit cases (0 for all), and the leader's command as
// shell writes it.
func (r *Results) WriteRankings(w io.Writer, cases []*Case, limit int, shell func(Service) string) {
	rankings := r.Rank(cases, r.Plan.Goal)
	for _, ranking := range rankings {
		where := ""
		if len(r.Machines) > 1 {
			where = fmt.Sprintf(" on %s (hardware %s)", Printable(ranking.Machine.Host), ranking.Machine.Kind)
		}
		fmt.Fprintf(w, "\nRanked%s by %s:\n", where, ranking.Objective)
		ranking.writeTable(w, limit)
		if leader := ranking.Leader(); leader != nil {
			service := ServiceOf(leader.Case, cases)
			WriteLeader(w, leader.Case.ID, ranking.Title(), shell(service))
			for _, note := range service.Notes {
				fmt.Fprintf(w, "\n%s\n", Printable(note))
			}
		}
	}
}

// WriteLeader names the best case and its command. A server that was only probed has none.
func WriteLeader(w io.Writer, id, title, command string) {
	if command != "" {
		command = " To serve it:\n\n" + command
	}
	fmt.Fprintf(w, "\nCase %s is the %s.%s\n", id, title, command)
}

func (r Ranking) writeTable(w io.Writer, limit int) {
	rows := make([][]string, min(len(r.Entries), cmp.Or(limit, len(r.Entries))))
	for place := range rows {
		rows[place] = r.row(place)
	}
	WriteTable(w, []string{">#", "case", "settings", ">" + cmp.Or(r.Objective.Maximize, "request s"),
		">prefill t/s", ">decode t/s", ">VRAM MiB", ">RSS MiB", ">launches", "note"}, rows)
	if more := len(r.Entries) - len(rows); more > 0 {
		fmt.Fprintf(w, "and %d more\n", more)
	}
}

func (r Ranking) row(place int) []string {
	e, o := r.Entries[place], r.Objective
	c, rank := e.Case, strconv.Itoa(place+1)
	var notes []string
	switch {
	case e.Barred != "":
		rank, notes = "-", []string{e.Barred}
	case place == 0:
		notes = []string{r.Title()}
	case e.Tied:
		notes = []string{"tied"}
	}
	if c.Baseline {
		notes = append(notes, "baseline")
	}
	if slices.ContainsFunc(c.Measurements(), func(m *Measurement) bool { return m.Probe == Speed && m.Clock() == "client" }) {
		notes = append(notes, "client's clock")
	}
	notes = slices.DeleteFunc(append(notes, c.DraftingNote(), c.UncheckedNote()), func(note string) bool { return note == "" })
	goal, usage := Number(e.Value), c.Usage()
	if o.Maximize == "prefill" || o.Maximize == "decode" {
		goal = "" // it has a column of its own
	}
	return []string{rank, c.ID, c.Label(), goal, Number(receipts.Known(o.Speed(c, PrefillTPS))), Number(receipts.Known(o.Speed(c, DecodeTPS))),
		Number(usage.PeakVRAMMiB), Number(usage.PeakRSSMiB), strconv.Itoa(len(e.Launches)), strings.Join(notes, "; ")}
}

// Deprecated: these are in package plaintext.
var (
	Number     = plaintext.Number
	WriteTable = plaintext.WriteTable
	Printable  = plaintext.Printable
	Quote      = plaintext.Quote
)

// Tally counts cases by outcome, as in "5 cases: 3 ok, 2 pending".
func Tally(cases []*Case) string {
	counts := map[receipts.Outcome]int{}
	for _, c := range cases {
		counts[c.Outcome()]++
	}
	var parts []string
	for _, outcome := range []receipts.Outcome{
		receipts.OK, receipts.OutOfMemory, receipts.Pruned, receipts.Guard, receipts.Crashed,
		receipts.Timeout, receipts.Invalid, receipts.Unsupported, receipts.Pending,
	} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	if len(cases) == 1 {
		return "1 case: " + strings.Join(parts, ", ")
	}
	return strings.TrimSuffix(fmt.Sprintf("%d cases: %s", len(cases), strings.Join(parts, ", ")), ": ")
}
