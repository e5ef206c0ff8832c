package forecast

import (
	"cmp"
	"math"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

const (
	// maxLevels bounds the weights spent on one dimension's levels, and
	// maxLevelWeights those spent on all. Further levels count as average.
	maxLevels       = 12
	maxLevelWeights = 64
)

// The quantities that memory grows with. The first three are in MiB of weights;
// the others are shares of their largest value in the sweep.
const (
	allWeights = iota
	layersOffGPU
	expertsOffGPU
	kvCache
	ubatch
	contextByUbatch
	context
	drafting
	draftingByUbatch
	quantities
)

// features turns cases into the inputs of linear fits.
type features struct {
	sizes      [][quantities]float64
	quantized  []bool
	dimensions []Dimension
	// offsets gives each dimension's first weight: one for its rank, then one for each level.
	offsets  []int
	modelMiB float64 // of the largest model
	deepest  float64
	scratch  []term
}

func newFeatures(cases []*results.Case, dimensions []Dimension, models []receipts.Model) features {
	f := features{sizes: make([][quantities]float64, len(cases)), dimensions: dimensions, offsets: []int{0}, deepest: 1}
	byHash := map[string]receipts.Model{}
	for _, model := range models {
		byHash[model.SHA256] = model
	}
	var largest [quantities]float64
	for i, c := range cases {
		f.sizes[i] = sizesOf(&c.Asked, byHash[c.ModelSHA256])
		f.quantized = append(f.quantized, settings.KVBits(c.Asked.KType) < 16)
		f.deepest = max(f.deepest, float64(c.Deepest()))
		for q, size := range f.sizes[i] {
			largest[q] = max(largest[q], size)
		}
	}
	f.modelMiB = largest[allWeights]
	for i := range f.sizes {
		for q := kvCache; q < quantities; q++ {
			f.sizes[i][q] /= cmp.Or(largest[q], 1)
		}
	}
	for _, d := range dimensions {
		used := f.offsets[len(f.offsets)-1]
		f.offsets = append(f.offsets, used+1+max(min(len(d.Ranks), maxLevels, maxLevelWeights-used), 0))
	}
	return f
}

func sizesOf(asked *receipts.Settings, model receipts.Model) (sizes [quantities]float64) {
	// A model whose header is unread counts as a typical one.
	weights, layers := cmp.Or(sizeMiB(model), 8192), cmp.Or(model.Layers, 48)
	onGPU := min(setting(asked.GPULayers, layers), layers)
	perLayer := weights / float64(layers)
	sizes[allWeights] = weights
	sizes[layersOffGPU] = perLayer * float64(layers-onGPU)
	// Both settings move the first layers, so only the excess moves any more.
	sizes[expertsOffGPU] = perLayer * float64(max(min(setting(asked.CPUMoE, 0), layers)-(layers-onGPU), 0))
	sizes[context] = float64(cmp.Or(setting(asked.Context, 0), model.TrainContext))
	sizes[kvCache] = sizes[context] * (cmp.Or(settings.KVBits(asked.KType), 8) + cmp.Or(settings.KVBits(asked.VType), 8))
	sizes[ubatch] = float64(setting(asked.Ubatch, settings.DefaultUbatch))
	sizes[contextByUbatch] = sizes[context] * sizes[ubatch]
	if asked.Drafter != "" {
		sizes[drafting], sizes[draftingByUbatch] = 1, sizes[ubatch]
	}
	return sizes
}

// setting reads a count that may be unset, or negative for the engine's choice.
func setting(value *int, fallback int) int {
	if value == nil || *value < 0 {
		return fallback
	}
	return *value
}

// withAxes appends the terms of a case's axes, whose weights start at first.
// The result lasts until the next call.
func (f *features) withAxes(i, first int, terms ...term) []term {
	all := append(f.scratch[:0], terms...)
	for j := range f.dimensions {
		d, at := &f.dimensions[j], f.offsets[j]
		if rank := d.Rank(i); !math.IsNaN(rank) {
			all = append(all, term{first + at, rank - 0.5})
		}
		if level := at + 1 + d.Levels[i]; level < f.offsets[j+1] {
			all = append(all, term{first + level, 1})
		}
	}
	f.scratch = all
	return all
}

// axisPriors returns the priors of the weights that withAxes uses, given the
// standard deviation of each dimension's effect.
func (f *features) axisPriors(effect func(name string) float64) []Normal {
	var priors []Normal
	for j, d := range f.dimensions {
		for range f.offsets[j+1] - f.offsets[j] {
			priors = append(priors, belief(0, effect(d.Name)))
		}
	}
	return priors
}

func belief(mean, deviation float64) Normal { return Normal{mean, deviation * deviation} }
