package results

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// Constants are the values that tell none of some cases apart. The engine is among them as EngineAxis.
type Constants receipts.Axes

// ConstantsOf returns the values that two or more cases have, and the others too unless they
// are named and leave that axis unset, as the baseline often does.
func ConstantsOf(cases []*Case) Constants {
	if len(cases) == 0 {
		return nil
	}
	first := cases[max(slices.IndexFunc(cases, func(c *Case) bool { return c.Name == "" }), 0)]
	return slices.DeleteFunc(append(Constants{{Name: EngineAxis, Value: first.Engine}}, first.Axes...), func(axis receipts.Axis) bool {
		with := 0
		for _, c := range cases {
			if value := AxisValue(c, axis.Name); value == axis.Value {
				with++
			} else if value != "" || c.Name == "" {
				return true
			}
		}
		return with < 2
	})
}

// Label names a case for people: by its name, or else by its engine and axes less the constants.
func (k Constants) Label(c *Case) string { return k.LabelShowing(c, slices.Clone) }

// LabelShowing is Label with the axes passed through show.
func (k Constants) LabelShowing(c *Case, show func(receipts.Axes) receipts.Axes) string {
	own := slices.DeleteFunc(slices.Clone(c.Axes), func(axis receipts.Axis) bool { return slices.Contains(k, axis) })
	engine := c.Engine
	if len(own) > 0 && slices.Contains(k, receipts.Axis{Name: EngineAxis, Value: engine}) {
		engine = ""
	}
	return cmp.Or(c.Name, strings.TrimSpace(engine+" "+show(own).String()))
}

// Label names the case in full, for where no other case stands beside it.
func (c *Case) Label() string { return Constants(nil).Label(c) }
