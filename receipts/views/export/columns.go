package export

import (
	"slices"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// column gives a plain value for each row, or nil if it is unknown.
type column struct {
	name  string
	value func(row) any
}

// baseColumns are in every export. Their names are a public interface.
var baseColumns = slices.Concat([]column{
	{"case", func(r row) any { return r.of.ID }},
	{"name", func(r row) any { return nonZero(r.of.Name) }},
	{"engine", func(r row) any { return r.of.Engine }},
	{"axes", func(r row) any { return r.of.Axes }},
	{"host", func(r row) any { return r.From.Run.Machine.Host }},
	{"round", func(r row) any { return r.From.Round }},
	{"probe", func(r row) any { return r.Probe }},
	{"depth", func(r row) any { return nonZero(r.Depth) }},
	{"item", func(r row) any { return nonZero(r.Item) }},
	{"repeat", func(r row) any { return r.Repeat }},
	request("prompt_tokens", func(q *receipts.Request) any { return q.PromptTokens }),
	request("cached_tokens", func(q *receipts.Request) any { return known(q.CachedTokens) }),
	request("generated_tokens", func(q *receipts.Request) any { return q.GeneratedTokens }),
	metric(results.PrefillTPS),
	metric(results.DecodeTPS),
	metric(results.TTFT),
	draft("draft_tokens", func(d *receipts.Draft) any { return d.Tokens }),
	draft("draft_accepted", func(d *receipts.Draft) any { return d.Accepted }),
}, usageColumns(true), []column{
	request("prompt_sha256", func(q *receipts.Request) any { return nonZero(q.PromptSHA256) }),
	{"valid", func(r row) any { return len(r.of.Problems(r.Measurement)) == 0 }},
	{"problems", func(r row) any { return list(r.of.Problems(r.Measurement)) }},
	{"flags", func(r row) any { return list(r.Flags) }},
	prefill("summed", func(p *receipts.Prefill) any { return p.Summed }),
	prefill("prefill_method", func(p *receipts.Prefill) any { return p.Method() }),
	{"clock", func(r row) any { return nonZero(r.Clock()) }},
	{"imported", func(r row) any { return r.From.Imported() }},
}, usageColumns(false), []column{
	request("output_sha256", func(q *receipts.Request) any { return nonZero(q.OutputSHA256) }),
	{"hardware", func(r row) any { return r.of.Kind }},
	{"launch", func(r row) any { return r.Launch }},
	{"launched_at", func(r row) any { return r.From.Time.UTC().Format(time.RFC3339) }},
})

// usageColumns are the figures of usage that are shown everywhere, or else the others.
func usageColumns(everywhere bool) []column {
	var columns []column
	for _, f := range results.UsageFigures(results.InExports) {
		if everywhere == (f.Shown == results.Everywhere) {
			columns = append(columns, column{f.Name, func(r row) any { return known(f.In(&r.Usage)) }})
		}
	}
	return columns
}

// probeColumns are those that a measurement's probe adds.
func probeColumns(m *results.Measurement) []column {
	var columns []column
	if m.Outside != nil {
		return outsideColumns
	}
	for _, definition := range results.Metrics(m.Probe) {
		columns = append(columns, metric(definition.Name))
	}
	return append(columns, qualityColumns(m)...)
}

var outsideColumns = []column{
	outside("workload", func(o *receipts.Outside) any { return o.Workload }),
	outside("solution", func(o *receipts.Outside) any { return nonZero(o.Solution) }),
	outside("metric", func(o *receipts.Outside) any { return o.Metric }),
	outside("status", func(o *receipts.Outside) any { return map[bool]string{true: "passed", false: "failed"}[o.Value != nil] }),
	outside("value", func(o *receipts.Outside) any { return known(o.Value) }),
	detailColumn("error"),
}

func metric(name string) column {
	return column{name, func(r row) any {
		if definition, ok := (results.Figure{Probe: r.Probe, Metric: name}).Definition(); ok {
			return known(receipts.Known(definition.Pool([]*results.Measurement{r.Measurement})))
		}
		return nil
	}}
}

// part makes a column of a record that a row may lack.
func part[T any](name string, record func(row) *T, value func(*T) any) column {
	return column{name, func(r row) any {
		if found := record(r); found != nil {
			return value(found)
		}
		return nil
	}}
}

func request(name string, value func(*receipts.Request) any) column {
	return part(name, func(r row) *receipts.Request { return r.Request }, value)
}

func outside(name string, value func(*receipts.Outside) any) column {
	return part(name, func(r row) *receipts.Outside { return r.Outside }, value)
}

func prefill(name string, value func(*receipts.Prefill) any) column {
	return part(name, func(r row) *receipts.Prefill { return r.Prefill }, value)
}

func draft(name string, value func(*receipts.Draft) any) column {
	return part(name, func(r row) *receipts.Draft { return receipts.Or(r.Request, receipts.Request{}).Draft }, value)
}

func known[T any](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

func nonZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// list makes an empty list [] in JSON, where nil would read as unknown.
func list(items []string) []string { return append([]string{}, items...) }
