// Package terminal draws results as plain text: status, rankings and comparisons.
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
// and says whether the sweep is unfinished.
func WriteRankings(w io.Writer, r *results.Results, cases []*results.Case) {
	rankings := r.Rank(cases, r.Plan.Goal)
	for _, ranked := range rankings {
		where := ""
		if len(r.Machines) > 1 {
			where = fmt.Sprintf(" on %s (hardware %s)", plaintext.Printable(ranked.Machine.Host), ranked.Machine.Kind)
		}
		fmt.Fprintf(w, "\nRanked%s by %s:\n", where, ranked.Objective)
		WriteRanking(w, ranked, ranked.Title())
	}
	if len(rankings) > 0 {
		writeParagraph(w, results.Unfinished(r.Cases()))
	}
}

// WriteRanking draws the top of one ranking, its leader's gain, and the command that
// serves it. title is what to call the leader.
func WriteRanking(w io.Writer, r results.Ranking, title string) {
	table := ranking.New(r, places, title)
	writeRankingTable(w, table)
	writeParagraph(w, table.Warnings...)
	leader := r.Leader()
	if leader == nil {
		return
	}
	writeParagraph(w, ranking.Gain(r))
	service := results.ServiceOf(leader.Case)
	command := serving.Shell(service)
	if command != "" { // a server that was only probed has none
		command = " To serve it:\n\n" + command
	}
	fmt.Fprintf(w, "\nCase %s is the %s.%s\n", leader.Case.ID, title, command)
	writeParagraph(w, service.Notes...)
}

func writeRankingTable(w io.Writer, table ranking.Table) {
	headings := []string{">#", "case", "settings"}
	for _, column := range table.Columns {
		headings = append(headings, strings.TrimSpace(">"+column.Name+" "+strings.Replace(column.Unit, "tokens/s", "t/s", 1)))
	}
	rows := make([][]string, len(table.Rows))
	for i, row := range table.Rows {
		place := "-"
		if row.Place > 0 {
			place = strconv.Itoa(row.Place)
		}
		figures := make([]string, len(row.Figures))
		for j, value := range row.Figures {
			if value != nil {
				figures[j] = table.Columns[j].Format(*value)
			}
		}
		rows[i] = slices.Concat([]string{place, row.Case.ID, row.Case.Label()}, figures, []string{row.Remarks})
	}
	plaintext.WriteTable(w, append(headings, "note"), rows)
	if table.More > 0 {
		fmt.Fprintf(w, "and %d more\n", table.More)
	}
}

// writeParagraph writes an empty line and then the lines that have text, if any does.
func writeParagraph(w io.Writer, lines ...string) {
	separator := "\n"
	for _, line := range lines {
		if line != "" {
			fmt.Fprintln(w, separator+plaintext.Printable(line))
			separator = ""
		}
	}
}
