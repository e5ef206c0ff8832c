package estimate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"llamasweep/launcher"
	"llamasweep/launcher/gguf"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// shape is what a case's command line and its model's header say of its memory.
type shape struct {
	*receipts.Case
	key    shapeKey
	header launcher.Breakdown
	// scratch is the MiB of VRAM that its deepest prompt takes, and that no breakdown shows.
	scratch float64
}

// shapeKey is equal for cases whose buffers differ only by whole layers, whose sizes the
// header gives exactly. One answer of llama-fit-params serves them all.
type shapeKey struct {
	model [2]string
	args  string
	gpu   bool
	split split
}

// answer is what llama-fit-params said of a shape.
type answer struct {
	*shape
	launcher.Breakdown
}

// shapeOf returns the shape of a case with the command's engine and model, or nil if
// there is no telling.
func (e *Estimator) shapeOf(command *launcher.Command, c *receipts.Case) *shape {
	if command == nil || !command.Estimable() || len(c.Argv) == 0 {
		return nil
	}
	machine := e.results.Machine(e.kind)
	gpu := command.MayUseGPU() && machine != nil && machine.HasGPU()
	var args strings.Builder
	var rules string
	for s, words := range launcher.MemoryArgs(settings.Argv(c)) {
		switch value := words[len(words)-1]; s {
		case settings.GPULayers, settings.CPUMoE, settings.CPUFFN:
			continue
		case settings.OverrideTensor:
			rules += value + ","
		case settings.AllCPUMoE:
			rules += "exps=CPU,"
		case settings.Device:
			gpu = gpu && value != "none"
		}
		for _, word := range words {
			args.WriteString(word)
		}
	}
	model := e.modelSizes(command.Model.Files[0].Path, rules)
	if model == nil {
		return nil
	}
	s := &shape{Case: c, key: shapeKey{model: modelKey(c), args: args.String(), gpu: gpu}, scratch: model.scratch(&c.Asked, results.Deepest(c.Work...))}
	s.header, s.key.split = model.breakdown(&c.Asked, gpu)
	return s
}

// related reports whether a shape of the plan's and a launched one are of one family, or of two
// that differ only in settings which take no memory, such as threads, or in how the weights are read.
func (e *Estimator) related(own, launched *shape) bool {
	// Only within one plan do the command lines show all that two families differ in.
	return own.Family == launched.Family ||
		own.Family != "" && e.plan.Command(launched.ID) != nil && e.kinOf(own.Case) == e.kinOf(launched.Case)
}

func (e *Estimator) kinOf(c *receipts.Case) string {
	if e.kin[c.Family] == "" {
		var words []string
		argv := settings.Argv(c)
		for i := 0; i < len(argv); i++ {
			if s := settings.Spelled(argv[i]); s == nil || s.Memory == settings.Unknown && !slices.Contains(settings.Loading, s) {
				words = append(words, argv[i])
			} else if i+1 < len(argv) && !settings.IsFlag(argv[i+1]) {
				i++ // its value goes too
			}
		}
		e.kin[c.Family] = receipts.Hash(fmt.Appendf(nil, "%q %q", words, c.Env))
	}
	return e.kin[c.Family]
}

func (e *Estimator) modelSizes(path, rules string) *modelSizes {
	header, read := e.headers[path]
	if !read {
		header, _ = gguf.Read(path) // the launch will say what is wrong with it
		e.headers[path] = header
	}
	key := [2]string{path, rules}
	if e.models[key] == nil && header != nil {
		e.models[key] = newModelSizes(header, rules)
	}
	return e.models[key]
}

// ask runs llama-fit-params for a shape, unless it has been, and reports whether it ran now.
// Where that gives no answer, the header's figures stay.
func (e *Estimator) ask(ctx context.Context, command *launcher.Command, s *shape) bool {
	if e.asked[s.key] {
		return false
	}
	e.asked[s.key] = true
	breakdown, err := command.Breakdown(ctx, s.Case)
	if onGPU := breakdown.GPU != (launcher.Buffers{}); err == nil && onGPU == s.key.gpu {
		e.answers[s.key.model] = append(e.answers[s.key.model], answer{s, breakdown})
	}
	return true
}

// buffers corrects a shape's figures by the nearest answer. They are exact if that has its key.
func (e *Estimator) buffers(s *shape) (b launcher.Breakdown, exact bool) {
	var nearest *answer
	least := math.Inf(1)
	for i, a := range e.answers[s.key.model] {
		if gap := s.distance(a.shape); a.key.gpu == s.key.gpu && gap < least {
			nearest, least = &e.answers[s.key.model][i], gap
		}
	}
	if b = s.header; nearest == nil {
		return b, false
	}
	correct := func(own *launcher.Buffers, header, said launcher.Buffers) {
		own.Weights = max(own.Weights+said.Weights-header.Weights, 0)
		own.Cache, own.Compute = scaled(own.Cache, header.Cache, said.Cache), scaled(own.Compute, header.Compute, said.Compute)
	}
	correct(&b.GPU, nearest.header.GPU, nearest.GPU)
	correct(&b.Host, nearest.header.Host, nearest.Host)
	return b, nearest.key == s.key
}

// scaled corrects a figure from the header, given what was said in place of another.
func scaled(own, other, said float64) float64 {
	if other == 0 {
		return cmp.Or(own, said)
	}
	return own * said / other
}

// distance is 0 between shapes with one key, and otherwise grows with the MiB in which
// they differ beyond the weights.
func (s *shape) distance(other *shape) float64 {
	if s.key == other.key {
		return 0
	}
	a, b := s.header, other.header
	return 1 + math.Abs(a.GPU.Cache+a.Host.Cache-b.GPU.Cache-b.Host.Cache) + math.Abs(a.GPU.Compute+a.Host.Compute-b.GPU.Compute-b.Host.Compute)
}
