package matrices

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// checkOneModel refuses a flag that names a model beside a model key, since one would
// silently replace the other. An engine's key may replace a -m that is for all engines,
// and an engine's -hf may replace the key that is for all.
func (r *reader) checkOneModel(s *Sweep, e *Engine) {
	if path := string(cmp.Or(e.Model, s.Model)); isPattern(path) {
		r.fail(cmp.Or(r.lines[e.path+".model"], r.lines["model"]), "model: this key names one file; put a pattern under matrix, as its model axis")
	}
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

func isPattern(path string) bool { return strings.ContainsAny(path, "*?") }

// companionFile matches the usual names of what lies beside a model and is none: a later
// shard, a projector, a separate MTP head, or an importance matrix.
var companionFile = regexp.MustCompile(`(?i)-(?:0000[2-9]|000[1-9]\d|00[1-9]\d\d)-of-\d{5}\.gguf$|mmproj|^mtp-|^imatrix|\.imatrix\.gguf$`)

// ModelFiles returns the models among some paths, with each pattern expanded. Only *
// and ? are wildcards. Files are told apart by their names, and none is opened.
func ModelFiles(paths ...string) (models []string, err error) {
	for _, path := range paths {
		found := []string{path}
		if isPattern(path) {
			found, _ = filepath.Glob(strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(path)) // what could be malformed is escaped
			found = slices.DeleteFunc(found, func(file string) bool {
				return !strings.EqualFold(filepath.Ext(file), ".gguf") || strings.HasPrefix(filepath.Base(file), ".")
			})
		}
		for _, file := range found {
			if !companionFile.MatchString(filepath.Base(file)) && !slices.Contains(models, file) {
				models = append(models, file)
			}
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("no model is among %s; projectors, MTP heads and the later shards of a split model do not count", strings.Join(paths, " "))
	}
	return models, nil
}

// expandModels replaces each pattern on a model axis by the models that it matches.
func (r *reader) expandModels(s *Sweep) {
	for _, m := range s.matrices() {
		i := m.index("model")
		if i < 0 {
			continue
		}
		var spans []span
		for _, typed := range m[i].spans {
			if !isPattern(typed.resolved) {
				spans = append(spans, typed)
				continue
			}
			files, err := ModelFiles(typed.resolved)
			r.check(m[i].line, "model", err)
			// A label leaves out the folders that all share, unless other values might then equal it.
			shared := filepath.Dir(typed.resolved[:strings.IndexAny(typed.resolved, "*?")+1]) + "/"
			for _, file := range files {
				label := strings.TrimPrefix(file, shared)
				if len(m[i].spans) > 1 {
					label = filepath.Join(filepath.Dir(typed.text[:strings.IndexAny(typed.text, "*?")+1]), label)
				}
				spans = append(spans, span{value: value{text: label, resolved: file}})
			}
		}
		if len(spans) > 0 {
			m[i].spans = spans
		}
	}
}
