package report

import (
	"embed"
	"html/template"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/public"
)

// A page is a report before it is written as HTML or Markdown. Its strings are
// plain text: each writer escapes them.
type page struct {
	Title   string
	Facts   []string // under the title
	Notes   []string // paragraphs that the user wrote
	Notices []string // what a reader must know before any figure
	Parts   []section
}

// A section has a block or more for each kind of hardware that has data for it.
type section struct {
	ID, Title string
	Blocks    []block
	Terms     []term
}

// A block shows those of its members that are set, in this order.
type block struct {
	// Folded, if set, hides the block behind these words until they are clicked.
	Folded   string
	Heading  string
	Intro    string
	Findings []finding
	Cards    []card
	Command  string
	Legend   []series
	Charts   []*chart
	Table    *table
	Notes    []string
}

// A card is one answer.
type card struct {
	Title, Figure, Unit string
	Case                cell
	Gain                string
	Lines               []string
	Main                bool
	labels              []string // those of a ranking that its lines use
}

type table struct {
	Head []column
	Rows []row
	// Searchable tables get a filter, sort by any column and scroll in place.
	Searchable bool
	Class      string
}

// The classes of tables: a grid's cells are tiles, a stacked table's long text gets a line
// of its own on a phone, and a numbered table keeps two columns in view, not one.
const grid, stacked, numbered = "grid", "stacked", "numbered"

type column struct {
	Name, Unit string
	Number     bool
}

type row struct {
	ID    string
	Cells []cell
}

type cell struct {
	Text  string
	Sub   string // a smaller second line
	Class string
	Sort  string // a number to sort by, in place of the text
	Link  string // the id of a case
	Tip   string
	Bar   *bar
	Pick  *pick
	Serve *serve
}

// A pick is a box that says whether the charts draw the cell's case.
type pick struct{ Checked bool }

// A serve is a button that copies a case's command, and shows it with its notes.
type serve struct{ Command, Notes string }

// A bar runs from the middle of a cell's gauge, in percent of its width.
type bar struct{ From, To int }

func text(s string) cell { return cell{Text: s} }
func code(s string) cell { return cell{Text: s, Class: "code"} }

// number is a cell that stays blank when the value is unknown.
func number(value *float64, format func(float64) string) cell {
	if value == nil {
		return cell{Class: "n"}
	}
	return cell{Text: format(*value), Class: "n", Sort: strconv.FormatFloat(*value, 'g', 6, 64)}
}

func labels(names ...string) []column {
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

func figures(name, unit string) column { return column{Name: name, Unit: unit, Number: true} }

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, row{Cells: cells}) }

// trimmed drops the columns that are blank throughout. A table without rows is nil.
func (t *table) trimmed() *table {
	if len(t.Rows) == 0 {
		return nil
	}
	kept := 0
	for i, head := range t.Head {
		used := false
		for _, r := range t.Rows {
			used = used || r.Cells[i].Text != ""
			r.Cells[kept] = r.Cells[i]
		}
		if used {
			t.Head[kept] = head
			kept++
		}
	}
	t.Head = t.Head[:kept]
	for i := range t.Rows {
		t.Rows[i].Cells = t.Rows[i].Cells[:kept]
	}
	return t
}

func (b block) empty() bool {
	return len(b.Cards)+len(b.Charts) == 0 && b.Table == nil && b.Command == ""
}

// The numbers of rows from which a table gets a filter, and is folded away.
const searchableRows, foldedRows = 16, 1000

// listing returns the block with a table whose length follows the sweep's.
func (b block) listing(t *table, noun string) block {
	t.Searchable = len(t.Rows) >= searchableRows
	b.Table = t.trimmed()
	if len(t.Rows) >= foldedRows {
		b.Folded = join(": ", b.Heading, plaintext.Plural(len(t.Rows), noun))
	}
	return b
}

// plot adds a chart, unless it has no points.
func (b *block) plot(c chart) {
	if fitted := c.fitted(); fitted != nil {
		b.Charts = append(b.Charts, fitted)
	}
}

// drawn returns those of some series that have points in the block's charts.
func (b *block) drawn(legend []series) []series {
	return slices.DeleteFunc(legend, func(entry series) bool {
		return !slices.ContainsFunc(b.Charts, func(c *chart) bool {
			return slices.ContainsFunc(c.Series, func(s series) bool { return s.Name == entry.Name && len(s.Points) > 0 })
		})
	})
}

// publish passes all the page's text through a filter, wherever it stands.
func (p *page) publish(filter public.Filter) {
	if filter.Public() {
		rewriteText(reflect.ValueOf(p), filter.Label)
	}
}

// notLabels names the fields that hold no words, and the command, which is filtered by its flags.
var notLabels = []string{"ID", "Class", "Link", "Command"}

func rewriteText(v reflect.Value, rewrite func(string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(rewrite(v.String()))
	case reflect.Pointer:
		rewriteText(v.Elem(), rewrite)
	case reflect.Slice:
		for i := range v.Len() {
			rewriteText(v.Index(i), rewrite)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !slices.Contains(notLabels, field.Name) {
				rewriteText(value, rewrite)
			}
		}
	}
}

//go:embed page.html page.css page.js
var assets embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	asset := func(name string) string {
		data, _ := assets.ReadFile(name) // embedded just above
		return string(data)
	}
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(asset("page.css")) },
		"script": func() template.JS { return template.JS(asset("page.js")) },
	}).Parse(asset("page.html")))
})
