package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts/views/plaintext"
)

// A chart is drawn in shares of its frame, so that it fills any width while its
// text and marks keep their size.
type chart struct {
	Title  string
	Note   string
	X, Y   scale
	Series []series
	Rules  []rule
	Small  bool // one of many alike
}

// A series is a set of points in one colour.
type series struct {
	Name   string // in the legend; "" leaves it out
	Class  string // of the style sheet
	Link   string // the id of its case, if the reader can pick it
	Line   bool
	Marks  bool
	Points []point
}

func (s series) through(points []point) series {
	s.Points = points
	return s
}

// A point has a whisker from Low to High unless they are equal.
type point struct {
	X, Y      float64
	Low, High float64
	Tip       string
	Label     string // written beside it
	// Radius is in pixels, and 0 for the usual one. A Hollow mark is only an outline.
	Radius int
	Hollow bool
}

// A rule is a labelled horizontal line.
type rule struct {
	Y     float64
	Label string
}

// A scale maps values to shares of the frame.
type scale struct {
	Label string
	// Tokens puts the ticks on powers of two; Whole keeps them on integers.
	Tokens, Whole bool
	// Tight lets the scale start above zero.
	Tight bool
	// Log spaces the powers of ten evenly. All values must be above zero.
	Log bool

	low, high, step float64
}

type tick struct{ At, Label string }

// fitted returns the chart with scales that hold all its points and rules.
func (c chart) fitted() *chart {
	var xs, ys []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			xs, ys = append(xs, p.X), append(ys, p.Y)
			if p.Low != p.High {
				ys = append(ys, p.Low, p.High)
			}
		}
	}
	if len(xs) == 0 {
		return nil
	}
	for _, r := range c.Rules {
		ys = append(ys, r.Y)
	}
	intervals := 5.0
	if c.Small {
		intervals = 3
	}
	c.X.fit(xs, intervals)
	c.Y.fit(ys, intervals)
	return &c
}

// fit picks a round step that covers the values in about so many intervals.
func (s *scale) fit(values []float64, intervals float64) {
	low, high := slices.Min(values), slices.Max(values)
	if s.Log {
		s.low, s.high, s.step = math.Floor(math.Log10(low)), math.Floor(math.Log10(high))+1, 1
		return
	}
	if !s.Tight || low == high {
		low, high = min(low, 0), max(high, 0)
	}
	if low == high {
		high++
	}
	s.step = s.round((high - low) / intervals)
	s.low, s.high = math.Floor(low/s.step)*s.step, math.Ceil(high/s.step)*s.step
}

func (s *scale) round(step float64) float64 {
	if s.Tokens || s.Whole {
		step = max(step, 1)
	}
	if s.Tokens {
		return math.Exp2(math.Ceil(math.Log2(step)))
	}
	power := math.Pow(10, math.Floor(math.Log10(step)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= step {
			return multiple * power
		}
	}
	return 10 * power
}

func (s scale) percent(value float64) float64 {
	if s.Log {
		value = math.Log10(value)
	}
	return 100 * (value - s.low) / (s.high - s.low)
}

func (s scale) ticks(place func(float64) string) []tick {
	var ticks []tick
	decimals := max(0, -int(math.Floor(math.Log10(s.step))))
	for i := range int(math.Round((s.high-s.low)/s.step)) + 1 {
		value := s.low + float64(i)*s.step
		label := strconv.FormatFloat(value, 'f', decimals, 64)
		if s.Tokens {
			label = plaintext.Tokens(int(value))
		} else if s.Log {
			value = math.Pow10(int(value))
			label = strconv.FormatFloat(value, 'f', -1, 64)
		}
		ticks = append(ticks, tick{place(value), label})
	}
	return ticks
}

// Across and Down give a value's place in the frame, as an SVG length.
func (c *chart) Across(x float64) string { return fmt.Sprintf("%.1f%%", c.X.percent(x)) }
func (c *chart) Down(y float64) string   { return fmt.Sprintf("%.1f%%", 100-c.Y.percent(y)) }

func (c *chart) XTicks() []tick { return c.X.ticks(c.Across) }
func (c *chart) YTicks() []tick { return c.Y.ticks(c.Down) }

// Path gives a series' line in a frame of 1000 by 1000.
func (c *chart) Path(s series) string {
	var path strings.Builder
	for _, p := range s.Points {
		fmt.Fprintf(&path, "%d,%d ", int(10*c.X.percent(p.X)), int(1000-10*c.Y.percent(p.Y)))
	}
	return path.String()
}

// colours is how many series the style sheet can tell apart.
const colours = 6

func colour(i int) string { return "s" + strconv.Itoa(i%colours) }
