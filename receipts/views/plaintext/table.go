package plaintext

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	gap = 2
	// leastProse is the narrowest that prose is wrapped to beside its row. With less room it goes beneath.
	leastProse = 29
	// shortProse is the room that is kept for prose, which holds a word such as "undecided".
	shortProse = 9
	beneath    = "    "
)

// Column is one column of a table.
type Column struct {
	Heading string
	Cells   []string
	// Tones has one for each cell, or none.
	Tones []Tone
	Right bool
	// Yields is above 0 if the column may give way on a narrow screen. The highest goes first.
	Yields int
	// Moves makes a column that gives way go beneath its row, as heading=cell, and not be lost.
	Moves bool
	// Prose marks a last column that is wrapped. All that it yields is its room beside the row.
	Prose bool

	head  [2]string // the heading's lines
	width int
}

// Add appends a cell that has a tone.
func (c *Column) Add(tone Tone, cell string) {
	c.Cells, c.Tones = append(c.Cells, cell), append(c.Tones, tone)
}

func (c *Column) tone(row int) Tone {
	if c.Tones == nil {
		return 0
	}
	return c.Tones[row]
}

// measure sets the column's width, with the last word of its heading on a line of its own if it is stacked.
func (c *Column) measure(stacked bool) {
	c.head, c.width = [2]string{"", c.Heading}, 0
	for _, cell := range c.Cells {
		c.width = max(c.width, width(cell))
	}
	if at := strings.LastIndex(c.Heading, " "); stacked && at > 0 && width(c.Heading) > c.width {
		c.head = [2]string{c.Heading[:at], c.Heading[at+1:]}
	}
	c.width = max(c.width, width(c.head[0]), width(c.head[1]))
}

// WriteTable is Table for rows of plain cells. A column whose heading starts with ">" is
// aligned right, and the last is otherwise Prose.
func WriteTable(w io.Writer, headings []string, rows [][]string) {
	columns := make([]*Column, len(headings))
	for i, heading := range headings {
		c := &Column{Yields: i, Moves: true}
		c.Heading, c.Right = strings.CutPrefix(heading, ">")
		c.Prose = i == len(headings)-1 && !c.Right
		for _, row := range rows {
			c.Cells = append(c.Cells, row[i])
		}
		columns[i] = c
	}
	On(w).Table(columns...)
}

// Table writes aligned columns, leaving out those that are empty. It takes the columns over.
func (s Screen) Table(columns ...*Column) {
	columns = slices.DeleteFunc(columns, func(c *Column) bool {
		return !slices.ContainsFunc(c.Cells, func(cell string) bool { return cell != "" })
	})
	if len(columns) == 0 {
		return
	}
	for _, c := range columns {
		c.Heading = Printable(c.Heading)
		for i := range c.Cells {
			c.Cells[i] = Printable(c.Cells[i])
		}
	}
	shown, moved := s.fit(columns)
	for line := range 2 {
		if heads := s.cells(shown, func(c *Column) (Tone, string) { return Idle, c.head[line] }); strings.TrimSpace(heads) != "" {
			fmt.Fprintln(s, strings.TrimRight(heads, " "))
		}
	}
	for row := range columns[0].Cells {
		s.writeRow(shown, moved, row)
	}
}

// fit returns the columns that the screen has room for, and those that go beneath.
func (s Screen) fit(columns []*Column) (shown, moved []*Column) {
	needed := -gap
	for _, c := range columns {
		c.measure(false)
		needed += c.width + gap
	}
	if s.Width == 0 || needed <= s.Width {
		return columns, nil
	}
	room, kept := s.Width+gap, map[*Column]bool{}
	if last := columns[len(columns)-1]; last.Prose {
		kept[last], room = true, room-min(last.width, shortProse)-gap
	}
	for _, c := range slices.SortedStableFunc(slices.Values(columns), func(a, b *Column) int { return cmp.Compare(a.Yields, b.Yields) }) {
		if c.Prose {
			room -= max(min(c.width, leastProse)-shortProse, 0)
		} else if c.measure(true); c.Yields == 0 || c.width+gap <= room {
			kept[c], room = true, room-c.width-gap
		} else if !c.Moves {
			room = 0 // a less useful column does not take its place
		}
	}
	for _, c := range columns {
		if kept[c] {
			shown = append(shown, c)
		} else if c.Moves {
			moved = append(moved, c)
		}
	}
	return shown, moved
}

// cells lines up a cell of each column.
func (s Screen) cells(columns []*Column, cell func(*Column) (Tone, string)) string {
	var out strings.Builder
	for _, c := range columns {
		tone, words := cell(c)
		padding := max(c.width-width(words), 0)
		if c.Right {
			out.WriteString(strings.Repeat(" ", padding))
			padding = 0
		}
		out.WriteString(s.paint(tone, words))
		out.WriteString(strings.Repeat(" ", padding+gap))
	}
	return out.String()
}

func (s Screen) writeRow(shown, moved []*Column, row int) {
	var prose []string // the lines of the last column that do not fit in the row
	last, indent := shown[len(shown)-1], 0
	for _, c := range shown[:len(shown)-1] {
		indent += c.width + gap
	}
	beside := last.Cells[row]
	if last.Prose && s.Width > 0 && width(beside) > s.Width-indent {
		if s.Width-indent >= leastProse {
			prose = s.Wrap(beside, indent)
			beside, prose = prose[0], prose[1:]
		} else {
			first, rest, _ := strings.Cut(beside, "; ")
			if width(first) > s.Width-indent {
				first, rest = "", beside
			}
			beside, prose, indent = first, s.Wrap(rest, len(beneath)), len(beneath)
		}
	}
	line := s.cells(shown, func(c *Column) (Tone, string) {
		if c == last {
			return c.tone(row), beside
		}
		return c.tone(row), c.Cells[row]
	})
	fmt.Fprintln(s, strings.TrimRight(line, " "))
	for _, part := range prose {
		fmt.Fprintln(s, strings.Repeat(" ", indent)+s.paint(last.tone(row), part))
	}
	var pairs []string
	for _, c := range moved {
		if c.Cells[row] != "" {
			pairs = append(pairs, c.Heading+"="+c.Cells[row])
		}
	}
	s.Say("%s%s", beneath, strings.Join(pairs, " "))
}
