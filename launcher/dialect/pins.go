package dialect

import (
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts/settings"
)

// pin is a flag that we add where the user has left its setting alone.
type pin struct {
	*flag
	values []string
	text   string // as Line.Pinned lists it
}

func newPin(f *flag, values ...string) pin {
	return pin{f, values, strings.TrimSpace(f.name + " " + strings.Join(values, " "))}
}

// Peer is one of the engines of a sweep.
type Peer struct {
	*Dialect
	// Native is set if the engine keeps its own defaults, and GPU for a GPU build.
	Native, GPU bool
}

// pinnable are the settings whose defaults change the work, and vary between builds.
var pinnable = []*settings.Setting{
	settings.Parallel, settings.Fit, settings.Context, settings.GPULayers, settings.Jinja, settings.DirectIO, settings.DraftPMin,
}

// Differences returns the settings to pin: those whose defaults differ between the
// engines. A native engine counts only where the others can be brought to its default.
func Differences(peers []Peer) (differing []*settings.Setting) {
	for _, s := range pinnable {
		defaults := map[string]bool{}
		for _, peer := range peers {
			if peer.open || s == settings.GPULayers && !peer.GPU {
				continue
			}
			if own := peer.departure(s); own == "" || !peer.Native {
				defaults[own] = true
			}
		}
		if len(defaults) > 1 {
			differing = append(differing, s)
		}
	}
	return differing
}

// departure names the engine's default for a pinnable setting, or returns "" if that
// is what a pin would give: one slot, no fitting, the model's context, all layers on
// the GPU, Jinja templates, no direct I/O, and no threshold that cuts a draft short.
func (d *Dialect) departure(s *settings.Setting) string {
	stated := d.option(s).byDefault()
	switch s {
	case settings.Parallel:
		return nameIf(stated != "" && stated != "1", stated)
	case settings.Fit:
		return nameIf(d.fitsByDefault(), "on")
	case settings.Context:
		return nameIf(stated != "0", stated)
	case settings.GPULayers:
		return nameIf(stated != "auto" && stated != "-1", "none")
	case settings.Jinja:
		return nameIf(stated != "enabled", "off")
	case settings.DirectIO:
		return nameIf(stated == "enabled", "on")
	}
	if d.typesHaveKeys {
		return "unstated"
	}
	return nameIf(strings.Trim(stated, "0.") != "", stated)
}

func nameIf(departs bool, name string) string {
	if departs {
		return name
	}
	return ""
}

// choosePins lists the flags that would bring the engine to the pinned defaults. The
// draft threshold is set with the depth.
func (d *Dialect) choosePins() {
	add := func(s *settings.Setting, f *flag, values ...string) {
		// A build may state one slot and still choose more when the flag is absent.
		if f != nil && (d.departure(s) != "" || s == settings.Parallel) {
			d.pins = append(d.pins, newPin(f, values...))
		}
	}
	add(settings.Parallel, d.on(settings.Parallel), "1")
	add(settings.Fit, d.on(settings.Fit), "off")
	add(settings.Context, d.on(settings.Context), "0")
	add(settings.GPULayers, d.on(settings.GPULayers), strconv.Itoa(settings.AllLayers))
	add(settings.Jinja, d.on(settings.Jinja))
	if o := d.option(settings.DirectIO); o != nil {
		add(settings.DirectIO, o.off)
	}
}

// chooseMeasuring lists the flags without which a measurement could not be trusted.
func (d *Dialect) chooseMeasuring() {
	add := func(f *flag, values ...string) {
		if f != nil {
			d.measuring = append(d.measuring, newPin(f, values...))
		}
	}
	add(d.on(settings.CacheRAM), "0")
	if o := d.option(settings.ContextShift); o != nil {
		add(o.off)
	}
	// The builds that hide their settings below level 4 either call that level trace,
	// or came with prefixes on by default. On older ones level 4 floods the log.
	verbosity := d.option(settings.Verbosity)
	d.settingsVerbosity, _ = strconv.Atoi(verbosity.byDefault())
	if verbosity != nil && (strings.Contains(verbosity.text, "4: trace") || d.Knows("--no-log-prefix")) {
		d.settingsVerbosity = 4
		add(verbosity.on, "4")
	}
	// No help says whether /metrics counts drafts by position; builds without these
	// draft flags are too old to.
	if d.Knows("--spec-draft-n-max") {
		add(d.on(settings.Metrics))
	}
}

// addPins adds the flags that are ours, where the user has not set their options.
func (l *Line) addPins(request Request) {
	for _, p := range l.dialect.pins {
		idle := p.setting == settings.GPULayers && (!request.GPU || l.fits())
		if slices.Contains(request.Pins, p.setting) && l.get(p.setting) == nil && !idle {
			l.pin(p)
		}
	}
	// Fitting would move weights to the CPU in a case whose label says that none are there.
	noneOnCPU := slices.ContainsFunc(settings.LayersOnCPU, func(s *settings.Setting) bool {
		layers, _ := request.Axes.Get(s.Axis)
		return layers == "0"
	})
	if f := l.dialect.on(settings.GPULayers); noneOnCPU && f != nil && request.GPU &&
		l.get(settings.Fit) == nil && l.fits() && l.get(settings.GPULayers) == nil && !l.placesWeights() {
		l.pin(newPin(f, strconv.Itoa(settings.AllLayers)))
	}
	for _, p := range l.dialect.measuring {
		idle := p.setting == settings.Metrics && l.Asked.Drafter == ""
		if p.setting == settings.CacheRAM && request.HostCache {
			p.values = []string{strconv.Itoa(*settings.CacheRAM.Default)}
		}
		if own := l.get(p.setting); (own == nil || own.Use == Serving) && !idle {
			l.Args = append(l.Args, Arg{Name: p.name, Values: p.values, Use: Measuring, flag: p.flag, origin: fromArgs, pinned: true})
		}
	}
}

func (l *Line) pin(p pin) {
	l.Args = append(l.Args, Arg{Name: p.name, Values: p.values, flag: p.flag, origin: fromArgs, pinned: true})
	l.Pinned = append(l.Pinned, p.text)
}

// AppendAddress appends the arguments that put a server at an address, under an alias
// if it takes one.
func (d *Dialect) AppendAddress(words []string, host, port, alias string) (_ []string, aliased bool) {
	words = append(words, "--host", host, "--port", port)
	if f := d.on(settings.Alias); f != nil {
		return append(words, f.name, alias), true
	}
	return words, false
}
