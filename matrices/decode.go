package matrices

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"llamasweep/receipts"
)

// reader decodes a YAML tree into Go values by reflection, and collects every
// mistake on the way. The field's type gives the syntax of a key, and keyRules the rest.
type reader struct {
	dir      string
	problems []Problem
	// bytesLeft is how much larger aliases may still make the file.
	bytesLeft int
	// lines holds the line of every key and list item, by a path such as
	// "guards.max_vram" or "exclude[0]".
	lines map[string]int
	// placeholders holds each {name} found in a command line or a variable.
	placeholders map[string]bool
}

// selfDecoder is a type with a syntax of its own.
type selfDecoder interface {
	decode(r *reader, node *yaml.Node, path string)
}

func (r *reader) fail(line int, format string, args ...any) {
	r.problems = append(r.problems, Problem{line, fmt.Sprintf(format, args...)})
}

// check records err, if any, as a mistake in the value at path.
func (r *reader) check(line int, path string, err error) bool {
	if err != nil {
		r.fail(line, "%s: %v", path, err)
	}
	return err == nil
}

// suggest is Suggest until there are more mistakes than anyone would read.
func (r *reader) suggest(name string, valid []string) string {
	if len(r.problems) > 200 {
		return ""
	}
	return Suggest(name, valid)
}

func (r *reader) decode(node *yaml.Node, target reflect.Value, path string) {
	switch typed := target.Addr().Interface().(type) {
	case selfDecoder:
		typed.decode(r, node, path)
		return
	case *receipts.Words:
		*typed = r.words(node, path)
		return
	}
	if unit, ok := unitOf(target.Type()); ok {
		if text, ok := r.scalar(node, path); ok {
			value, err := unit.parse(text, r.dir)
			if r.check(node.Line, path, err) {
				target.Set(reflect.ValueOf(value).Convert(target.Type()))
			}
		}
		return
	}
	switch target.Kind() {
	case reflect.Pointer:
		r.optional(node, target, path)
	case reflect.Struct:
		r.structure(node, target, path)
	case reflect.Slice:
		list := items(node)
		target.Set(reflect.MakeSlice(target.Type(), len(list), len(list)))
		for i, item := range list {
			r.lines[fmt.Sprintf("%s[%d]", path, i)] = item.Line
			r.decode(item, target.Index(i), path)
		}
	case reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for key, value := range r.mapping(node, path) {
			member := reflect.New(target.Type().Elem()).Elem()
			r.decode(value, member, join(path, key.Value))
			target.SetMapIndex(reflect.ValueOf(key.Value), member)
		}
	default:
		panic("matrices: no syntax for " + target.Type().String())
	}
}

// optional fills a pointer. A section behind one, such as a probe, may be
// switched on or off without any setting.
func (r *reader) optional(node *yaml.Node, target reflect.Value, path string) {
	if on, err := parseSwitch(node.Value); err == nil && target.Type().Elem().Kind() == reflect.Struct {
		if !on {
			return
		}
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
	}
	target.Set(reflect.New(target.Type().Elem()))
	r.decode(node, target.Elem(), path)
}

// field is a key of a struct.
type field struct {
	key string
	keyRule
	reflect.StructField
}

func fieldsOf(structure reflect.Type) (fields []field, keys []string) {
	for _, f := range reflect.VisibleFields(structure) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			fields, keys = append(fields, field{key, keyRules[structure][key], f}), append(keys, key)
		}
	}
	return fields, keys
}

func (r *reader) structure(node *yaml.Node, target reflect.Value, path string) {
	before := len(r.problems)
	fields, keys := fieldsOf(target.Type())
	given := map[string]bool{}
	for key, value := range r.mapping(node, path) {
		i := slices.Index(keys, key.Value)
		if i < 0 {
			r.unknownKey(key, path, keys)
			continue
		}
		given[key.Value] = true
		r.lines[join(path, key.Value)] = key.Line
		r.member(value, target.FieldByIndex(fields[i].Index), join(path, key.Value), fields[i].keyRule)
	}
	for _, f := range fields {
		switch {
		case given[f.key]:
		case f.byDefault != "":
			r.decode(constant(f.byDefault), target.FieldByIndex(f.Index), join(path, f.key))
		case f.required:
			r.fail(node.Line, "%s needs %q", path, f.key)
		}
	}
	if len(r.problems) == before {
		r.check(node.Line, path, checkSection(target.Addr().Interface()))
	}
}

