// Package public writes results for strangers to read. The types in this file
// are the allowlist: what they do not name is not published, and the text that
// they do name passes through a Filter.
package public

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

type catalogue struct {
	SchemaVersion  int             `json:"schema_version"`
	MeasuredUntil  string          `json:"measured_until"`
	Hardware       []hardware      `json:"hardware"`
	Runs           []run           `json:"runs"`
	Configurations []configuration `json:"configurations"`
	Measurements   []measurement   `json:"measurements"`
	Files          []file          `json:"files"`
	ChainHeads     []ledger.Head   `json:"chain_heads"`
	Privacy        string          `json:"privacy"`
	Totals         totals          `json:"totals"`
}

const privacy = "Only listed fields are published: no folders, host or user names, addresses, GPU UUIDs, secrets, " +
	"log text, prompts or outputs. A value not known to be a setting reads " + Withheld + ". Hashes are those of the original files."

type hardware struct {
	ID     string  `json:"id"`
	OS     string  `json:"os"`
	Kernel string  `json:"kernel"`
	CPU    string  `json:"cpu"`
	Cores  int     `json:"physical_cores"`
	RAMMiB float64 `json:"ram_mib"`
	GPUs   []gpu   `json:"gpus"`
}

type gpu struct {
	Name    string   `json:"name"`
	Driver  string   `json:"driver"`
	VRAMMiB *float64 `json:"vram_mib"`
	Unified bool     `json:"unified"`
}

// A run is one launch of a configuration.
type run struct {
	ID            string              `json:"id"`
	Configuration string              `json:"configuration"`
	Round         int                 `json:"round"`
	Started       time.Time           `json:"started_utc"`
	Outcome       receipts.Outcome    `json:"outcome"`
	Cause         receipts.Cause      `json:"cause,omitempty"`
	FailedAtDepth int                 `json:"failed_at_depth,omitzero"`
	Superseded    bool                `json:"superseded"`
	Imported      bool                `json:"imported"`
	Outside       bool                `json:"outside_benchmark"` // it ran in place of the server
	LoadSeconds   *float64            `json:"load_s"`
	Usage         map[string]*float64 `json:",embed"` //nolint:staticcheck // this codec lifts the keys into the object
}

// A configuration is a case on one kind of hardware.
type configuration struct {
	ID            string            `json:"id"`
	Case          string            `json:"case"`
	Name          string            `json:"name,omitempty"`
	Hardware      string            `json:"hardware"`
	Engine        string            `json:"engine"`
	EngineVersion string            `json:"engine_version"`
	EngineSHA256  string            `json:"engine_sha256"`
	ModelSHA256   string            `json:"model_sha256"`
	Axes          receipts.Axes     `json:"axes"`
	Argv          []string          `json:"argv"`
	Environment   map[string]string `json:"environment"`
	Outcome       receipts.Outcome  `json:"outcome"`
}

type measurement struct {
	Run             string `json:"run"`
	Configuration   string `json:"configuration"`
	Probe           string `json:"probe"`
	Depth           *int   `json:"depth"`
	Item            string `json:"item,omitempty"`
	Repeat          int    `json:"repeat"`
	Valid           bool   `json:"valid"`
	Failed          bool   `json:"failed,omitzero"` // an outside benchmark said so of this row
	Clock           string `json:"clock,omitempty"`
	PrefillSummed   bool   `json:"prefill_summed"`
	PrefillSampled  bool   `json:"prefill_sampled,omitzero"`
	PromptSHA256    string `json:"prompt_sha256,omitempty"`
	PromptTokens    *int   `json:"prompt_tokens"`
	CachedTokens    *int   `json:"cached_tokens"`
	GeneratedTokens *int   `json:"generated_tokens"`
	// Figures holds the probe's metrics, under their names in other exports.
	Figures map[string]*float64 `json:"figures"`
	Usage   map[string]*float64 `json:",embed"` //nolint:staticcheck // this codec lifts the keys into the object
}

type file struct {
	Role   string `json:"role"`
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

type totals struct {
	Runs           int                      `json:"runs"`
	Configurations int                      `json:"configurations"`
	Measurements   int                      `json:"measurements"`
	Files          int                      `json:"files"`
	Outcomes       map[receipts.Outcome]int `json:"outcomes"`
	Probes         map[string]int           `json:"measurements_by_probe"`
}

type builder struct {
	catalogue
	Filter
	plan   *receipts.Plan
	listed map[file]bool
}

// Write writes the catalogue of some cases as JSON.
func Write(w io.Writer, r *results.Results, cases []*results.Case) error {
	b := builder{Filter: NewFilter(r), plan: &r.Plan, listed: map[file]bool{}, catalogue: catalogue{
		SchemaVersion: 1, Privacy: privacy,
		Hardware: []hardware{}, Runs: []run{}, Configurations: []configuration{}, Measurements: []measurement{}, Files: []file{},
		Totals: totals{Outcomes: map[receipts.Outcome]int{}, Probes: map[string]int{}},
	}}
	for _, worker := range r.Workers {
		b.ChainHeads = append(b.ChainHeads, worker.Head)
		b.MeasuredUntil = max(b.MeasuredUntil, worker.Last.UTC().Format(time.DateOnly))
	}
	ids := map[string]string{}
	for _, c := range cases {
		if ids[c.Kind] == "" {
			ids[c.Kind] = b.addHardware(r.Machine(c.Kind))
		}
		b.addCase(c, ids[c.Kind])
	}
	t := &b.Totals
	t.Runs, t.Configurations, t.Measurements, t.Files = len(b.Runs), len(b.Configurations), len(b.Measurements), len(b.Files)
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent(" "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true)), b.catalogue)
}

