package export

import (
	"encoding/json"
	"errors"
	"io"

	"llamasweep/receipts/results"
)

// WriteReference saves the distributions of the least quantized of cases, for a
// sweep elsewhere to name as its reference_file.
func WriteReference(w io.Writer, r *results.Results, cases []*results.Case) error {
	for _, c := range r.ByPrecision(cases) {
		if saved := c.SavedReference(); len(saved.Depths) > 0 {
			return json.NewEncoder(w).Encode(saved)
		}
	}
	return errors.New("no case has distributions to save; turn on probes.fidelity and run the sweep")
}
