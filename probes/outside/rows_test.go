package outside

import (
	"fmt"
	"strings"
	"testing"

	"llamasweep/receipts"
)

func commandProbe(change func(*receipts.CommandProbe)) *receipts.CommandProbe {
	s := &receipts.CommandProbe{Metric: "time.us", Workload: []string{"workload"}, Passed: []string{"passed", "true"}}
	if change != nil {
		change(s)
	}
	return s
}

func readRows(output string, s *receipts.CommandProbe) (string, error) {
	var rows []string
	found, err := ReadRows(strings.NewReader(output), s)
	for _, m := range found {
		outcome := "failed: " + m.Outside.Error
		if m.Outside.Value != nil {
			outcome = fmt.Sprint(*m.Outside.Value, m.Outside.Error)
		}
		rows = append(rows, fmt.Sprintf("%s #%d %s", m.Item, m.Repeat, outcome))
	}
	return strings.Join(rows, "; "), err
}

func TestRows(t *testing.T) {
	for _, test := range []struct {
		output, want string
		change       func(*receipts.CommandProbe)
	}{
		{output: `{"workload":"a","solution":"x","time":{"us":5},"status":"PASSED"}`, want: "a by x #1 5"},
		{output: "\ufeff" + `{"workload":"a","time.us":"1e2"}` + "\r\nwarming up\n{'a': 1}\n" + `{"total":2}` + "\n" + `  {"workload":"a","time.us":7}`, want: "a #1 100; a #2 7"},
		{output: strings.Repeat("=", 3*maxRecord) + "\n" + `{"workload":12345678901234567890,"time.us":1}`, want: "12345678901234567890 #1 1"},
		{output: `{"workload":{"n":2,"m":1},"time.us":1}` + "\n" + `{"workload":{"m":1,"n":2},"time.us":2}`, want: `{"m":1,"n":2} #1 1; {"m":1,"n":2} #2 2`},
		{output: `{"workload":"a","time.us":5,"status":"failed","errors":{},"error_summary":"mismatch"}`, want: "a #1 failed: mismatch"},
		{output: `{"workload":"a","time.us":5,"status":"skipped"}`, want: "a #1 failed: its status is skipped"},
		{output: `{"workload":"a","time.us":5,"error":"timed out"}`, want: "a #1 failed: timed out"},
		{output: `{"workload":"a","time.us":NaN,"status":"passed"}`, want: "a #1 failed: the row has no time.us"},
		{output: `{"workload":"a","time.us":5,"residual":[-Infinity]}`, want: "a #1 5"},
		{output: `{"workload":"a","time.us":"inf"}`, want: "a #1 failed: time.us is not a number: inf"},
		{output: "\n" + `{"workload":"a","time.us":5`, want: "line 2 #1 failed: not valid JSON: unexpected EOF"},
		{
			output: `{"op":"a","n":1,"time.us":5,"good":true}` + "\n" + `{"op":"a","n":2,"time.us":5,"good":false,"why":"wrong"}` + "\n" +
				`{"op":"a","n":3,"time.us":5}` + "\n" + `{"op":"a","time.us":5,"good":true}`,
			change: func(s *receipts.CommandProbe) { s.Workload, s.Status, s.Error = []string{"op", "n"}, "good", "why" },
			want:   "a 1 #1 5; a 2 #1 failed: wrong; a 3 #1 failed: the row has no good; a #1 failed: the row has no n",
		},
	} {
		if got, err := readRows(test.output, commandProbe(test.change)); got != test.want || err != nil {
			t.Errorf("got  %s (%v)\nwant %s", got, err, test.want)
		}
	}
}

func TestTooMuchOutput(t *testing.T) {
	for want, output := range map[string]string{
		"line 2 of its output is over the limit": "\n{" + strings.Repeat(" ", maxRecord),
		"limit of 100000 rows":                   strings.Repeat(`{"workload":1}`+"\n", maxRows+1),
	} {
		if _, err := readRows(output, commandProbe(nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add(`{"workload":"a","time":{"us":5},"status":"passed"}`)
	f.Add(`[{"n_prompt":8,"n_gen":4,"test":"tg4@pp8","samples_ns":[5],"type_k":"f16"}]`)
	f.Fuzz(func(t *testing.T, output string) {
		rows, _ := ReadRows(strings.NewReader(output), commandProbe(nil))
		for _, m := range rows {
			if m.Item == "" || (m.Outside.Value == nil) == (m.Outside.Error == "") {
				t.Errorf("got %+v", m.Outside)
			}
		}
		_ = ReadTests(strings.NewReader(output), func(test Test) error {
			if _, err := test.Axes().MarshalJSON(); err != nil || test.Measurements()[0].Bench.Nanoseconds <= 0 {
				t.Errorf("got %+v", test)
			}
			return nil
		})
	})
}
