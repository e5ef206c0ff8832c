package dialect

import (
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
	// HostCache leaves the host prompt cache on, as it is in service.
	HostCache bool
	// SpecTypeOf returns the --spec-type that a draft model's file is made for, or ""
	// for an ordinary model. It may be nil.
	SpecTypeOf func(path string) string
}

// Translate returns a case's arguments, without address and alias. An error is a *Mistake.
func (d *Dialect) Translate(request Request) (*Line, error) {
	l := &Line{dialect: d, Args: make([]Arg, 0, 16)}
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
		l.normalize(arg)
	}
	l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return arg.flag == nil })
	l.dropOverriddenEnv()
	l.checkVariableAxes(request.Axes)
	l.raiseBatch()
	l.addPins(request)
	l.readSettings(request.GPU)
	l.respellFFN()
	return l, l.err
}

func (l *Line) readEnv(env map[string]string) {
	if len(env) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s := settings.Spelled(name)
		ignored := s == settings.AllCPUMoE && isOff(env[name]) || s == settings.CPUFFN && l.dialect.ffnAsRule
		if s != nil && l.dialect.option(s) != nil && !ignored {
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

// normalize rewrites what the engine would reject or misread though its meaning is
// plain. It clears the flag of an argument that must go.
func (l *Line) normalize(arg *Arg) {
	f, value := arg.flag, arg.value()
	switch {
	case f.arity > 0 && len(arg.Values) == 0 && f.switches():
		arg.Values = []string{"on"} // -fa took no value until 2025
	case f.arity > 0 && len(arg.Values) == 0:
		l.fail("%s needs a value", arg.Name)
	case f.arity == 0 && value != "" && (f.setting == settings.Fit || f.setting == settings.FlashAttn):
		arg.Values = nil
		if isOff(value) {
			arg.flag = nil
		}
	case f.listed && !f.removed && l.dialect.showsValues && len(arg.Values) > f.arity && len(arg.Values) > len(strings.Fields(f.placeholder)):
		l.fail("%s is followed by a word too many, %q; quote a value that holds a space", arg.Name, arg.Values[len(arg.Values)-1])
	case f.setting == settings.FlashAttn && (value == "true" || value == "false"):
		arg.Values = []string{onOff(value == "true")}
	case f.setting == settings.GPULayers && (value == "all" || value == "auto") && !strings.Contains(f.text, "'"+value+"'"):
		arg.Values = []string{strconv.Itoa(settings.AllLayers)}
		if value == "auto" {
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
		if level := wholeNumber(value); level != nil && *level < l.dialect.settingsVerbosity && arg.origin == fromArgs {
			arg.Use = Serving
		}
	case f.setting != nil && f.setting.Serving:
		arg.Use = Serving
	}
}

// respellFFN writes --n-cpu-ffn as an -ot rule for an engine that lacks the flag. The argument keeps
// its meaning, so cases that differ in the count stay one family.
func (l *Line) respellFFN() {
	at := slices.IndexFunc(l.Args, func(arg Arg) bool { return arg.flag.setting == settings.CPUFFN })
	switch layers := l.Asked.CPUFFN; {
	case at < 0 || !l.dialect.ffnAsRule:
	case layers == nil:
		l.fail("%s needs a number of layers, not %q", l.Args[at].Name, l.Args[at].value())
	case *layers == 0:
		l.Args = slices.Delete(l.Args, at, at+1)
	default:
		l.Args[at].Name, l.Args[at].Values = settings.OverrideTensor.Flags[0], []string{settings.FFNRule(*layers)}
	}
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
