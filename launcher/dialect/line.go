package dialect

import (
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Use says which of a case's two command lines an argument belongs to.
type Use uint8

// The uses.
const (
	Always Use = iota
	Measuring
	Serving
)

// origin is where an argument came from. A later one overrides an earlier one.
type origin uint8

const (
	fromEnv origin = iota
	fromArgs
	fromAxis
)

// Arg is a flag with its values. Name is empty for words that follow no flag, and
// ends in = if the value is joined to it.
type Arg struct {
	Name   string
	Values []string
	flag   *flag
	Use    Use
	origin origin
	layer  uint16
	pinned bool
}

// Meaning is the same for every spelling of the flag.
func (a Arg) Meaning() string { return a.flag.name }

// Sizes reports whether the argument is one of those in whose value the cases of
// a family differ.
func (a Arg) Sizes() bool {
	return a.flag.setting.Sizes()
}

// KeepsState reports whether the argument leaves the server's cached state of a text alone.
func (a Arg) KeepsState() bool { return settings.KeepsState(a.flag.setting, a.Meaning()) }

// NamesModel reports whether the argument's value is the model's path.
func (a Arg) NamesModel() bool { return a.flag.setting == settings.Model }

// Compare orders arguments so that a stable sort keeps every order that matters.
func Compare(a, b *Arg) int { return strings.Compare(a.flag.sortKey, b.flag.sortKey) }

func (a Arg) value() string {
	if len(a.Values) == 0 {
		return ""
	}
	return a.Values[0]
}

// enabled reads a switch, whether it is spelled --x, --no-x or --x off.
func (a Arg) enabled() bool {
	if a.origin == fromEnv && strings.HasPrefix(a.Name, "LLAMA_ARG_NO_") {
		return isOff(a.value())
	}
	return a.flag != a.flag.off && !isOff(a.value())
}

func isOff(value string) bool {
	return value == "off" || value == "0" || value == "false" || value == "disabled"
}

// Line is a translated case.
type Line struct {
	Args  []Arg
	Asked receipts.Settings
	// Skip is why the engine cannot run the case, and Lacks are the user's flags
	// that it does not have.
	Skip  string
	Lacks []string
	// Pinned are the flags that are ours and not the user's, each with its value.
	Pinned []string
	// Unset are variables of the request that must not reach the server.
	Unset []string
	// Model is a path, unless Remote is set: then the engine downloads it.
	Model  string
	Remote bool
	// Slots is the number of slots that is asked for, pinned or the default; nil if
	// the server chooses.
	Slots *int
	// Fits is set if the engine may change its settings to fit in memory.
	Fits bool
	// Offloads is set unless the case keeps the model off the GPU. With AutoLayers it asks in so
	// many words that the engine choose how many layers go there.
	Offloads, AutoLayers bool
	APIPrefix, KeyFile   string

	dialect      *Dialect
	env          []Arg  // the variables that act as flags
	layer        uint16 // counts the layers added
	needsMTPHead bool   // the mtp axis is on, and no file holds a head apart from the model
	last         int    // where the latest argument went
	err          error
}

func (l *Line) skip(format string, args ...any) {
	if l.Skip == "" {
		l.Skip = fmt.Sprintf(format, args...)
	}
}

// Mistake is a fault in what the user wrote, on any engine.
type Mistake struct {
	// Subject is the argument or the axis at fault, as written.
	Subject string
	Cause   string
}

func (m *Mistake) Error() string { return m.Cause }

// fail records the first mistake. Its subject is the format's first argument.
func (l *Line) fail(format, subject string, more ...any) {
	if l.err == nil {
		l.err = &Mistake{subject, fmt.Sprintf(format, append([]any{subject}, more...)...)}
	}
}

// get returns the argument or variable that decides a setting, or nil.
func (l *Line) get(s *settings.Setting) *Arg {
	for _, args := range [][]Arg{l.Args, l.env} {
		for i := len(args) - 1; i >= 0; i-- {
			if args[i].flag.setting == s {
				return &args[i]
			}
		}
	}
	return nil
}

func (l *Line) value(s *settings.Setting) string {
	if arg := l.get(s); arg != nil {
		return arg.value()
	}
	return ""
}

// drop removes settings, from the environment too.
func (l *Line) drop(which ...*settings.Setting) {
	l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool { return slices.Contains(which, arg.flag.setting) })
	l.env = slices.DeleteFunc(l.env, func(arg Arg) bool {
		dropped := slices.Contains(which, arg.flag.setting)
		if dropped {
			l.Unset = append(l.Unset, arg.Name)
		}
		return dropped
	})
}