func (r *reader) unknownKey(key *yaml.Node, path string, valid []string) {
	_, isAxis := namedAxes[key.Value]
	switch {
	case path == "" && strings.HasPrefix(key.Value, "x-"): // a place for anchors
	case path == "" && isAxis:
		r.fail(key.Line, "%q is an axis; put it under matrix", key.Value)
	case path == "":
		r.fail(key.Line, "unknown key %q%s", key.Value, r.suggest(key.Value, valid))
	default:
		r.fail(key.Line, "%s: unknown key %q%s", path, key.Value, r.suggest(key.Value, valid))
	}
}

// member decodes a struct's field and holds it to its rule.
func (r *reader) member(node *yaml.Node, target reflect.Value, path string, rule keyRule) {
	before := len(r.problems)
	r.decode(node, target, path)
	if target = reflect.Indirect(target); len(r.problems) > before || !target.IsValid() {
		return
	}
	if rule.oneOf != nil {
		r.check(node.Line, path, oneOf(target.String(), rule.oneOf))
	}
	size, what := 0.0, "it"
	switch {
	case target.CanInt():
		size = float64(target.Int())
	case target.CanFloat():
		size = target.Float()
	case target.Kind() == reflect.Slice:
		size, what = float64(target.Len()), "its length"
	}
	if size < rule.least {
		r.fail(node.Line, "%s: %s must be at least %v, not %v", path, what, rule.least, size)
	}
	if most := mostOf(target.Type(), rule); most > 0 && size > most {
		r.fail(node.Line, "%s: %s must be at most %.15g, not %.15g", path, what, most, size)
	}
}

func oneOf(text string, valid []string) error {
	if slices.Contains(valid, text) {
		return nil
	}
	return fmt.Errorf("unknown value %q%s", text, Suggest(text, valid))
}

// mapping yields the pairs of a node that must be a mapping, or empty.
func (r *reader) mapping(node *yaml.Node, path string) func(func(key, value *yaml.Node) bool) {
	if node.Kind == yaml.MappingNode || isNull(node) {
		return pairs(node)
	}
	found := "a list"
	if node.Kind == yaml.ScalarNode {
		found = "plain text; check for a space after each colon"
	}
	if path == "" {
		path = "the file"
	}
	r.fail(node.Line, "%s must hold \"key: value\" pairs, not %s", path, found)
	return pairs(&yaml.Node{})
}

// scalar returns the text, as typed, of a node that must be a single value.
func (r *reader) scalar(node *yaml.Node, path string) (string, bool) {
	switch {
	case isNull(node):
		r.fail(node.Line, "%s has no value", path)
	case node.Kind == yaml.SequenceNode:
		r.fail(node.Line, "%s: expected one value, not a list; quote a value that starts with [", path)
	case node.Kind == yaml.MappingNode:
		r.fail(node.Line, "%s: expected one value, not a mapping; quote a value that starts with { or holds \": \"", path)
	case strings.ContainsRune(node.Value, 0):
		r.fail(node.Line, "%s holds a NUL character; write backslashes in 'single quotes'", path)
	case node.Style == 0 && (strings.HasPrefix(node.Value, "“") || strings.HasPrefix(node.Value, "‘")):
		r.fail(node.Line, "%s starts with a typographic quote; retype it as a plain one", path)
	default:
		return node.Value, true
	}
	return "", false
}

// constant parses YAML that is part of this program.
func constant(text string) *yaml.Node {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		panic(err)
	}
	return document.Content[0]
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
