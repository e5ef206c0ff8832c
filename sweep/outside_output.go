package sweep

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/guards"
	"llamasweep/probes/outside"
	"llamasweep/receipts"
)

// programOutput turns what an outside benchmark prints into measurements.
type programOutput interface {
	// name is what messages call the program.
	name() string
	// read consumes one run's output. An error stops the program.
	read(stdout io.Reader, redact func(string) string) error
	// finish follows each read, once the program has ended, with what the guards saw
	// last. If it ended well, finish checks that it has done its work.
	finish(seen guards.Verdict, elapsed time.Duration, endedWell bool) error
}

// benchOutput records each of llama-bench's tests as it is printed, with the usage
// since the one before.
type benchOutput struct {
	recorder *recorder
	method   string
	awaited  []receipts.Unit
}

func (*benchOutput) name() string { return "llama-bench" }

func (b *benchOutput) read(stdout io.Reader, _ func(string) string) error {
	b.awaited = b.recorder.task.missing()
	var settings []byte
	var recordErr error
	readErr := outside.ReadTests(stdout, func(test outside.Test) error {
		if settings != nil && !bytes.Equal(settings, test.Settings()) {
			recordErr = invalid("llama-bench ran several configurations: move each flag that the case also sets out of the probe's args")
		} else {
			settings, recordErr = test.Settings(), b.record(test)
		}
		return recordErr
	})
	if readErr != nil && recordErr == nil {
		return invalid("llama-bench: " + readErr.Error())
	}
	return recordErr
}

// record lets each of a test's repetitions stand for a repeat that is still awaited.
func (b *benchOutput) record(test outside.Test) error {
	seen := b.recorder.endWindow()
	b.recorder.beginWindow()
	if ubatch := b.recorder.task.c.Asked.Ubatch; ubatch != nil && 0 < test.Prompt && test.Prompt < *ubatch {
		seen.Flags = append(seen.Flags, "the prompt is shorter than ubatch")
	}
	var wanted []*receipts.Measurement
	for _, m := range test.Measurements() {
		if at := slices.IndexFunc(b.awaited, func(u receipts.Unit) bool { return u.Depth == m.Depth && u.Item == m.Item }); at >= 0 {
			m.Unit, m.Method = b.awaited[at], b.method
			b.awaited = slices.Delete(b.awaited, at, at+1)
			wanted = append(wanted, &m)
		}
	}
	return b.recorder.write(seen, wanted...)
}

func (b *benchOutput) finish(_ guards.Verdict, _ time.Duration, endedWell bool) error {
	if endedWell && len(b.awaited) > 0 {
		return invalid(fmt.Sprintf("llama-bench ended without the test %s at depth %d", b.awaited[0].Item, b.awaited[0].Depth))
	}
	return nil
}

// commandOutput keeps a command's rows until it has ended, since a write to the ledger
// would compete with what it is still measuring.
type commandOutput struct {
	recorder *recorder
	method   string
	settings *receipts.CommandProbe
	path     string // of the output's copy in the results, for messages
	log      zerolog.Logger
	rows     []receipts.Measurement
}

func (*commandOutput) name() string { return "the command" }

func (c *commandOutput) read(stdout io.Reader, redact func(string) string) (err error) {
	if c.rows, err = outside.ReadRows(stdout, c.settings); err != nil {
		err = invalid("the command: " + err.Error())
	}
	for i := range c.rows {
		m := &c.rows[i]
		for _, text := range []*string{&m.Item, &m.Outside.Workload, &m.Outside.Solution, &m.Outside.Error} {
			*text = redact(*text)
		}
	}
	return err
}

func (c *commandOutput) finish(seen guards.Verdict, elapsed time.Duration, endedWell bool) (err error) {
	if endedWell {
		err = c.complete(elapsed)
	}
	t := c.recorder.task
	var wanted []*receipts.Measurement
	for _, m := range c.rows {
		m.Method = c.method
		// A row that failed in an attempt which did not finish is replaced.
		if t.needs(m.Unit) || m.Outside.Last || t.c.Measurement(t.round, m.Unit).Outside.Value == nil {
			wanted = append(wanted, &m)
		}
	}
	return cmp.Or(c.recorder.write(seen, wanted...), err)
}

// complete marks the last row, which shows that the command's work is whole, unless
// no row has a value.
func (c *commandOutput) complete(elapsed time.Duration) error {
	if c.settings.Metric == "" {
		c.rows = append(c.rows, outside.RunTime(elapsed))
	}
	if len(c.rows) == 0 {
		return invalid(fmt.Sprintf("the command printed no line of JSON with the field %s; see %s", strings.Join(c.settings.Workload, " or "), c.path))
	}
	failed := slices.DeleteFunc(slices.Clone(c.rows), func(m receipts.Measurement) bool { return m.Outside.Value != nil })
	if len(failed) == len(c.rows) {
		return invalid("the command printed only failed rows, the first with: " + failed[0].Outside.Error)
	}
	if len(failed) > 0 {
		c.log.Warn().Int("passed", len(c.rows)-len(failed)).Int("failed", len(failed)).Str("detail", failed[0].Outside.Error).
			Msg("{passed} rows passed and {failed} failed, the first with: {detail}")
	}
	c.rows[len(c.rows)-1].Outside.Last = true
	return nil
}
