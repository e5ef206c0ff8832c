package dialect

import (
	"cmp"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// number returns a setting's value, or nil if it is unset or is a word such as auto.
func (l *Line) number(s *settings.Setting) *int { return wholeNumber(l.value(s)) }

func wholeNumber(text string) *int {
	if text == "" {
		return nil
	}
	if n, err := strconv.Atoi(text); err == nil && n >= 0 {
		return new(n)
	}
	return nil
}

// readSettings fills in what the finished line asks for. A pin asks for nothing, so
// that a build which ignores one differs from the others and is still valid.
func (l *Line) readSettings(gpu bool) {
	a := &l.Asked
	for _, s := range settings.All {
		if !s.Recorded() {
			continue
		}
		switch arg := l.get(s); {
		case arg == nil || arg.pinned && s != settings.Context: // depths are shares of the context
		case s.Number != nil:
			*s.Number(a) = wholeNumber(arg.value())
		default:
			*s.Text(a) = arg.value()
		}
	}
	a.LoadMode = l.loadMode()
	if l.value(settings.GPULayers) == "all" {
		a.GPULayers = new(settings.AllLayers)
	}
	if arg := l.get(settings.FlashAttn); arg != nil {
		a.FlashAttn = onOff(arg.enabled())
		if arg.value() == "auto" || arg.value() == "-1" {
			a.FlashAttn = "auto"
		}
	}
	l.Slots = wholeNumber(cmp.Or(l.value(settings.Parallel), l.dialect.option(settings.Parallel).byDefault()))
	l.Fits = l.fits() && !l.nothingToFit(gpu)
	l.Offloads = (a.GPULayers == nil || *a.GPULayers > 0) && l.value(settings.Device) != "none"
	l.AutoLayers = l.Fits && l.value(settings.GPULayers) == "auto"
	l.APIPrefix, l.KeyFile = l.value(settings.APIPrefix), l.value(settings.KeyFile)
}

// fits reports whether automatic fitting is on.
func (l *Line) fits() bool {
	if arg := l.get(settings.Fit); arg != nil {
		return arg.enabled()
	}
	return l.dialect.fitsByDefault()
}

// fitsByDefault tells upstream's --fit, which takes on or off, from ik's bare one.
func (d *Dialect) fitsByDefault() bool {
	f := d.on(settings.Fit)
	return f != nil && f.arity > 0
}

// nothingToFit reports whether upstream's fitting is left with no choice. It shrinks
// only a context that is unset, and moves no weights once anything places them.
func (l *Line) nothingToFit(gpu bool) bool {
	return l.dialect.fitsByDefault() && l.Asked.Context != nil && (!gpu || l.placesWeights())
}

func (l *Line) placesWeights() bool {
	return l.number(settings.GPULayers) != nil || l.value(settings.GPULayers) == "all" ||
		slices.ContainsFunc(settings.LayersOnCPU, func(s *settings.Setting) bool { return receipts.Or(l.number(s), 0) > 0 }) ||
		l.get(settings.AllCPUMoE) != nil || l.get(settings.OverrideTensor) != nil
}

// Resolve completes Asked and Skip from the model's header, which is zero if unread.
func (l *Line) Resolve(model *receipts.Model) {
	a, trainContext := &l.Asked, model.TrainContext
	if l.needsMTPHead && model.Layers > 0 && model.MTPLayers == 0 {
		l.skip("the model has no MTP head; name one with draft_model")
	}
	if a.Context == nil && !l.Fits {
		a.Context = wholeNumber(l.dialect.defaultContext)
	}
	if a.Context != nil && *a.Context == 0 {
		a.Context = nil
		if trainContext > 0 {
			a.Context = &trainContext
		}
	}
	a.SlotContext = a.Context
	unified := l.get(settings.KVUnified)
	divided := unified == nil || !unified.enabled()
	if divided && a.Context != nil && receipts.Or(a.Slots, 1) > 1 {
		a.SlotContext = new(*a.Context / *a.Slots)
	}
}

func (l *Line) loadMode() string {
	if mode := l.value(settings.LoadMode); mode != "" {
		return mode
	}
	mapping, direct, lock := l.get(settings.Mmap), l.get(settings.DirectIO), l.get(settings.Mlock)
	unmapped, locked := mapping != nil && !mapping.enabled(), lock != nil && lock.enabled()
	switch {
	case direct != nil && direct.enabled():
		return "dio"
	case unmapped && locked:
		return "mlock"
	case unmapped:
		return "none"
	case locked:
		return "mmap+mlock"
	case mapping != nil:
		return "mmap"
	}
	return ""
}

// readAxes fills in Asked for an engine whose flags we cannot read.
func (l *Line) readAxes(axes receipts.Axes) {
	if size, ok := axes.Get("context"); ok {
		l.Asked.Context = wholeNumber(size)
	}
}
