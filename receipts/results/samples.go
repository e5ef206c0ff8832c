package results

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"llamasweep/receipts"
)

// sampleWindow holds at least one whole line of a series, in bytes.
const sampleWindow = 4096

// Samples returns up to count evenly spaced samples of a launch, the last among them. A
// file that is missing or damaged gives fewer or none: verify is what reports that.
func (r *Results) Samples(l *Launch, count int64) []receipts.Sample {
	file, err := os.Open(filepath.Join(r.Dir, receipts.SamplesPath(l.ID)))
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	var samples []receipts.Sample
	var previous int64
	buffer := make([]byte, sampleWindow)
	for i := range count {
		end := info.Size() * (i + 1) / count
		start := max(end-sampleWindow, previous)
		n, _ := file.ReadAt(buffer[:end-start], start) // a short read only loses a sample
		lines := buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
		if len(lines) == 0 {
			continue
		}
		previous = start + int64(len(lines))
		var s receipts.Sample
		if json.Unmarshal(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:], &s) == nil {
			samples = append(samples, s)
		}
	}
	return samples
}
