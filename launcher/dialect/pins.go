package dialect

import (
	"strconv"
	"strings"
)

const (
	allLayers = 999
	// usualBatch is the default batch of every build seen, for a help that omits it.
	usualBatch = 2048
)

// pin is an argument that we add when the user has not set its option.
type pin struct {
	Arg
	when func(*Line, Request) bool
}

func always(*Line, Request) bool { return true }

// alike holds for the pins that make engines do equal work.
func alike(_ *Line, request Request) bool { return !request.Native }

func (d *Dialect) choosePins() {
	add := func(f *flag, use Use, when func(*Line, Request) bool, values ...string) {
		if f != nil {
			d.pins = append(d.pins, pin{Arg{Name: f.name, Values: values, Use: use, flag: f, origin: fromArgs}, when})
		}
	}
	add(d.on(parallel), Always, alike, "1")
	if f := d.on(fit); f != nil && f.arity > 0 {
		add(f, Always, alike, "off")
	}
	if size := d.roles[context].byDefault(); size != "" && size != "0" {
		add(d.on(context), Always, alike, "0")
	}
	if layers := d.roles[gpuLayers].byDefault(); layers != "auto" && layers != "-1" {
		add(d.on(gpuLayers), Always, func(l *Line, r Request) bool { return r.GPU && !r.Native && !l.fits() }, strconv.Itoa(allLayers))
	}
	if d.roles[jinja].byDefault() != "enabled" {
		add(d.on(jinja), Always, alike)
	}
	if o := d.roles[directIO]; o.byDefault() == "enabled" {
		add(o.off, Always, alike)
	}

	add(d.on(cacheRAM), Measuring, always, "0")
	if o := d.roles[contextShift]; o != nil {
		add(o.off, Measuring, always)
	}
	// The builds that hide their settings below level 4 either call that level trace,
	// or came with prefixes on by default. On older ones level 4 floods the log.
	d.tellingLevel, _ = strconv.Atoi(d.roles[verbosity].byDefault())
	if o := d.roles[verbosity]; o != nil && (strings.Contains(o.text, "4: trace") || d.Knows("--no-log-prefix")) {
		d.tellingLevel = 4
		add(o.on, Measuring, always, "4")
	}
	// No help says whether /metrics counts drafts by position; builds without these
	// draft flags are too old to.
	if d.Knows("--spec-draft-n-max") {
		add(d.on(metrics), Measuring, func(l *Line, _ Request) bool { return l.Asked.Drafter != "" })
	}
}

// on returns the flag that sets a role, or nil.
func (d *Dialect) on(r role) *flag {
	if d.roles[r] == nil {
		return nil
	}
	return d.roles[r].on
}

func (l *Line) pinDefaults(request Request) {
	// The server would silently lower the ubatch to its default batch.
	if size := l.number(ubatch); size != nil && l.get(batch) == nil && *size > l.dialect.defaultBatch {
		l.set(batch, "ubatch", l.value(ubatch))
	}
	for _, pin := range l.dialect.pins {
		if own := l.get(pin.flag.role); (own == nil || own.Use == Serving) && pin.when(l, request) {
			l.Args = append(l.Args, pin.Arg)
		}
	}
}

// fits reports whether automatic fitting is on.
func (l *Line) fits() bool {
	if arg := l.get(fit); arg != nil {
		return arg.enabled()
	}
	f := l.dialect.on(fit)
	return f != nil && f.arity > 0
}

// AppendAddress appends the arguments that put a server at an address, under an alias
// if it takes one.
func (d *Dialect) AppendAddress(words []string, hostName, portNumber, aliasName string) (_ []string, aliased bool) {
	words = append(words, "--host", hostName, "--port", portNumber)
	if f := d.on(alias); f != nil {
		return append(words, f.name, aliasName), true
	}
	return words, false
}
