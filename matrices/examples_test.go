package matrices

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"llamasweep/receipts"
)

// files returns the content of the files that match the patterns.
func files(t testing.TB, patterns ...string) map[string]string {
	all := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all[path] = string(data)
		}
	}
	return all
}

// validator returns a function that holds a sweep file to the printed schema.
func validator(t *testing.T) func(text string) error {
	data, err := Schema()
	var root jsonschema.Schema
	if err = errors.Join(err, json.Unmarshal(data, &root)); err != nil {
		t.Fatal(err)
	}
	resolved, err := root.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		return resolved.Validate(document)
	}
}

func TestExamples(t *testing.T) {
	validate, cases := validator(t), map[string]int{}
	for path, text := range files(t, "*.yaml") {
		cases[path] = len(parse(t, text).Expand())
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	equal(t, cases, map[string]int{"moe-offload.yaml": 15, "long-context.yaml": 16, "mtp-depth.yaml": 5, "kv-quality.yaml": 3,
		"upstream-vs-fork.yaml": 6, "rtx3090-context.yaml": 12, "strix-halo-packages.yaml": 6})
}

func TestSchemaRefusesMistakes(t *testing.T) {
	validate := validator(t)
	for _, text := range []string{
		"mdl: m", "rounds: 0", "guards: {max_vram: lots}", "engines: {a: {api: other}}", "probes: {speed: {depths: [deep]}}",
		"engines: {a: {source: {repo: r}}}", "matrix: {kv: {a: b}}",
	} {
		if validate(text) == nil {
			t.Errorf("the schema accepts %q", text)
		}
	}
}

// TestManual reads each YAML block of the manual as a sweep file.
func TestManual(t *testing.T) {
	validate, blocks := validator(t), 0
	block := regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	for path, page := range files(t, "../README.md", "../docs/*.md") {
		for _, at := range block.FindAllStringSubmatchIndex(page, -1) {
			blocks++
			indent, text := page[at[2]:at[3]], page[at[4]:at[5]]
			if !strings.Contains("\n"+text, "\n"+indent+"model:") {
				text += indent + "model: m.gguf\n"
			}
			for _, name := range regexp.MustCompile(`\$\{?([A-Z_]+)`).FindAllStringSubmatch(text, -1) {
				t.Setenv(name[1], "value")
			}
			// Blank lines make a mistake's line that of the page.
			_, err := Parse(path, []byte(strings.Repeat("\n", strings.Count(page[:at[4]], "\n"))+text))
			if err = errors.Join(err, validate(text)); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	if blocks == 0 {
		t.Error("found no YAML block")
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range files(f, "*.yaml") {
		f.Add([]byte(text))
	}
	f.Add([]byte("x-a: &a {env: {A: $HOME}}\n<<: *a\nargs: -m 'a' ${B:-c}\nmatrix: {args: {a: -b}, env.B: 1..3}\nexclude: [env.B in [1k] || args == 'a']"))
	f.Add([]byte("engines: {a: {source: {repo: r, ref: [a, b], build: x, digest: y}, command: 'A=1 x {n}'}}\ninclude: [{engine: a, n: 1, model: m}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse("fuzz.yaml", data)
		if err != nil {
			if typed := (*Error)(nil); !errors.As(err, &typed) || len(typed.Problems) == 0 {
				t.Fatalf("untyped error: %v", err)
			}
			return
		}
		points := s.Expand()
		if len(points) > MaxCases {
			t.Fatalf("%d points", len(points))
		}
		for _, p := range points[:min(len(points), 50)] {
			v := s.Check(p, receipts.Settings{Context: new(4096), CPUMoE: new(9)}, receipts.Model{Layers: 4})
			if !v.Excluded && v.Skip == "" && len(v.Probes) == 0 {
				t.Fatal(p.Axes, "would run and measure nothing")
			}
		}
	})
}
