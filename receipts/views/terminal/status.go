package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stages"
	"llamasweep/receipts/views/plaintext"
)

// WriteStatus writes tables of the cases, and of any builds and workers.
func WriteStatus(w io.Writer, r *results.Results, cases []*results.Case) {
	rows := make([][]string, len(cases))
	for i, c := range cases {
		outcome, detail := c.Status()
		log, line := results.FailureLog(c)
		if !strings.Contains(detail, line) {
			detail += ": " + line
		}
		host := ""
		if len(r.Machines) > 1 {
			host = c.Host()
		}
		rows[i] = []string{c.ID, c.Label(), host, string(outcome), detail, log}
	}
	if len(rows) > 0 {
		plaintext.WriteTable(w, []string{"case", "settings", "host", "outcome", "detail", "log"}, rows)
	}
	fmt.Fprintln(w, results.Tally(cases))
	writeStages(w, stages.Of(r))
	if len(r.Workers) > 1 || len(r.Workers) == 1 && r.Workers[0].Run.Shard != "" {
		writeWorkers(w, r.Workers)
	}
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
