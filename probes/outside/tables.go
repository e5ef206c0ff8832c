package outside

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// tableReader reads Markdown, CSV and SQL line by line, since a saved file often has
// the program's log between the rows, and several runs one after another.
type tableReader struct {
	tests []Test
	// columns are those of the table in hand, and separator parts its cells.
	columns   []string
	separator rune
	// unsigned is the first test that no "build:" line has followed yet.
	unsigned int
	// logged is what llama-sweep-bench's log has said since its last table, and sweeps
	// holds the settings of each of its tables.
	logged object
	sweeps []object
}

var (
	sqlRow        = regexp.MustCompile(`^INSERT INTO \w+ \(([^)]*)\) VALUES \('(.*)'\);$`)
	csvHeader     = regexp.MustCompile(`(?i)\bavg_ns"? *([,;\t])|([,;\t]) *"?avg_ns\b`)
	buildLine     = regexp.MustCompile(`^\W*build: (\w+) \(\d+\)`)
	sweepSettings = regexp.MustCompile(`\b(n_batch|n_ubatch|flash_attn|n_gpu_layers|n_threads) = (-?\d+)`)
	sweepModel    = regexp.MustCompile(`loaded meta data .* from (.+) \(version GGUF`)
	colours       = regexp.MustCompile("\x1b\\[[0-9;]*m")
	ruleLine      = regexp.MustCompile(`^[-|: \t]*$`)
)

func readTables(text string) ([]Test, error) {
	r := tableReader{logged: object{}}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "").Replace(text)) {
		number++
		if err := r.read(strings.TrimSpace(colours.ReplaceAllString(line, ""))); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if len(r.tests) > maxRows {
			break
		}
	}
	// llama-sweep-bench prints too little for two tables to be taken for one configuration.
	for i := 0; i < len(r.sweeps) && len(r.sweeps) > 1; i++ {
		r.sweeps[i]["table"] = strconv.Itoa(i + 1)
	}
	return r.tests, nil
}

func (r *tableReader) read(line string) error {
	switch {
	case ruleLine.MatchString(line):
	case strings.HasPrefix(line, "INSERT INTO"):
		match := sqlRow.FindStringSubmatch(line)
		if match == nil {
			return errors.New("the statement is cut off; remove it")
		}
		return r.addRecord(strings.Split(match[1], ", "), strings.Split(match[2], "', '"))
	case csvHeader.MatchString(line) && strings.Contains(strings.ToLower(line), "n_prompt"):
		match := csvHeader.FindStringSubmatch(line)
		r.separator = rune((match[1] + match[2])[0])
		r.columns = csvCells(strings.ToLower(line), r.separator)
	case buildLine.MatchString(line):
		for ; r.unsigned < len(r.tests); r.unsigned++ {
			if test := &r.tests[r.unsigned]; test.Commit == "" {
				test.Commit = buildLine.FindStringSubmatch(line)[1]
				test.fields["build_commit"] = test.Commit
			}
		}
	case strings.Contains(line, "n_kv_max = "):
		for _, match := range sweepSettings.FindAllStringSubmatch(line, -1) {
			r.logged[match[1]] = match[2]
		}
	case sweepModel.MatchString(line):
		r.logged["model_filename"] = sweepModel.FindStringSubmatch(line)[1]
	case r.separator != 0 && r.separator != '|' && !strings.HasPrefix(line, "|"):
		// A line of the log has few cells, and an empty row has nothing in them.
		cells := csvCells(line, r.separator)
		if strings.Join(cells, "") != "" && (len(cells) > len(r.columns)/2 || line[0] == '"' && len(cells) > 1) {
			return r.addRecord(r.columns, cells)
		}
	case strings.Contains(line, "|"):
		return r.readMarkdown(strings.TrimLeft(line, "> "))
	}
	return nil
}

func csvCells(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
	cells, _ := reader.Read() // with lazy quotes, any line is a record
	return trimmed(cells, " ")
}

func trimmed(cells []string, cutset string) []string {
	for i := range cells {
		cells[i] = strings.Trim(cells[i], cutset)
	}
	return cells
}

func checkWidth(columns, cells []string) error {
	if len(cells) != len(columns) {
		return fmt.Errorf("the row has %d cells, and its header %d; mend or remove it", len(cells), len(columns))
	}
	return nil
}

var (
	// switches are the fields that llama-bench's JSON has as true or false, and its tables as 1 or 0.
	switches    = []string{"cpu_strict", "no_kv_offload", "flash_attn", "use_mmap", "use_direct_io", "embeddings", "no_host"}
	wholeNumber = regexp.MustCompile(`^(0|-?[1-9]\d*)(?:\.0)?$`) // pandas writes 16.0
)

// typed gives a cell the type that its field has in JSON, so that a test has the same
// settings in both.
func typed(field, cell string) any {
	switch {
	case slices.Contains(switches, field) && (cell == "0" || cell == "1"):
		return cell == "1"
	case field == "tensor_split" && strings.Trim(cell, "0.,Ee+") == "": // as a spreadsheet wrote it
		return "0.00"
	case wholeNumber.MatchString(cell) && field != "build_commit" && field != "model_filename":
		return json.Number(strings.TrimSuffix(cell, ".0"))
	}
	return cell
}

