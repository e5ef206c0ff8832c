package matrices

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// checkOneModel refuses a flag that names a model beside a model key, since one would
// silently replace the other. An engine's key may replace a -m that is for all engines,
// and an engine's -hf may replace the key that is for all.
func (r *reader) checkOneModel(s *Sweep, e *Engine) {
	if e.API != "llama" || cmp.Or(s.Model, e.Model) == "" {
		return
	}
	hasOwnKey := e.Model != ""
	r.refuseModelFlag(e.path+".args", e.Args, true, hasOwnKey)
	r.refuseModelFlag("args", s.Args, !hasOwnKey, true)
}

// refuseModelFlag reports the first flag among args that names a model's file, if
// files are refused, or a model to download, if downloads are.
func (r *reader) refuseModelFlag(path string, args []string, files, downloads bool) {
	if slices.Contains(args, "{model}") {
		return
	}
	for _, word := range args {
		switch isFile := settings.Model.Is(word); {
		case isFile && files:
			r.fail(r.lines[path], "%s: %s would be replaced by the model key; name the model there, or under the engine's own model", path, word)
			return
		case !isFile && downloads && settings.NamesModel(word):
			r.fail(r.lines[path], "%s: %s would replace the model key; keep one of them", path, word)
			return
		}
	}
}

// NamesModel reports whether arguments or NAME=value entries name a model.
func NamesModel(args, env []string) bool {
	return slices.ContainsFunc(slices.Concat(args, env), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return settings.NamesModel(name)
	})
}

func namesModel(args []string, env Env) bool { return NamesModel(args, slices.Collect(maps.Keys(env))) }

func (a axis) namesModel() bool {
	return a.name == "model" || settings.NamesModel(a.name) ||
		a.name == "args" && len(a.spans) > 0 && namesModel(a.spans[0].bundle, nil)
}
