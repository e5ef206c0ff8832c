// Package export writes measurements as rows, for spreadsheets and scripts.
package export

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Table is a row for each measurement of some cases.
type Table struct {
	columns []column
	rows    []row
	axes    []string
}

type row struct {
	*results.Measurement
	of      *results.Case
	current bool
}

// New tabulates the measurements that count. With all, it adds those that were
// retaken, replaced or superseded, or that the sweep file no longer asks for,
// such as every one of those cases that are former.
func New(cases []*results.Case, all bool, former ...*results.Case) *Table {
	t := &Table{columns: slices.Clone(baseColumns), axes: results.AxisNames(cases)}
	probes, isFormer := map[string]bool{}, map[*results.Case]bool{}
	for _, c := range former {
		isFormer[c] = true
	}
	for _, c := range cases {
		live := c.Measurements() // in the order of the launches' own
		for _, launch := range c.Launches {
			for _, m := range launch.Measurements {
				current := !isFormer[c] && len(live) > 0 && live[0] == m
				if current {
					live = live[1:]
				} else if !all {
					continue
				}
				t.rows = append(t.rows, row{m, c, current})
				if !probes[m.Probe] {
					probes[m.Probe] = true
					t.addColumns(probeColumns(m))
				}
			}
		}
	}
	if all {
		t.addColumns([]column{
			{"current", func(r row) any { return r.current }},
			{"engine_sha256", func(r row) any { return nonZero(r.of.EngineSHA256) }},
			{"model_sha256", func(r row) any { return nonZero(r.of.ModelSHA256) }},
		})
	}
	return t
}

func (t *Table) addColumns(columns []column) {
	for _, c := range columns {
		if !slices.ContainsFunc(t.columns, func(have column) bool { return have.name == c.name }) {
			t.columns = append(t.columns, c)
		}
	}
}

// WriteJSONL writes an object a line. What is unknown is null.
func (t *Table) WriteJSONL(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, r := range t.rows {
		opener := "{"
		for _, c := range t.columns {
			value, err := json.Marshal(c.value(r))
			if err != nil {
				return fmt.Errorf("%s of case %s: %w", c.name, r.of.ID, err)
			}
			fmt.Fprintf(out, `%s"%s":%s`, opener, c.name, value)
			opener = ","
		}
		if _, err := out.WriteString("}\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteCSV writes the same columns, and then one for each axis. What is unknown
// is an empty cell.
func (t *Table) WriteCSV(w io.Writer) error {
	columns := slices.Clone(t.columns)
	for _, name := range t.axes {
		columns = append(columns, column{"axis_" + name, func(r row) any {
			value, _ := r.of.Axes.Get(name)
			return value
		}})
	}
	out := csv.NewWriter(w)
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.name
	}
	err := out.Write(cells)
	for _, r := range t.rows {
		if err != nil {
			return err
		}
		for i, c := range columns {
			cells[i] = cell(c.value(r))
		}
		err = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		return escapeFormula(v)
	case []string:
		return escapeFormula(strings.Join(v, "; "))
	case []float64:
		return strings.Trim(fmt.Sprint(v), "[]")
	case receipts.Axes:
		return escapeFormula(v.String())
	}
	return fmt.Sprint(value)
}

// escapeFormula keeps a spreadsheet from running text as a formula.
func escapeFormula(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " \t\r\n"), "=+-@") != 0 {
		return text
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
		return text // a negative number
	}
	return "'" + text
}
