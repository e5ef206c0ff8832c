package export

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/stages"
	"llamasweep/receipts/views/plaintext"
)

// status is one object of `status --json`. Its names are a public interface.
type status struct {
	Case     string           `json:"case"`
	Name     string           `json:"name,omitempty"`
	Engine   string           `json:"engine"`
	Axes     receipts.Axes    `json:"axes"`
	Outcome  receipts.Outcome `json:"outcome"`
	Detail   string           `json:"detail"`
	Host     string           `json:"host"`
	Hardware string           `json:"hardware"`
	Launches int              `json:"launches"`
	// Line is the deciding line of Log, for a case that failed.
	Line        string   `json:"line,omitempty"`
	Log         string   `json:"log,omitempty"`
	FailedGates []string `json:"failed_gates,omitempty"`
	PeakVRAMMiB *float64 `json:"peak_vram_mib"`
	PeakRSSMiB  *float64 `json:"peak_rss_mib"`
}

func statusOf(c *results.Case) status {
	s := status{Case: c.ID, Name: c.Name, Engine: c.Engine, Axes: c.Axes, Host: c.Host(), Hardware: c.Kind, Launches: len(c.Launches)}
	s.Outcome, s.Detail = c.Status()
	if failed := c.Failure(); failed != nil {
		if s.Log = receipts.LogPath(failed.ID); failed.End.Failure != nil {
			s.Line = failed.End.Failure.Line
		}
	}
	return s
}

// WriteStatusJSON writes an object a line for each case.
func WriteStatusJSON(w io.Writer, cases []*results.Case) error {
	encoder := json.NewEncoder(w)
	for _, c := range cases {
		s, usage := statusOf(c), c.Usage()
		s.PeakVRAMMiB, s.PeakRSSMiB, s.FailedGates = usage.PeakVRAMMiB, usage.PeakRSSMiB, c.FailedGates()
		if err := encoder.Encode(s); err != nil {
			return err
		}
	}
	return nil
}

// WriteStatus writes tables of the cases, and of any builds and workers.
func WriteStatus(w io.Writer, r *results.Results, cases []*results.Case) {
	rows := make([][]string, len(cases))
	for i, c := range cases {
		s := statusOf(c)
		if len(r.Machines) < 2 {
			s.Host = ""
		}
		if !strings.Contains(s.Detail, s.Line) {
			s.Detail += ": " + s.Line
		}
		rows[i] = []string{c.ID, c.Label(), s.Host, string(s.Outcome), s.Detail, s.Log}
	}
	if len(rows) > 0 {
		plaintext.WriteTable(w, []string{"case", "settings", "host", "outcome", "detail", "log"}, rows)
	}
	fmt.Fprintln(w, results.Tally(cases))
	stages.Write(w, r)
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
