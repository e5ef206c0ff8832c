package dialect

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// raiseBatch lets a ubatch through that the server would silently lower to its default batch.
func (l *Line) raiseBatch() {
	if size := l.number(settings.Ubatch); size != nil && l.get(settings.Batch) == nil && *size > l.dialect.defaultBatch {
		l.set(settings.Batch, settings.Ubatch.Axis, l.value(settings.Ubatch))
	}
}

// setAxis applies one axis. It is placed if the user has put it in a placeholder.
func (l *Line) setAxis(axis receipts.Axis, placed bool) {
	name, value := axis.Name, axis.Value
	s := settings.ByAxis(name)
	switch {
	case settings.IsFlag(name):
		l.setFlagAxis(name, value)
	case s == settings.Model || s == settings.DraftModel || name == "args" || strings.HasPrefix(name, "env."):
	case (s == settings.MTP || s == settings.Draft) && (!l.dialect.open || value == "0"):
	case l.dialect.open && !placed:
		l.skip("this engine has no flags for the axis %s: put {%[1]s} in its command, or map it under its flags", name)
	case l.dialect.open:
	case s == settings.CPUMoE:
		if all := l.get(settings.AllCPUMoE); all != nil && all.origin < fromAxis {
			l.drop(settings.AllCPUMoE)
		}
		l.set(s, name, value)
	case s == settings.KV:
		k, v, apart := strings.Cut(value, "/")
		if !apart {
			v = k
		}
		l.set(settings.KType, name, k)
		l.set(settings.VType, name, v)
	case s == settings.LoadMode:
		l.setLoadMode(value)
	case s != nil:
		l.set(s, name, value)
	case !placed:
		l.skip("this engine has no flags for the axis %s: map it under its flags", name)
	}
}

// checkAxes refuses a flag's axis beside the named axis of that flag, since one of
// the case's two labels would be untrue.
func (l *Line) checkAxes(axes receipts.Axes) {
	for _, axis := range axes {
		f := l.dialect.find(axis.Name)
		if f == nil || f.setting == nil {
			continue
		}
		for _, other := range axes {
			if s := settings.ByAxis(other.Name); s == f.setting || s == settings.KV && (f.setting == settings.KType || f.setting == settings.VType) {
				l.fail("the axes %s and %s set the same flag; keep one of them", axis.Name, other.Name)
			}
		}
	}
}

// checkVariableAxes refuses an axis whose variable a flag overrides, since its values
// would all run alike under different labels.
func (l *Line) checkVariableAxes(axes receipts.Axes) {
	for _, axis := range axes {
		name, isVariable := strings.CutPrefix(axis.Name, "env.")
		if !isVariable || !slices.Contains(l.Unset, name) {
			continue
		}
		if s := settings.Spelled(name); !s.Serving && l.get(s) != nil {
			l.fail("the axis %s has no effect beside %s; keep one of them", axis.Name, l.get(s).Name)
		}
	}
}

// switchWords are the other ways to write true and false for a bare flag.
var switchWords = map[string]string{"on": "true", "yes": "true", "1": "true", "off": "false", "no": "false", "0": "false"}

// setFlagAxis applies an axis that is a flag.
func (l *Line) setFlagAxis(name, value string) {
	arg := Arg{Name: name, flag: l.lookUp(name), origin: fromAxis}
	f := arg.flag
	if f.listed && f.arity == 0 && l.dialect.showsValues {
		value = cmp.Or(switchWords[value], value)
	}
	switch {
	case f.arity > 1:
		arg.Values = strings.Fields(value)
	case f.arity == 1 || value != "true" && value != "false":
		arg.Values = []string{value}
	case value == "false":
		if !f.listed && !l.dialect.open {
			l.Lacks = append(l.Lacks, name)
		}
		l.Args = slices.DeleteFunc(l.Args, func(old Arg) bool { return same(&old, &arg) })
		// Leaving a flag out does not switch off what is on by default.
		switch byDefault := f.byDefault(); {
		case f == f.on && f.off != nil && (byDefault == "enabled" || byDefault == "true"):
			arg.flag = f.off
		case f == f.off && f.on != nil && f.on.arity == 0 && isOff(byDefault):
			arg.flag = f.on
		default:
			return
		}
		arg.Name = arg.flag.name
	}
	l.layer++
	l.put(arg)
}

// setLoadMode uses --load-mode, or else the flags that it replaced.
func (l *Line) setLoadMode(mode string) {
	l.takeUnsupported(settings.Loading...)
	if l.loadMode() == mode {
		return
	}
	l.drop(settings.Loading...)
	d := l.dialect
	if d.option(settings.LoadMode) != nil {
		l.set(settings.LoadMode, "load_mode", mode)
		return
	}
	var names []string
	switch mode {
	case "auto", "mmap":
	case "none":
		names = []string{"--no-mmap"}
	case "mlock":
		names = []string{"--no-mmap", "--mlock"}
	case "mmap+mlock":
		names = []string{"--mlock"}
	case "dio":
		names = []string{"--direct-io"}
	default:
		l.skip("this engine has no load mode %s", mode)
	}
	if mode != "dio" && mode != "auto" && d.option(settings.DirectIO).byDefault() == "enabled" {
		names = append(names, "--no-direct-io")
	}
	for _, name := range names {
		if !d.Knows(name) {
			l.skip("load_mode %s needs %s, which this engine lacks", mode, name)
			return
		}
	}
	l.addLayer(names, fromAxis)
}