// addRecord takes a row of CSV or SQL. It has the fields of the JSON, but only the mean time.
func (r *tableReader) addRecord(columns, cells []string) error {
	if err := checkWidth(columns, cells); err != nil {
		return err
	}
	fields := object{}
	for i, column := range columns {
		if column != "" {
			fields[column] = typed(column, cells[i])
		}
	}
	if fields["model_filename"] == "" {
		return errors.New("the row names no model, so it is no test; remove it")
	}
	ns, err := strconv.ParseFloat(fields.text("avg_ns"), 64) // a spreadsheet writes 1.5E+11
	if err != nil {
		return fmt.Errorf("avg_ns is %.40q, which is not a plain number", fields.text("avg_ns"))
	}
	fields["samples_ns"] = []int64{int64(ns)}
	data, _ := json.Marshal(fields) // it holds only text, numbers and switches
	test, err := parseTest(data)
	r.tests = append(r.tests, test)
	return err
}

func (r *tableReader) readMarkdown(line string) error {
	inner := strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|")
	cells := trimmed(strings.Split(inner, "|"), " \t*`")
	has := func(name string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, name) })
	}
	switch {
	case has("ttfr (ms)"):
		return errors.New("this table of llama-benchy's lacks the settings of its tests; run it with --format json")
	case has("N_KV") && has("B"):
		return errors.New("this is a table of llama-batched-bench, which cannot be imported")
	case has("N_KV") && has("S_PP t/s"):
		r.sweeps, r.logged = append(r.sweeps, r.logged), object{}
		fallthrough
	case has("test") && has("t/s"):
		r.separator, r.columns = '|', trimmed(strings.Split(strings.ToLower(inner), "|"), " \t*`")
		return nil
	case r.separator != '|' || line[0] != '|' && len(cells) != len(r.columns), strings.Join(cells, "") == "":
		return nil
	case !strings.ContainsAny(line, "0123456789"): // the header of some other table
		r.separator = 0
		return nil
	}
	// llama-bench does not escape the bars in the patterns of -ot.
	if at, extra := slices.Index(r.columns, "ot"), len(cells)-len(r.columns); at >= 0 && extra > 0 {
		cells = slices.Replace(cells, at, at+extra+1, strings.Join(cells[at:at+extra+1], "|"))
	}
	if err := checkWidth(r.columns, cells); err != nil {
		return err
	}
	if line[0] == '|' && !strings.HasSuffix(line, "|") {
		return errors.New("the row is cut off; remove it")
	}
	row := map[string]string{}
	for i, column := range r.columns {
		row[column] = cells[i]
	}
	if slices.Contains(r.columns, "n_kv") {
		return r.addSweepRow(row)
	}
	return r.addBenchRow(row)
}

// rateCell has a decimal point, or the comma and two decimals of some locales. A spread may follow.
var rateCell = regexp.MustCompile(`^(\d+(?:\.\d+|,\d\d)?)(?: *[^\d., ].*)?$`)

// add gives a test the rate in a cell.
func (r *tableReader) add(test Test, cell string) error {
	match := rateCell.FindStringSubmatch(cell)
	if match == nil {
		return fmt.Errorf("%.40q is not a rate, such as 1234.56", cell)
	}
	rate, _ := strconv.ParseFloat(strings.Replace(match[1], ",", ".", 1), 64) // withRates refuses what is out of range
	test, err := test.withRates(rate)
	r.tests = append(r.tests, test)
	return err
}

// addSweepRow adds a batch and a generation, each after N_KV tokens as with llama-bench -d.
func (r *tableReader) addSweepRow(row map[string]string) error {
	prompt, errPP := strconv.Atoi(row["pp"])
	gen, errTG := strconv.Atoi(row["tg"])
	depth, errKV := strconv.Atoi(row["n_kv"])
	if cmp.Or(errPP, errTG, errKV) != nil {
		return errors.New("PP, TG and N_KV must be whole numbers")
	}
	fields := r.sweeps[len(r.sweeps)-1]
	fields["n_ubatch"] = row["pp"]
	return cmp.Or(r.add(Test{Prompt: prompt, Depth: depth, fields: fields}, row["s_pp t/s"]),
		r.add(Test{Gen: gen, Depth: depth, fields: fields}, row["s_tg t/s"]))
}

// columnFields are the fields whose columns in Markdown have other names.
var columnFields = map[string]string{
	"backend": "backends", "ngl": "n_gpu_layers", "threads": "n_threads", "sm": "split_mode", "nkvo": "no_kv_offload",
	"fa": "flash_attn", "mmap": "use_mmap", "dio": "use_direct_io", "lm": "load_mode", "embd": "embeddings",
	"nopo": "no_op_offload", "noh": "no_host", "dev": "devices", "ts": "tensor_split", "ot": "tensor_buft_overrides",
	"fitt": "fit_target", "fitc": "fit_min_ctx", "params": "model_n_params", "size": "model_size", "model": "model_type",
}

// testName is pp512, tg128 or pp512+tg128, after a depth that is "@ d4096", or "@pp4096" in ik_llama.cpp.
var testName = regexp.MustCompile(`^(?:pp(\d+))?\+?(?:tg(\d+))?(?:@(?:d|pp)(\d+))?$`)

func (r *tableReader) addBenchRow(row map[string]string) error {
	match := testName.FindStringSubmatch(strings.ReplaceAll(row["test"], " ", ""))
	if match == nil {
		return fmt.Errorf("%.40q is not a test of llama-bench, such as pp512 or tg128 @ d4096", row["test"])
	}
	count := func(digits string) int {
		n, _ := strconv.Atoi(digits) // none is 0, and too many are refused with the test
		return n
	}
	test := Test{Prompt: count(match[1]), Gen: count(match[2]), Depth: count(match[3]), fields: object{}}
	for column, cell := range row {
		if field := cmp.Or(columnFields[column], column); column != "t/s" {
			test.fields[field] = typed(field, cell)
		}
	}
	// Files of one type of quantization differ in size, and the table does not name them.
	test.fields["model_name"] = strings.TrimSuffix(row["model"]+", "+row["size"], ", ")
	return r.add(test, row["t/s"])
}