func (b *builder) addHardware(m *receipts.Machine) (id string) {
	h := hardware{fmt.Sprintf("H%d", len(b.Hardware)+1), b.Label(m.OS), b.Label(m.Kernel), m.CPU, m.Cores, m.RAMMiB, []gpu{}}
	for _, card := range m.GPUs {
		h.GPUs = append(h.GPUs, gpu{card.Name, card.Driver, card.VRAMMiB, card.Unified})
	}
	b.Hardware = append(b.Hardware, h)
	return h.ID
}

func (b *builder) addCase(c *results.Case, hardwareID string) {
	entry := configuration{
		ID: fmt.Sprintf("C%03d", len(b.Configurations)+1), Case: c.ID, Name: b.Label(c.Name), Hardware: hardwareID,
		Engine: b.Label(c.Engine), EngineSHA256: c.EngineSHA256, ModelSHA256: c.ModelSHA256,
		Axes: b.Axes(c.Axes), Argv: b.Argv(c.Argv), Environment: b.Env(c.Env), Outcome: c.Outcome(),
	}
	for _, engine := range b.plan.Engines {
		if engine.SHA256 == c.EngineSHA256 && (engine.SHA256 != "" || engine.Name == c.Engine) { // an imported one has no hash
			entry.EngineVersion = b.Label(engine.Version)
			b.addFiles("engine", engine.Files)
		}
	}
	if i := slices.IndexFunc(b.plan.Models, func(m receipts.Model) bool { return m.SHA256 == c.ModelSHA256 }); i >= 0 {
		b.addFiles("model", b.plan.Models[i].Files)
	}
	b.addFiles("argument", c.Files)
	b.Configurations = append(b.Configurations, entry)
	b.Totals.Outcomes[entry.Outcome]++

	runs := map[*results.Launch]string{} // a launch's own id holds its host's name
	for _, l := range c.Launches {
		runs[l] = b.addRun(l, entry.ID)
	}
	for _, m := range c.Measurements() {
		b.addMeasurement(c, m, runs[m.From], entry.ID)
	}
}

func (b *builder) addFiles(role string, files []receipts.File) {
	for _, f := range files {
		if entry := (file{role, b.file(f.Path), f.Bytes, f.SHA256}); !b.listed[entry] {
			b.listed[entry] = true
			b.Files = append(b.Files, entry)
		}
	}
}

func (b *builder) addRun(l *results.Launch, configurationID string) (id string) {
	end := cmp.Or(l.End, &receipts.End{Outcome: receipts.Pending})
	failure := cmp.Or(end.Failure, &receipts.Failure{})
	entry := run{
		ID: fmt.Sprintf("R%04d", len(b.Runs)+1), Configuration: configurationID, Round: l.Round, Started: l.Time.UTC().Truncate(time.Second),
		Outcome: end.Outcome, Cause: failure.Cause, FailedAtDepth: failure.Depth,
		Superseded: l.Superseded, Imported: l.Imported(), Outside: l.Program != nil, Usage: results.ShownUsage(&end.Usage),
	}
	if l.Ready != nil {
		entry.LoadSeconds = &l.Ready.LoadSeconds
	}
	b.Runs = append(b.Runs, entry)
	return entry.ID
}

func (b *builder) addMeasurement(c *results.Case, m *results.Measurement, runID, configurationID string) {
	entry := measurement{
		Run: runID, Configuration: configurationID, Probe: m.Probe, Item: b.Label(m.Item), Repeat: m.Repeat,
		Valid: len(c.Problems(m)) == 0, Clock: m.Clock(), PrefillSummed: m.Prefill != nil && m.Prefill.Summed, PrefillSampled: m.IsSampled(),
		Failed: m.Outside != nil && m.Outside.Value == nil, Figures: map[string]*float64{}, Usage: results.ShownUsage(&m.Usage),
	}
	if m.Depth > 0 {
		entry.Depth = &m.Depth
	}
	if r := m.Request; r != nil {
		entry.PromptSHA256, entry.PromptTokens = r.PromptSHA256, &r.PromptTokens
		entry.CachedTokens, entry.GeneratedTokens = r.CachedTokens, &r.GeneratedTokens
	}
	for _, metric := range results.Metrics(m.Probe) {
		entry.Figures[metric.Name] = receipts.Known(metric.Pool([]*results.Measurement{m}))
	}
	b.Measurements = append(b.Measurements, entry)
	b.Totals.Probes[m.Probe]++
}
