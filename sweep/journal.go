package sweep

import (
	"bytes"
	"encoding/json"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// journal writes one worker's rows, and keeps the view of the results current.
type journal struct {
	*results.Results
	writer *ledger.Writer
	worker string
	// opening is the Run row until it is written. It waits for a row that has
	// something to say, so that a run with nothing to do leaves no trace.
	opening []receipts.Row
}

func openJournal(dir string, run receipts.Run) (*journal, error) {
	worker := ledger.Worker{Name: run.Machine.Host, Host: run.Machine.Host, BootID: run.Machine.BootID}
	if run.Shard != "" {
		worker.Name, worker.Shard = worker.Name+"-"+run.Shard, true
	}
	writer, chains, err := ledger.OpenWriter(dir, worker)
	if err != nil {
		return nil, err
	}
	for _, chain := range chains {
		if len(chain.Rows) > 0 {
			run.Follows = append(run.Follows, chain.Worker)
		}
	}
	j := &journal{Results: results.From(dir, chains), writer: writer, worker: writer.Name()}
	j.opening = []receipts.Row{j.RunRow(run)}
	return j, nil
}

// write stores rows durably. The view changes only if that succeeds.
func (j *journal) write(rows ...receipts.Row) error {
	rows = append(j.opening, rows...)
	if err := j.writer.Append(rows...); err != nil {
		return err
	}
	j.opening = nil
	for _, row := range rows {
		j.Add(j.worker, row)
	}
	return nil
}

// adopt makes a plan the current one, writing only what the ledger lacks.
func (j *journal) adopt(p *plan.Plan, run receipts.Run) error {
	var rows []receipts.Row
	for _, command := range p.Commands {
		if known := j.Case(command.Case.ID, run.Machine.Kind); known == nil || !sameRecord(known.Case, &command.Case) {
			rows = append(rows, receipts.Row{Case: &command.Case})
		}
	}
	ranHere := slices.ContainsFunc(j.Workers, func(w *results.Worker) bool {
		return w.Name == j.worker && w.Run.Machine.Kind == run.Machine.Kind
	})
	if len(rows) == 0 && ranHere && !j.DriverChanged(run.Machine) && sameRecord(&j.Plan, &p.Record) {
		return nil
	}
	return j.write(append(rows, receipts.Row{Plan: &p.Record})...)
}

// sameRecord compares records as the ledger would store them.
func sameRecord[T any](a, b *T) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
