package outside

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// benchyReport is the JSON of llama-benchy, which times a server from the outside.
type benchyReport struct {
	Model       string `json:"model"`
	LatencyMode string `json:"latency_mode"`
	Caching     bool   `json:"prefix_caching_enabled"`
	Benchmarks  []struct {
		Streams      int  `json:"concurrency"`
		Depth        int  `json:"context_size"`
		Prompt       int  `json:"prompt_size"`
		Generate     int  `json:"response_size"`
		LoadsContext bool `json:"is_context_prefill_phase"`
		// The rates of all streams together, one for each run. A rate that could not be told is left out.
		Prefill struct{ Values []float64 } `json:"pp_throughput"`
		Decode  struct{ Values []float64 } `json:"tg_throughput"`
	} `json:"benchmarks"`
}

// readBenchy names its tests unlike llama-bench's, so that the two are never paired.
func readBenchy(data []byte) (tests []Test, err error) {
	var report benchyReport
	data = data[max(bytes.IndexByte(data, '{'), 0):] // what it printed may have text around it
	decoder := json.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&report); err != nil {
		return nil, fmt.Errorf("it is not the whole of one report by llama-benchy: %w", err)
	} else if bytes.Contains(data[decoder.InputOffset():], []byte(`"benchmarks"`)) {
		return nil, errors.New("it holds several reports by llama-benchy; give each a file of its own")
	}
	fields := object{"model_name": report.Model, "latency_mode": report.LatencyMode}
	for i, b := range report.Benchmarks {
		how, streams := " over HTTP", max(b.Streams, 1)
		if streams > 1 {
			how += fmt.Sprintf(", %d at once", streams)
		}
		pp, tg := item(b.Prompt, 0), item(0, b.Generate)
		prefill := Test{name: pp + " before " + tg, Prompt: b.Prompt}
		decode := Test{name: tg + " after " + pp, Gen: b.Generate}
		switch {
		case b.LoadsContext:
			prefill, b.Decode.Values = Test{name: "the context before " + item(b.Prompt, b.Generate), Prompt: b.Depth}, nil
		case b.Depth > 0 && !report.Caching: // the whole prompt was new to the server
			prefill = Test{name: pp + " and its context before " + tg, Prompt: b.Depth + b.Prompt}
		}
		for j, test := range []Test{prefill, decode} {
			rates := [][]float64{b.Prefill.Values, b.Decode.Values}[j]
			if len(rates) == 0 {
				continue
			}
			test.name, test.Depth, test.fields = test.name+how, b.Depth, fields
			test.Prompt, test.Gen = test.Prompt*streams, test.Gen*streams
			if test, err = test.withRates(rates...); err != nil {
				return nil, fmt.Errorf("benchmark %d: %w", i+1, err)
			}
			tests = append(tests, test)
		}
	}
	return tests, nil
}
