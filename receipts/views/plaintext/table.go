package plaintext

import (
	"fmt"
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// WriteTable prints aligned columns, leaving out those that are empty. A column
// whose heading starts with ">" is aligned right.
func WriteTable(w io.Writer, headings []string, rows [][]string) {
	t := table.NewWriter()
	t.Style().Options = table.OptionsNoBordersAndSeparators
	t.Style().Format.Header = text.FormatDefault
	t.SuppressEmptyColumns()
	t.SuppressTrailingSpaces()
	header := make(table.Row, len(headings))
	var configs []table.ColumnConfig
	for i, heading := range headings {
		name, right := strings.CutPrefix(heading, ">")
		header[i] = name
		if right {
			configs = append(configs, table.ColumnConfig{Number: i + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	t.SetColumnConfigs(configs)
	t.AppendHeader(header)
	for _, cells := range rows {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			row[i] = Printable(cell)
		}
		t.AppendRow(row)
	}
	fmt.Fprintln(w, t.Render())
}
