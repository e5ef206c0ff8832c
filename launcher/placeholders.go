package launcher

import (
	"regexp"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/receipts"
)

// filler fills a recipe's values into words, and notes which it has used.
type filler struct {
	recipe *Recipe
	used   []string
}

func (f *filler) value(name string) (string, bool) {
	switch name {
	case "model":
		return f.recipe.Model, true
	case "draft_model":
		return f.recipe.DraftModel, true
	}
	return f.recipe.Axes.Get(name)
}

var braces = regexp.MustCompile(`\$?\{[^{}]*\}`)

// word leaves alone the braces that name nothing, as in JSON, and the shell's ${NAME}.
func (f *filler) word(word string) string {
	if !strings.Contains(word, "{") {
		return word
	}
	return braces.ReplaceAllStringFunc(word, func(match string) string {
		name := strings.Trim(match, "{}")
		value, ok := f.value(name)
		if !ok { // no name starts with $
			return match
		}
		f.used = append(f.used, name)
		return value
	})
}

func (f *filler) words(words []string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = f.word(word)
	}
	return filled
}

func (f *filler) layers(layers [][]string) [][]string {
	filled := make([][]string, len(layers))
	for i, layer := range layers {
		filled[i] = f.words(layer)
	}
	return filled
}

// mapped returns the flags that an engine's own mapping gives for an axis.
func (f *filler) mapped(axis receipts.Axis, flags []string) []string {
	switch {
	case axis.Value == "0" && (axis.Name == "mtp" || axis.Name == "draft"):
		return nil
	case mentions(flags, "{value}") || mentions(flags, "{"+axis.Name+"}"):
		flags = slices.Clone(flags)
		for i, word := range flags {
			flags[i] = strings.ReplaceAll(word, "{value}", "{"+axis.Name+"}")
		}
		return f.words(flags)
	case axis.Value == "false":
		return nil
	case axis.Value == "true" || len(flags) == 0:
		return f.words(flags)
	}
	return append(f.words(flags), axis.Value)
}

// request turns a recipe into what the engine's dialect translates.
func (e *Engine) request(f *filler) dialect.Request {
	recipe := f.recipe
	request := dialect.Request{
		Fixed: f.words(e.identity.Fixed), DraftArgs: f.words(e.spec.DraftArgs), Axes: recipe.Axes, Env: recipe.Env,
		Pins: e.pins, GPU: e.mayUseGPU(), HostCache: recipe.HostCache, SpecTypeOf: e.specTypeOf,
	}
	args := recipe.Args
	if !e.launchesLlama() { // the sweep's own flags are llama-server's
		args = args[min(1, len(args)):]
	}
	request.Args, request.Bundles = f.layers(args), f.layers(recipe.Bundles)
	for _, axis := range recipe.Axes {
		if flags, ok := e.spec.Axes[axis.Name]; ok {
			request.Bundles = append(request.Bundles, f.mapped(axis, flags))
			request.Mapped = append(request.Mapped, axis.Name)
		}
	}
	if request.Placed = f.used; e.spec.URL != "" { // it states what the server has
		request.Placed = []string{"context"}
	}
	if !slices.Contains(f.used, "model") {
		request.Model = e.identity.Container.Inside(e.spec.Dir, recipe.Model)
	}
	if !slices.Contains(f.used, "draft_model") {
		request.DraftModel = e.identity.Container.Inside(e.spec.Dir, recipe.DraftModel)
	}
	return request
}
