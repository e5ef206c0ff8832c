package probes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

const (
	maxPositions      = 4096
	maxTop            = 256
	maxReferenceBytes = 64 << 20
)

// fidelity takes the next-token distribution at each of the last positions
// before a depth. The text decides every token, so all cases see the same ones.
type fidelity struct{ positions, top int }

func newFidelity(w receipts.Workload) (Probe, error) {
	p := w.Probes.Fidelity
	switch {
	case p == nil:
		return nil, nil
	case p.Positions > maxPositions || p.Top > maxTop:
		return nil, fmt.Errorf("positions may be at most %d, and top at most %d", maxPositions, maxTop)
	case p.Reference != "" && p.ReferenceFile != "":
		return nil, errors.New("give reference or reference_file, not both")
	}
	return fidelity{cmp.Or(p.Positions, 64), cmp.Or(p.Top, 128)}, nil
}

func (p fidelity) Work(depths []int, _ receipts.Settings) receipts.Work {
	return receipts.Work{Method: fmt.Sprint(p), Depths: depths, Repeats: 1}
}

func (p fidelity) Reach(context.Context, *Session, receipts.Unit) (int, error) {
	return p.positions, nil
}

func (p fidelity) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	var m receipts.Measurement
	tokens, err := s.prompts.prefix(ctx, unit.Depth+1)
	if err != nil {
		return m, err
	}
	first := unit.Depth - p.positions + 1
	if first <= len(s.prompts.opening) {
		return m, fmt.Errorf("%w: it cannot hold %d positions", ErrTooShallow, p.positions)
	}
	calibrated := *stateOf[*scorer](s)
	if calibrated == nil {
		return m, fmt.Errorf("%w: the server gives no usable log-probabilities", errors.ErrUnsupported)
	}
	m.Fidelity = &receipts.Fidelity{TextSHA256: s.text.SHA256, TokensSHA256: client.HashJSON(tokens)}
	for length := first; length <= unit.Depth; length++ {
		distribution, err := calibrated.score(ctx, s, tokens[:length], tokens[length], p.top)
		if err != nil {
			return m, err
		}
		m.Fidelity.Positions = append(m.Fidelity.Positions, distribution)
		s.recorder.Progress(unit.Probe, unit.Depth, length-first+1, p.positions)
	}
	return m, nil
}

// SavedReference reads the fidelity probe's reference file, or gives nil if it
// has none. A file that could not be compared with this workload is an error.
func (s *Suite) SavedReference() (*receipts.SavedReference, error) {
	path := receipts.Or(s.workload.Probes.Fidelity, receipts.FidelityProbe{}).ReferenceFile
	if path == "" {
		return nil, nil
	}
	saved, err := readReference(string(path))
	if err == nil {
		err = s.probes["fidelity"].(fidelity).fits(saved, s.text.SHA256)
	}
	if err != nil {
		return nil, fmt.Errorf("probes.fidelity.reference_file %s: %w", path, err)
	}
	return saved, nil
}

func readReference(path string) (*receipts.SavedReference, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	var saved receipts.SavedReference
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	err = json.NewDecoder(io.LimitReader(text, maxReferenceBytes)).Decode(&saved)
	if err != nil || saved.Format != receipts.Format || len(saved.Depths) == 0 {
		return nil, fmt.Errorf("it is not a whole file of at most %d MiB from `llamasweep export --format reference`", maxReferenceBytes>>20)
	}
	return &saved, nil
}

func (p fidelity) fits(saved *receipts.SavedReference, textSHA256 string) error {
	for _, taken := range saved.Depths {
		switch {
		case !taken.Whole():
			return errors.New("its distributions are incomplete; export it again")
		case taken.TextSHA256 != textSHA256:
			return errors.New("it was measured on another text; use the same corpus in both sweeps")
		case len(taken.Positions) != p.positions:
			return fmt.Errorf("it has %d positions at each depth; set positions to that", len(taken.Positions))
		}
	}
	return nil
}
