package matrices

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

type schema = jsonschema.Schema

// Schema returns the JSON Schema of a sweep file, for editors. It is made from
// the types and rules that Parse reads, which checks more than a schema can say.
func Schema() ([]byte, error) {
	root := schemaOf(reflect.TypeFor[Sweep]())
	root.Schema = "https://json-schema.org/draft/2020-12/schema"
	root.Title = "llamasweep sweep file"
	root.PatternProperties = map[string]*schema{"^x-": {Description: "Ignored; a place for YAML anchors."}}
	return json.MarshalIndent(root, "", "  ")
}

func schemaOf(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[receipts.Words]():
		return &schema{Types: []string{"string", "array", "null"}, Items: anyScalar()}
	case reflect.TypeFor[Engines]():
		engine := schemaOf(reflect.TypeFor[Engine]())
		return mapOf(&schema{AnyOf: []*schema{schemaOf(reflect.TypeFor[receipts.Words]()), engine}})
	case reflect.TypeFor[matrix]():
		return matrixSchema()
	case reflect.TypeFor[entry]():
		return entrySchema()
	}
	if u, ok := unitOf(t); ok {
		s := &schema{Types: strings.Fields(u.types)}
		if u.pattern != "" {
			s.Pattern = whole(u.pattern).String()
		}
		return s
	}
	switch t.Kind() {
	case reflect.Pointer:
		s := schemaOf(t.Elem())
		if t.Elem().Kind() == reflect.Struct { // a section that may be just on or off
			return &schema{AnyOf: []*schema{s, schemaOf(reflect.TypeFor[bool]())}}
		}
		return s
	case reflect.Slice:
		return oneOrList(func() *schema { return schemaOf(t.Elem()) })
	case reflect.Map:
		return mapOf(schemaOf(t.Elem()))
	}
	return structSchema(t)
}

func structSchema(t reflect.Type) *schema {
	s := mapOf(&schema{Not: &schema{}})
	fields, keys := fieldsOf(t)
	s.Properties, s.PropertyOrder = map[string]*schema{}, keys
	for _, f := range fields {
		property := schemaOf(f.Type)
		property.Description = f.doc
		for _, value := range f.oneOf {
			property.Enum = append(property.Enum, value)
		}
		isList := property.AnyOf != nil
		if f.least != 0 && !isList {
			property.Minimum = &f.least
		}
		if f.most != 0 && !isList {
			property.Maximum = &f.most
		}
		if json.Valid([]byte(f.byDefault)) {
			property.Default = []byte(f.byDefault)
		} else if f.byDefault != "" {
			property.Default = []byte(strconv.Quote(f.byDefault))
		}
		if f.required {
			s.Required = append(s.Required, f.key)
		}
		s.Properties[f.key] = property
	}
	return s
}

func matrixSchema() *schema {
	s := mapOf(oneOrList(anyScalar))
	s.Properties = map[string]*schema{}
	for _, name := range settings.Axes() {
		s.Properties[name] = oneOrList(anyScalar)
		s.Properties[name].Description = settings.ByAxis(name).Doc
	}
	s.Properties["args"] = schemaOf(reflect.TypeFor[map[string]receipts.Words]())
	s.Properties["args"].Types = append(s.Properties["args"].Types, "array")
	return s
}

func entrySchema() *schema {
	s := matrixSchema()
	s.Properties["args"].Types = append(s.Properties["args"].Types, "string")
	s.Properties["name"] = anyScalar()
	s.Properties["engine"] = oneOrList(anyScalar)
	s.Properties["baseline"] = schemaOf(reflect.TypeFor[bool]())
	s.Properties["baseline"].Description = "Marks the setting that you run today."
	return s
}

func anyScalar() *schema { return schemaOf(reflect.TypeFor[string]()) }

func mapOf(member *schema) *schema {
	return &schema{Types: []string{"object", "null"}, AdditionalProperties: member}
}

// oneOrList takes a function since a schema may not appear twice in the tree.
func oneOrList(member func() *schema) *schema {
	return &schema{AnyOf: []*schema{member(), {Types: []string{"array", "null"}, Items: member()}}}
}
