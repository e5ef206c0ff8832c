package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Request is a case to translate.
type Request struct {
	Model, DraftModel string
	// Fixed are the arguments in the engine's own command. They need not be in its help.
	Fixed []string
	// Args are layers of arguments. Bundles are those that axes chose.
	Args, Bundles [][]string
	DraftArgs     []string
	// Axes are translated, except those that the user has Mapped to flags. An axis
	// that cannot be translated must be Placed, as a placeholder somewhere.
	Axes           receipts.Axes
	Mapped, Placed []string
	Env            map[string]string
	// Pins are the settings to make alike across engines; see Differences.
	Pins []*settings.Setting
	// GPU is set for a GPU build.
	GPU bool
	// SpecTypeOf returns the --spec-type that a draft model's file is made for, or ""
	// for an ordinary model. It may be nil.
	SpecTypeOf func(path string) string
}

// Translate returns a case's arguments, without address and alias. An error is a *Mistake.
func (d *Dialect) Translate(request Request) (*Line, error) {
	l := &Line{dialect: d, Args: make([]Arg, 0, 24)}
	l.readEnv(request.Env)
	l.setModel(request.Model) // first, so that it comes first
	l.addLayer(request.Fixed, fromArgs)
	for _, layer := range request.Args {
		l.addLayer(layer, fromArgs)
	}
	for _, bundle := range request.Bundles {
		l.addLayer(bundle, fromAxis)
	}
	for _, axis := range request.Axes {
		if !slices.Contains(request.Mapped, axis.Name) {
			l.setAxis(axis, slices.Contains(request.Placed, axis.Name))
		}
	}
	l.checkAxes(request.Axes)
	l.setDrafting(request)
	if d.open {
		l.readAxes(request.Axes)
		return l, l.err
	}
	l.chooseModel(request)
	for i := range l.Args {
		arg := &l.Args[i]
		if !slices.Contains(request.Fixed, arg.Name) {
			l.check(*arg)
		}
		l.mend(arg)
	}
	l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return arg.flag == nil })
	l.dropOverriddenEnv()
	l.raiseBatch()
	l.addPins(request)
	l.readSettings(request.GPU)
	return l, l.err
}

func (l *Line) readEnv(env map[string]string) {
	if len(env) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if s := settings.Spelled(name); s != nil && l.dialect.option(s) != nil {
			l.env = append(l.env, Arg{Name: name, Values: []string{env[name]}, flag: &flag{option: l.dialect.option(s)}})
		}
	}
}

// dropOverriddenEnv removes the variables that a flag overrides, because ik lets
// the variable win. One that belongs to the user's own server becomes a flag of
// the exported command.
func (l *Line) dropOverriddenEnv() {
	for _, variable := range l.env {
		s := variable.flag.setting
		if f := variable.flag.on; s.Serving && f != nil && l.get(s).origin == fromEnv {
			l.Args = append(l.Args, Arg{Name: f.name, Values: variable.Values, flag: f, Use: Serving, origin: fromArgs})
		}
		if l.get(s).origin != fromEnv {
			l.Unset = append(l.Unset, variable.Name)
		}
	}
}

func (l *Line) setModel(path string) {
	if path != "" && !l.dialect.open {
		l.set(settings.Model, "model", path)
		l.get(settings.Model).origin = fromArgs
	}
}

// chooseModel settles which model runs: one that an axis chose, else one that the
// engine downloads, else the request's, else the one in the arguments.
func (l *Line) chooseModel(request Request) {
	path := request.Model
	if l.get(settings.Router) != nil {
		l.fail("%s starts a router, which picks its own models and flags: name one model instead", l.get(settings.Router).Name)
	}
	if _, ok := request.Axes.Get(settings.Model.Axis); ok && !slices.Contains(request.Mapped, settings.Model.Axis) {
		l.yieldToAxis(settings.Model, path, settings.RemoteModel, settings.RemoteFile, settings.ModelURL, settings.DockerModel)
	}
	local := l.get(settings.Model)
	for _, s := range []*settings.Setting{settings.RemoteModel, settings.ModelURL, settings.DockerModel} {
		if remote := l.value(s); remote != "" {
			l.Model, l.Remote = remote, true
			if local != nil && local.value() == path {
				l.drop(settings.Model)
			}
			return
		}
	}
	if local != nil && local.origin == fromArgs && path != "" && local.value() != path {
		local.Values = []string{path}
	}
	l.Model = l.value(settings.Model)
}

