package dialect

import (
	"strconv"

	"llamasweep/receipts"
)

// number returns a role's value, or nil if it is unset or is a word such as auto.
func (l *Line) number(r role) *int { return wholeNumber(l.value(r)) }

func wholeNumber(text string) *int {
	if text == "" {
		return nil
	}
	if n, err := strconv.Atoi(text); err == nil && n >= 0 {
		return new(n)
	}
	return nil
}

// readSettings fills in what the finished line asks for.
func (l *Line) readSettings() {
	a := &l.Asked
	a.Context, a.Slots, a.Batch, a.Ubatch = l.number(context), l.number(parallel), l.number(batch), l.number(ubatch)
	a.GPULayers, a.CPUMoE, a.Threads = l.number(gpuLayers), l.number(cpuMoE), l.number(threads)
	a.KType, a.VType, a.LoadMode = l.value(kType), l.value(vType), l.loadMode()
	if l.value(gpuLayers) == "all" {
		a.GPULayers = new(allLayers)
	}
	if arg := l.get(flashAttn); arg != nil {
		if a.FlashAttn = onOff(arg.enabled()); arg.value() == "auto" || arg.value() == "-1" {
			a.FlashAttn = "auto"
		}
	}
	// Upstream's fitting changes only what is unset, and gives up once the layers are set.
	settled := a.Context != nil && a.GPULayers != nil && l.dialect.on(fit) != nil && l.dialect.on(fit).arity > 0
	l.Fits = l.fits() && !settled
	l.Offloads = (a.GPULayers == nil || *a.GPULayers > 0) && l.value(device) != "none"
	l.APIPrefix, l.KeyFile = l.value(apiPrefix), l.value(keyFile)
}

// Resolve completes Asked, given the context that the model was trained for, or 0.
func (l *Line) Resolve(trainContext int) {
	a := &l.Asked
	if a.Context == nil && !l.Fits {
		a.Context = wholeNumber(l.dialect.defaultContext)
	}
	if a.Context != nil && *a.Context == 0 {
		if a.Context = nil; trainContext > 0 {
			a.Context = &trainContext
		}
	}
	a.SlotContext = a.Context
	if unified := l.get(kvUnified); a.Context != nil && a.Slots != nil && *a.Slots > 1 && (unified == nil || !unified.enabled()) {
		a.SlotContext = new(*a.Context / *a.Slots)
	}
}

func (l *Line) loadMode() string {
	if mode := l.value(loadMode); mode != "" {
		return mode
	}
	mapping, direct, lock := l.get(mmap), l.get(directIO), l.get(mlock)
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
