package outside

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSavedBytes = 64 << 20

// ReadSaved returns the tests in a file that llama-bench, llama-sweep-bench or
// llama-benchy wrote. It tells the formats apart by their content.
func ReadSaved(file io.Reader) (tests []Test, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSavedBytes+1))
	switch {
	case err != nil:
	case len(data) > maxSavedBytes:
		err = errors.New("it is over the limit of 64 MiB; split it")
	case bytes.Contains(data, []byte(`"samples_ns"`)):
		err = ReadTests(bytes.NewReader(data), func(test Test) error {
			tests = append(tests, test)
			return nil
		})
	case bytes.Contains(data, []byte(`"pp_throughput"`)):
		tests, err = readBenchy(data)
	default:
		tests, err = readTables(string(data))
	}
	switch {
	case err != nil:
		return nil, err
	case len(tests) == 0:
		return nil, errors.New("it holds no test; give llama-bench's output in any format, llama-sweep-bench's table, or llama-benchy's JSON")
	case len(tests) > maxRows:
		return nil, fmt.Errorf("it holds more than the limit of %d tests; split it", maxRows)
	}
	return tests, nil
}

// withRates gives a test the times that its tokens took at some rates, in tokens a second.
func (t Test) withRates(rates ...float64) (Test, error) {
	for _, rate := range rates {
		ns := float64(t.Prompt+t.Gen) / rate * 1e9
		if !(ns >= 1 && ns < math.MaxInt64) {
			return t, fmt.Errorf("%d tokens at %v a second is no measurement; remove it", t.Prompt+t.Gen, rate)
		}
		t.Samples = append(t.Samples, int64(math.Round(ns)))
	}
	return t, t.check()
}