// yieldToAxis removes the other sources of a model whose file an axis names, as the
// server would prefer them. One that another axis chose is a mistake.
func (l *Line) yieldToAxis(file *settings.Setting, path string, sources ...*settings.Setting) {
	for _, s := range append(sources, file) {
		if arg := l.get(s); arg != nil && arg.origin == fromAxis && arg.value() != path && path != "" {
			l.fail("%s and the %s axis both choose the model; keep one of them", arg.Name, file.Axis)
		}
	}
	l.drop(sources...)
}

// raiseBatch lets a ubatch through that the server would silently lower to its default batch.
func (l *Line) raiseBatch() {
	if size := l.number(settings.Ubatch); size != nil && l.get(settings.Batch) == nil && *size > l.dialect.defaultBatch {
		l.set(settings.Batch, settings.Ubatch.Axis, l.value(settings.Ubatch))
	}
}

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
		l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return arg.flag.setting == settings.AllCPUMoE && arg.origin < fromAxis })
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

// switchWords are the other ways to write true and false for a bare flag.
var switchWords = map[string]string{"on": "true", "yes": "true", "1": "true", "off": "false", "no": "false", "0": "false"}

// setFlagAxis applies an axis that is a flag.
func (l *Line) setFlagAxis(name, value string) {
	arg := Arg{Name: name, flag: l.lookUp(name), origin: fromAxis}
	f := arg.flag
	if f.listed && f.arity == 0 && l.dialect.exact {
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
	if l.takeForeign(settings.LoadMode, settings.Mmap, settings.Mlock, settings.DirectIO); l.loadMode() == mode {
		return
	}
	l.drop(settings.LoadMode, settings.Mmap, settings.Mlock, settings.DirectIO)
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

// mend rewrites what the engine would reject or misread though its meaning is
// plain. It clears the flag of an argument that must go.
func (l *Line) mend(arg *Arg) {
	f, value := arg.flag, arg.value()
	switch {
	case f.arity > 0 && len(arg.Values) == 0 && f.switches():
		arg.Values = []string{"on"} // -fa took no value until 2025
	case f.arity > 0 && len(arg.Values) == 0:
		l.fail("%s needs a value", arg.Name)
	case f.arity == 0 && value != "" && (f.setting == settings.Fit || f.setting == settings.FlashAttn):
		if arg.Values = nil; isOff(value) {
			arg.flag = nil
		}
	case f.listed && !f.removed && l.dialect.exact && len(arg.Values) > len(strings.Fields(f.hint)):
		l.fail("%s is followed by a word too many, %q; quote a value that holds a space", arg.Name, arg.Values[len(arg.Values)-1])
	case f.setting == settings.FlashAttn && (value == "true" || value == "false"):
		arg.Values = []string{onOff(value == "true")}
	case f.setting == settings.GPULayers && (value == "all" || value == "auto") && !strings.Contains(f.text, "'"+value+"'"):
		if arg.Values = []string{strconv.Itoa(allLayers)}; value == "auto" {
			l.skip("this engine does not choose the number of GPU layers itself")
		}
	case f.setting != nil && f.setting.Type == settings.Tokens:
		// The server would read 8k as 8.
		if thousands, err := strconv.Atoi(strings.TrimRight(value, "kK")); err != nil {
			l.fail("%s needs a number of tokens, not %q", arg.Name, value)
		} else if strings.ContainsAny(value, "kK") {
			arg.Values = []string{strconv.Itoa(thousands * 1024)}
		}
	case f.setting == settings.KType || f.setting == settings.VType:
		if f.allowed != nil && !slices.Contains(f.allowed, value) {
			l.skip("this engine has no KV type %s: it has %s", value, strings.Join(f.allowed, ", "))
		}
	case f.setting == settings.Verbosity:
		if level := wholeNumber(value); level != nil && *level < l.dialect.tellingLevel && arg.origin == fromArgs {
			arg.Use = Serving
		}
	case f.setting != nil && f.setting.Serving:
		arg.Use = Serving
	}
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
