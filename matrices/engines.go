package matrices

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const defaultEngine = "llama-server"

// remoteRepo matches a git URL, and the host:path form of ssh.
var remoteRepo = regexp.MustCompile(`^[^/]+:`)

func (e *Engines) decode(r *reader, node *yaml.Node, path string) {
	for key, value := range r.mapping(node, path) {
		if strings.TrimSpace(key.Value) == "" {
			r.fail(key.Line, "%s: an engine needs a name", path)
		}
		if value.Kind != yaml.MappingNode { // the command alone
			command := &yaml.Node{Kind: yaml.ScalarNode, Value: "command", Line: key.Line}
			value = &yaml.Node{Kind: yaml.MappingNode, Line: key.Line, Content: []*yaml.Node{command, value}}
		}
		engine := &Engine{Name: key.Value, Line: key.Line, path: join(path, key.Value)}
		r.decode(value, reflect.ValueOf(engine).Elem(), engine.path)
		engine.liftAssignments()
		var err error
		engine.APIKey, err = expandText(engine.APIKey)
		r.check(key.Line, engine.path+".api_key", err)
		for _, words := range engine.Flags {
			for i, word := range words {
				words[i] = strings.ReplaceAll(word, "{}", "{value}")
			}
		}
		*e = append(*e, r.perRef(engine)...)
		if len(*e) > maxEngines {
			r.fail(key.Line, "%s: more than the limit of %d engines", path, maxEngines)
			*e = (*e)[:1]
			return
		}
	}
}

// liftAssignments moves a command's leading NAME=value words to Env.
func (e *Engine) liftAssignments() {
	for len(e.Command) > 1 {
		name, value, ok := strings.Cut(e.Command[0], "=")
		if !ok || !variableName.MatchString(name) {
			return
		}
		if e.Env == nil {
			e.Env = Env{}
		}
		e.Env[name], e.Command = value, e.Command[1:]
	}
}

func (r *reader) perRef(engine *Engine) Engines {
	if engine.Source == nil {
		return Engines{engine}
	}
	if repo := engine.Source.Repo; repo != "" && !remoteRepo.MatchString(repo) {
		var err error
		engine.Source.Repo, err = resolvePath(repo, r.dir)
		r.check(engine.Line, "source.repo", err)
	}
	var engines Engines
	for _, ref := range engine.Source.Refs {
		one, source := *engine, *engine.Source
		one.Source, source.Ref = &source, ref
		if len(source.Refs) > 1 {
			one.Name += "@" + ref
		}
		engines = append(engines, &one)
	}
	return engines
}

// named returns the engines that a name stands for: one, or all the refs of one.
func (e Engines) named(name string) Engines {
	return slices.DeleteFunc(slices.Clone(e), func(engine *Engine) bool {
		return engine.Name != name && (engine.Source == nil || !strings.HasPrefix(engine.Name, name+"@"))
	})
}

func (e Engines) names() []string {
	names := make([]string, len(e))
	for i, engine := range e {
		names[i] = engine.Name
	}
	return names
}
