package matrices

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Selector is a compiled expression over cases, such as
// `context > 64k && kv == "f16"`. It is safe for concurrent use.
type Selector struct {
	program *vm.Program
	inputs  []input
}

// input is a name that an expression uses.
type input struct {
	name string
	axes []string // the axes that answer to the name
	kind kind
}

// arguments holds a case's value for each input, in the slice of its kind. A
// missing number is NaN, so that it is neither equal to, above nor below any other.
type arguments struct {
	Number []float64
	Text   []string
	Switch []bool
}

// NewSelector compiles an expression that may name the axes of any of the cases.
// An empty text matches every case.
func NewSelector(text string, cases []receipts.Case) (*Selector, error) {
	if text == "" {
		text = "true"
	}
	names := newExpressionNames()
	for _, c := range cases {
		if !slices.Contains(names.engines, c.Engine) {
			names.engines = append(names.engines, c.Engine)
		}
		for _, a := range c.Axes {
			names.add(a.Name, a.Value)
		}
	}
	return names.compile(text)
}

// Match reports whether the expression holds for a case with that outcome.
func (s *Selector) Match(c receipts.Case, outcome receipts.Outcome) bool {
	n := len(s.inputs)
	args := arguments{make([]float64, n), make([]string, n), make([]bool, n)}
	for i, in := range s.inputs {
		text := in.read(&c, outcome)
		switch in.kind {
		case numberKind:
			args.Number[i] = numberOf(text)
		case textKind:
			args.Text[i] = text
		case switchKind:
			args.Switch[i] = text == "true"
		}
	}
	// Types are checked when compiling; what can still fail matches nothing.
	result, err := expr.Run(s.program, &args)
	return err == nil && result == true
}

func (s *Selector) matchPoint(p Point, asked receipts.Settings) bool {
	return s.Match(receipts.Case{Name: p.Name, Engine: p.block.engine.Name, Axes: p.Axes, Baseline: p.Baseline, Asked: asked}, receipts.Pending)
}

func (s *Selector) uses(name string) bool {
	return slices.ContainsFunc(s.inputs, func(in input) bool { return in.name == name })
}

// needsSettings reports whether the expression reads a setting that is not one
// of these axes.
func (s *Selector) needsSettings(axes matrix) bool {
	return slices.ContainsFunc(s.inputs, func(in input) bool {
		_, isSetting := askedValues[in.name]
		return isSetting && !slices.ContainsFunc(in.axes, func(name string) bool { return axes.index(name) >= 0 })
	})
}

func numberOf(text string) float64 {
	if text == "" {
		return math.NaN()
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return float64(n)
	}
	return math.NaN()
}

// read returns the input's value in a case, or "" if it has none.
func (in input) read(c *receipts.Case, outcome receipts.Outcome) string {
	switch in.name {
	case "engine":
		return c.Engine
	case "name":
		return c.Name
	case "case":
		return c.ID
	case "outcome":
		return string(outcome)
	case "baseline":
		return strconv.FormatBool(c.Baseline)
	}
	for _, name := range in.axes {
		if value, ok := c.Axes.Get(name); ok {
			return value
		}
	}
	if s, ok := askedValues[in.name]; ok {
		return s.read(c.Asked)
	}
	return ""
}

// askedValue stands in for an axis that a case does not have.
type askedValue struct {
	kind kind
	read func(receipts.Settings) string
}

// askedValues has each field of receipts.Settings under its JSON name, and the named
// axes that are spelled otherwise there.
var askedValues = func() map[string]askedValue {
	all := map[string]askedValue{
		"mtp":   depthOf("mtp"),
		"draft": depthOf("model"),
		"kv": {textKind, func(s receipts.Settings) string {
			if s.KType == s.VType {
				return s.KType
			}
			return s.KType + "/" + s.VType
		}},
	}
	fields, _ := fieldsOf(reflect.TypeFor[receipts.Settings]())
	for _, f := range fields {
		s := askedValue{numberKind, func(s receipts.Settings) string {
			if value := reflect.Indirect(reflect.ValueOf(s).FieldByIndex(f.Index)); value.IsValid() {
				return fmt.Sprint(value)
			}
			return ""
		}}
		if f.Type.Kind() == reflect.String {
			s.kind = textKind
		}
		all[f.key] = s
	}
	for _, s := range settings.All {
		if s.Axis != "" && s.Number != nil {
			all[s.Axis] = askedValue{numberKind, func(asked receipts.Settings) string { return s.TextIn(&asked) }}
		}
	}
	return all
}()

func depthOf(drafter string) askedValue {
	return askedValue{numberKind, func(s receipts.Settings) string {
		if s.Drafter != drafter {
			return "0"
		}
		if s.DraftDepth == nil {
			return ""
		}
		return strconv.Itoa(*s.DraftDepth)
	}}
}
