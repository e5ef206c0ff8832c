package export

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// status is one object of `status --json`. Its names are a public interface.
type status struct {
	Case     string           `json:"case"`
	Name     string           `json:"name,omitempty"`
	Engine   string           `json:"engine"`
	Axes     receipts.Axes    `json:"axes"`
	Outcome  receipts.Outcome `json:"outcome"`
	Detail   string           `json:"detail"`
	Host     string           `json:"host"`
	Hardware string           `json:"hardware"`
	Launches int              `json:"launches"`
	// Line is the deciding line of Log, for a case that failed.
	Line        string              `json:"line,omitempty"`
	Log         string              `json:"log,omitempty"`
	FailedGates []string            `json:"failed_gates,omitempty"`
	Usage       map[string]*float64 `json:",embed"` //nolint:staticcheck // this codec lifts the keys into the object
}

// WriteStatusJSON writes an object a line for each case.
func WriteStatusJSON(w io.Writer, cases []*results.Case) error {
	encoder := jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	for _, c := range cases {
		s := status{
			Case: c.ID, Name: c.Name, Engine: c.Engine, Axes: c.Axes, Host: c.Host(), Hardware: c.Kind,
			Launches: len(c.Launches), FailedGates: c.FailedGates(),
		}
		s.Outcome, s.Detail = c.Status()
		s.Log, s.Line = results.FailureLog(c)
		s.Usage = results.ShownUsage(new(c.Usage()))
		if err := json.MarshalEncode(encoder, s); err != nil {
			return err
		}
	}
	return nil
}
