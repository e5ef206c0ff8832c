package terminal

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/stages"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// WriteStatus writes the rankings, and then tables of the cases and of any builds and workers.
func WriteStatus(w io.Writer, r *results.Results, cases []*results.Case) {
	s := plaintext.On(w)
	ranked := WriteRankings(s, r, cases)
	if len(ranked) > 0 {
		fmt.Fprintln(s)
	}
	s.SayIn(plaintext.Strong, "%s", results.Tally(cases))
	more := 0
	if s.Width > 0 {
		cases, more = worthListing(cases, ranked, r.LastTuned())
	}
	writeCases(s, r, cases)
	if more > 0 {
		s.Say("Not listed: %s. To list all, pipe the output, as to less.", plaintext.Plural(more, "case"))
	}
	writeStages(s, stages.Of(r))
	if len(r.Workers) > 1 || len(r.Workers) == 1 && r.Workers[0].Run.Shard != "" {
		writeWorkers(s, r.Workers)
	}
}

// worthListing keeps a long list from pushing the answer off the screen. It leaves out the cases
// of which a ranking has said all, and counts those beyond the first of each outcome. After a search,
// it also only counts those that were not tried.
func worthListing(cases, ranked []*results.Case, searched bool) (listed []*results.Case, more int) {
	counts := map[receipts.Outcome]int{}
	for _, c := range cases {
		outcome, detail := c.Status()
		if outcome == receipts.OK && detail == "" && slices.Contains(ranked, c) {
			continue
		}
		if counts[outcome]++; counts[outcome] > places || searched && outcome == receipts.Pending && detail == "" {
			more++
		} else {
			listed = append(listed, c)
		}
	}
	return listed, more
}

func writeCases(s plaintext.Screen, r *results.Results, cases []*results.Case) {
	hosts := &plaintext.Column{Heading: "host", Yields: YieldAxis, Moves: true}
	outcomes, details := &plaintext.Column{Heading: "outcome"}, &plaintext.Column{Heading: "detail", Prose: true, Yields: YieldNote}
	for _, c := range cases {
		outcome, detail := c.Status()
		log, line := results.FailureLog(c)
		if !strings.Contains(detail, line) {
			detail += ": " + line
		}
		if log != "" {
			detail += " (" + log + ")"
		}
		if len(r.Machines) > 1 {
			hosts.Cells = append(hosts.Cells, c.Host())
		}
		outcomes.Add(ranking.OutcomeTone(outcome), string(outcome))
		details.Cells = append(details.Cells, detail)
	}
	columns, common := CaseColumns(s, definitions(cases), len(r.Plan.Engines) > 1)
	s.Table(append(columns, hosts, outcomes, details)...)
	s.Say("%s", common)
}

func writeWorkers(w io.Writer, workers []*results.Worker) {
	rows := make([][]string, len(workers))
	for i, worker := range workers {
		run := worker.Run
		rows[i] = []string{worker.Name, run.Machine.Host, run.Shard, run.Job, strconv.Itoa(worker.Head.Count), worker.Last.Local().Format(time.DateTime)}
	}
	fmt.Fprintln(w)
	plaintext.WriteTable(w, []string{"worker", "host", "shard", "job", ">records", "last record"}, rows)
}

// writeStages writes nothing if no engine is built from source.
func writeStages(w io.Writer, all []stages.Stage) {
	var rows [][]string
	for _, s := range all {
		if s.State == stages.Failed && s.Log != "" {
			s.Detail += " (" + s.Log + ")"
		}
		rows = append(rows, []string{s.Engine, s.Name, string(s.State), plaintext.Tenths(s.Seconds), s.Detail})
	}
	if len(rows) > 0 {
		fmt.Fprintln(w)
		plaintext.WriteTable(w, []string{"engine", "stage", "state", ">seconds", "detail"}, rows)
	}
}
