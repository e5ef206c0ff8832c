// Package terminal draws results as plain text: status, rankings and comparisons.
// Each function fits its text to the writer's plaintext.Screen.
package terminal

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/serving"
)

// places is how much of a ranking the terminal shows.
const places = 20

// WriteRankings ranks cases by the plan's goal, each kind of hardware on its own,
// and says whether the sweep is unfinished. It returns the cases that it showed.
func WriteRankings(w io.Writer, r *results.Results, cases []*results.Case) (shown []*results.Case) {
	s := plaintext.On(w)
	for i, ranked := range r.Rank(cases, r.Plan.Goal) {
		if i > 0 {
			fmt.Fprintln(s)
		}
		if len(r.Machines) > 1 {
			s.SayIn(plaintext.Strong, "On %s (hardware %s):", ranked.Machine.Host, ranked.Machine.Kind)
		}
		WritePick(s, ranked, ranked.Title())
		s.Say("%s", ranking.Gain(ranked))
		if i == 0 {
			s.SayIn(plaintext.Warn, "%s", results.Unfinished(r.Cases()))
		}
		writeChanges(s, ranked)
		s.Paragraph(0, fmt.Sprintf("Ranked by %s:", ranked.Objective))
		shown = append(shown, WriteRanking(s, ranked, ranked.Title())...)
	}
	return shown
}

// WritePick names a ranking's leader. title is what to call it.
func WritePick(w io.Writer, r results.Ranking, title string) {
	s, leader := plaintext.On(w), r.Leader()
	if leader == nil {
		s.SayIn(plaintext.Warn, "No case can lead. The notes say why.")
		return
	}
	cases := make([]*results.Case, len(r.Entries))
	for i, e := range r.Entries {
		cases[i] = e.Case
	}
	s.SayIn(plaintext.Strong, "Case %s is the %s: %s", leader.Case.ID, title, results.ConstantsOf(cases).Label(leader.Case))
}

// WriteRanking draws the top of one ranking, and the command that serves its leader.
// title is what to call the leader. It returns the cases that it showed.
func WriteRanking(w io.Writer, r results.Ranking, title string) (shown []*results.Case) {
	s := plaintext.On(w)
	if s.Width > 0 { // WritePick has said the rest, and the row has room for one word
		title, _, _ = strings.Cut(title, ",")
	}
	table := ranking.New(r, places, title)
	for _, row := range table.Rows {
		shown = append(shown, row.Case)
	}
	writeRankingTable(s, table, shown, r.Objective)
	s.Paragraph(0, table.Warnings...)
	if leader := r.Leader(); leader != nil {
		service := results.ServiceOf(leader.Case)
		if command := serving.Shell(service); command != "" { // a server that was only probed has none
			fmt.Fprintf(s, "\nTo serve it:\n\n%s\n", command)
		}
		s.Paragraph(0, service.Notes...)
	}
	return shown
}

func writeRankingTable(s plaintext.Screen, table ranking.Table, cases []*results.Case, o results.Objective) {
	place, notes := &plaintext.Column{Heading: "#", Right: true}, &plaintext.Column{Heading: "note", Prose: true, Yields: YieldNote}
	shared := sharedRemarks(table.Rows)
	scarce := results.ScarceMemory(cases)
	for _, row := range table.Rows {
		number, tone := strconv.Itoa(row.Place), plaintext.Tone(0)
		remarks := slices.DeleteFunc(strings.Split(row.Remarks, "; "), func(remark string) bool {
			return slices.Contains(shared, remark) || s.Width > 0 && remark == "baseline" && row.Case.Name == "today"
		})
		switch row.Place {
		case 0:
			number, tone = "-", plaintext.Warn
		case 1:
			tone = plaintext.Good
		}
		place.Add(tone, number)
		notes.Add(tone, strings.Join(remarks, "; "))
	}
	columns, common := CaseColumns(s, definitions(cases), slices.ContainsFunc(cases, func(c *results.Case) bool { return c.Engine != cases[0].Engine }))
	columns = slices.Insert(columns, 0, place)
	for i, figure := range table.Columns {
		unit := strings.Replace(figure.Unit, "tokens/s", "t/s", 1)
		column := &plaintext.Column{Heading: strings.TrimSpace(figure.Name + " " + unit), Right: true, Yields: YieldFigure}
		switch {
		case figure.Name == o.Name():
			column.Yields = 0
		case figure.Name == "prefill" || figure.Name == "decode":
			column.Yields = YieldSpeed
		case figure.Name == "KL": // the notes speak of it
			column.Yields, column.Moves = YieldAxis, true
		case figure.Name == "launches" || figure.Unit == "MiB" && figure.Name != scarce.Label:
			column.Yields = YieldDetail
		}
		for _, row := range table.Rows {
			cell := ""
			if value := row.Figures[i]; value != nil {
				cell = figure.Format(*value)
			}
			column.Cells = append(column.Cells, cell)
		}
		columns = append(columns, column)
	}
	s.Table(append(columns, notes)...)
	if table.More > 0 {
		s.Say("and %d more", table.More)
	}
	s.Say("%s", common)
	if len(shared) > 0 {
		s.Say("In every row: %s.", strings.Join(shared, "; "))
	}
}

// sharedRemarks returns those that all of several rows have, beyond their standings.
func sharedRemarks(rows []ranking.Row) []string {
	if len(rows) < 2 {
		return nil
	}
	return results.Shared(rows, func(row ranking.Row) []string { return strings.Split(row.Remarks, "; ")[1:] })
}
