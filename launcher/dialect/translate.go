package dialect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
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
	// Native leaves the engine's defaults alone. GPU is set for a GPU build.
	Native, GPU bool
}

// plainAxes each set one option to their value.
var plainAxes = map[string]role{
	"context": context, "batch": batch, "ubatch": ubatch, "n_cpu_moe": cpuMoE,
	"gpu_layers": gpuLayers, "threads": threads, "parallel": parallel, "flash_attn": flashAttn,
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
	l.chooseModel(request.Model)
	for i := range l.Args {
		arg := &l.Args[i]
		if !slices.Contains(request.Fixed, arg.Name) {
			l.check(*arg)
		}
		l.mend(arg)
	}
	l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return arg.flag == nil })
	l.dropOverriddenEnv()
	l.pinDefaults(request)
	l.readSettings()
	return l, l.err
}

func (l *Line) readEnv(env map[string]string) {
	if len(env) == 0 || l.dialect.open {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if o := l.dialect.roles[usualRoles[name]]; o != nil {
			l.env = append(l.env, Arg{Name: name, Values: []string{env[name]}, flag: &flag{option: o}})
		}
	}
}

// dropOverriddenEnv removes the variables that a flag overrides, because ik lets
// the variable win.
func (l *Line) dropOverriddenEnv() {
	for _, variable := range l.env {
		if r := variable.flag.role; r.serves() || l.get(r).origin != fromEnv {
			l.Unset = append(l.Unset, variable.Name)
		}
	}
}

func (l *Line) setModel(path string) {
	if path != "" && !l.dialect.open {
		l.set(model, "model", path)
		l.get(model).origin = fromArgs
	}
}

// chooseModel settles which model runs: one that an axis chose, else one that the
// engine downloads, else the request's, else the one in the arguments.
func (l *Line) chooseModel(path string) {
	if l.get(router) != nil {
		l.fail("%s starts a router, which picks its own models and flags: name one model instead", l.get(router).Name)
	}
	local := l.get(model)
	for _, r := range []role{remoteModel, modelURL, dockerModel} {
		if remote := l.value(r); remote != "" {
			l.Model, l.Remote = remote, true
			if local != nil && local.value() == path {
				l.drop(model)
			}
			return
		}
	}
	if local != nil && local.origin == fromArgs && path != "" && local.value() != path {
		local.Values = []string{path}
	}
	l.Model = l.value(model)
}

func (l *Line) setAxis(axis receipts.Axis, placed bool) {
	name, value := axis.Name, axis.Value
	r, plain := plainAxes[name]
	switch {
	case IsFlag(name):
		l.setFlagAxis(name, value)
	case name == "model" || name == "draft_model" || name == "args" || strings.HasPrefix(name, "env."):
	case (name == "mtp" || name == "draft") && (!l.dialect.open || value == "0"):
	case l.dialect.open && !placed:
		l.skip("this engine has no flags for the axis %s: put {%[1]s} in its command, or map it under its flags", name)
	case l.dialect.open:
	case r == cpuMoE:
		l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return arg.Meaning() == "--cpu-moe" && arg.origin < fromAxis })
		l.set(r, name, value)
	case plain:
		l.set(r, name, value)
	case name == "kv":
		k, v, apart := strings.Cut(value, "/")
		if !apart {
			v = k
		}
		l.set(kType, name, k)
		l.set(vType, name, v)
	case name == "load_mode":
		l.setLoadMode(value)
	case !placed:
		l.skip("this engine has no flags for the axis %s: map it under its flags", name)
	}
}

// checkAxes refuses a flag's axis beside the named axis of that flag, since one of
// the case's two labels would be untrue.
func (l *Line) checkAxes(axes receipts.Axes) {
	for _, axis := range axes {
		f := l.dialect.find(axis.Name)
		if f == nil || f.role == noRole {
			continue
		}
		for _, other := range axes {
			if plainAxes[other.Name] == f.role || other.Name == "kv" && (f.role == kType || f.role == vType) {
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
	if l.takeForeign(loadMode, mmap, mlock, directIO); l.loadMode() == mode {
		return
	}
	l.drop(loadMode, mmap, mlock, directIO)
	d := l.dialect
	if d.roles[loadMode] != nil {
		l.set(loadMode, "load_mode", mode)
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
	if mode != "dio" && mode != "auto" && d.roles[directIO].byDefault() == "enabled" {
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
	case f.arity == 0 && value != "" && (f.role == fit || f.role == flashAttn):
		if arg.Values = nil; isOff(value) {
			arg.flag = nil
		}
	case f.listed && !f.removed && l.dialect.exact && len(arg.Values) > len(strings.Fields(f.hint)):
		l.fail("%s is followed by a word too many, %q; quote a value that holds a space", arg.Name, arg.Values[len(arg.Values)-1])
	case f.role == flashAttn && (value == "true" || value == "false"):
		arg.Values = []string{onOff(value == "true")}
	case f.role == gpuLayers && (value == "all" || value == "auto") && !strings.Contains(f.text, "'"+value+"'"):
		if arg.Values = []string{strconv.Itoa(allLayers)}; value == "auto" {
			l.skip("this engine does not choose the number of GPU layers itself")
		}
	case f.role == context || f.role == batch || f.role == ubatch:
		// The server would read 8k as 8.
		if thousands, err := strconv.Atoi(strings.TrimRight(value, "kK")); err != nil {
			l.fail("%s needs a number of tokens, not %q", arg.Name, value)
		} else if strings.ContainsAny(value, "kK") {
			arg.Values = []string{strconv.Itoa(thousands * 1024)}
		}
	case f.role == kType || f.role == vType:
		if f.allowed != nil && !slices.Contains(f.allowed, value) {
			l.skip("this engine has no KV type %s: it has %s", value, strings.Join(f.allowed, ", "))
		}
	case f.role == verbosity:
		if level := wholeNumber(value); level != nil && *level < l.dialect.tellingLevel && arg.origin == fromArgs {
			arg.Use = Serving
		}
	case f.role.serves() || slices.Contains(servingOnly, f.name):
		arg.Use = Serving
	}
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
