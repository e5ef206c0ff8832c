package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/views/export"
)

// ledger has a retaken measurement, a valid one and an invalid one.
func ledger() *resultstest.Ledger {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("a", "=cmd|'x'!A0", "--threads=-1 context=32768 args=@SUM(1)", 1000, 2000))
	m := l.Speeds("a", 500, 25)
	m[0].Usage.EnergyJoules, m[0].Request.Draft = new(202.0), &receipts.Draft{Tokens: 8, Accepted: 0}
	m[1].Problems = []string{"+1, \"quoted\"\nand a line"}
	retaken := m[0]
	retaken.Retaken = true
	l.Launch("a", 1, receipts.End{Outcome: receipts.OK}, retaken, m[0], m[1])
	return l
}

func objects(t *testing.T, table *export.Table) (rows []map[string]any) {
	t.Helper()
	var out bytes.Buffer
	if err := table.WriteJSONL(&out); err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(out.Bytes()) {
		rows = append(rows, nil)
		if err := json.Unmarshal(line, &rows[len(rows)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

func TestJSONLHasNumbersAndNulls(t *testing.T) {
	rows := objects(t, export.New(ledger().Cases(), false))
	if len(rows) != 2 || rows[1]["valid"] != false || rows[1]["draft_tokens"] != nil {
		t.Fatalf("got %v", rows)
	}
	for name, want := range map[string]any{
		"case": "a", "axes": map[string]any{"--threads": -1.0, "context": 32768.0, "args": "@SUM(1)"}, "host": "box",
		"round": 1.0, "probe": "speed", "depth": 1000.0, "repeat": 1.0, "prompt_tokens": 1000.0, "cached_tokens": 992.0,
		"generated_tokens": 101.0, "prefill_tps": 500.0, "decode_tps": 25.0, "ttft_s": 2.0, "draft_tokens": 8.0, "draft_accepted": 0.0,
		"peak_vram_mib": nil, "peak_rss_mib": nil, "valid": true, "problems": []any{},
		"summed": true, "clock": "server", "imported": false, "energy_j_per_token": 2.0,
	} {
		if got, ok := rows[0][name]; !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestAllAddsWhatNoLongerCounts(t *testing.T) {
	rows := objects(t, export.New(ledger().Cases(), true))
	if len(rows) != 3 || rows[0]["current"] != false || rows[1]["current"] != true {
		t.Errorf("got %v", rows)
	}
}

func TestCSVCellsStayText(t *testing.T) {
	var out bytes.Buffer
	if err := export.New(ledger().Cases(), false).WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if err != nil || len(rows) != 3 {
		t.Fatal(rows, err)
	}
	for name, want := range map[string]string{
		"engine": "'=cmd|'x'!A0", "axes": "'--threads=-1 context=32768 args=@SUM(1)", "axis_args": "'@SUM(1)", "axis_--threads": "-1",
		"problems": "'+1, \"quoted\"\nand a line", "peak_vram_mib": "", "decode_tps": "25",
	} {
		if got := rows[2][slices.Index(rows[0], name)]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