// takeUnsupported removes and returns the arguments that set these settings on other
// engines, under spellings that this one lacks.
func (l *Line) takeUnsupported(which ...*settings.Setting) (taken []Arg) {
	l.Args = slices.DeleteFunc(l.Args, func(arg Arg) bool {
		foreign := arg.origin == fromArgs && slices.Contains(which, settings.Spelled(arg.Name)) && !l.dialect.Knows(arg.Name)
		if foreign {
			taken = append(taken, arg)
		}
		return foreign
	})
	return taken
}

// same reports whether two arguments set the same thing.
func same(a, b *Arg) bool {
	return a.flag.option == b.flag.option || !a.flag.listed && a.flag.name == b.flag.name && a.Name != ""
}

// put adds an argument in the place of those that it overrides, since the place
// matters beside -ot. Within one layer a flag that we do not know may be repeated:
// it may be a list.
func (l *Line) put(arg Arg) {
	arg.layer = l.layer
	s := arg.flag.setting
	adds := s != nil && s.Repeats != settings.Replaces
	list := adds || s == nil || s == settings.SpecType
	at := -1
	for i := 0; i < len(l.Args); i++ {
		switch old := &l.Args[i]; {
		case !same(old, &arg):
		case old.origin > arg.origin:
			return
		case list && old.layer == arg.layer && old.flag.name == arg.flag.name:
			if i == l.last {
				at = i + 1
			}
		case adds && arg.origin == fromArgs:
		default:
			l.Args = slices.Delete(l.Args, i, i+1)
			if at < 0 {
				at = i
			}
			i--
		}
	}
	if at < 0 {
		at = len(l.Args)
	}
	l.Args, l.last = slices.Insert(l.Args, at, arg), at
}

// set gives a setting a value on behalf of an axis.
func (l *Line) set(s *settings.Setting, axis string, values ...string) {
	o := l.dialect.option(s)
	if o == nil || o.on == nil {
		l.skip("%s needs %s, which this engine lacks", axis, s.Flags[0])
		return
	}
	l.put(Arg{Name: o.on.name, Values: values, flag: o.on, origin: fromAxis})
}

// addLayer adds words as typed, overriding the layers before.
func (l *Line) addLayer(words []string, from origin) {
	l.layer++
	if l.dialect.option(settings.CPUFFN) != nil { // so that the axis overrides a rule from an exported command
		words = settings.WithFFNFlag(words)
	}
	for len(words) > 0 {
		var arg Arg
		arg, words = l.next(words)
		arg.origin = from
		l.put(arg)
	}
	l.layer++
}

// next takes one argument off words.
func (l *Line) next(words []string) (arg Arg, rest []string) {
	d := l.dialect
	if !settings.IsFlag(words[0]) {
		if !d.open {
			l.fail("the argument %q follows no flag", words[0])
		}
		return Arg{Values: words[:1], flag: &flag{option: &option{}}}, words[1:]
	}
	if name, value, joined := strings.Cut(words[0], "="); joined && d.open {
		return Arg{Name: name + "=", Values: []string{value}, flag: l.lookUp(name)}, words[1:]
	} else if joined { // which llama-server rejects
		return Arg{Name: name, Values: []string{value}, flag: l.lookUp(name)}, words[1:]
	}
	arg = Arg{Name: words[0], flag: l.lookUp(words[0])}
	end := 1
	for end < len(words) && (!settings.IsFlag(words[end]) || end <= arg.flag.arity && !arg.flag.switches() && d.find(words[end]) == nil) {
		end++
	}
	arg.Values = words[1:end:end]
	return arg, words[end:]
}

// lookUp returns a user's flag, which the engine need not have.
func (l *Line) lookUp(name string) *flag {
	if f := l.dialect.find(name); f != nil {
		return f
	}
	f := &flag{option: &option{sortKey: name}, name: name}
	f.on = f
	return f
}

// check notes a flag that the engine lacks.
func (l *Line) check(arg Arg) {
	if l.dialect.open || arg.flag.listed && !arg.flag.removed || arg.Name == "" {
		return
	}
	l.Lacks = append(l.Lacks, arg.Name)
	if advice := l.dialect.replacement(arg.Name); advice != "" {
		l.skip("this engine has no %s: %s", arg.Name, advice)
	}
	l.skip("this engine has no %s", arg.Name)
}
