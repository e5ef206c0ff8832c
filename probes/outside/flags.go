package outside

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// BenchFlags are the flags of one llama-bench. Each spelling maps to what its help
// shows after it, such as "<0|1>".
type BenchFlags map[string]string

var helpLine = regexp.MustCompile(`(?m)^\s+((?:--?[\w-]+,? )*--?[\w-]+)(?: (\S+))?`)

// ParseBenchHelp reads the output of llama-bench --help.
func ParseBenchHelp(help string) (BenchFlags, error) {
	flags := BenchFlags{}
	for _, match := range helpLine.FindAllStringSubmatch(help, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			flags[strings.TrimSuffix(name, ",")] = match[2]
		}
	}
	if !flags.has("--n-prompt") {
		return nil, errors.New("its --help is not that of llama-bench")
	}
	return flags, nil
}

func (f BenchFlags) has(name string) bool {
	_, ok := f[name]
	return ok
}

var (
	// otherMeaning are spelled alike in both programs, and mean something else.
	otherMeaning = strings.Fields(`-n -p -r -o -d -w -v --verbose --no-warmup --fit -fitt --fit-target -fitc --fit-ctx -hft --hf-token`)
	// separators replace the commas in a value, which llama-bench takes for a list of tests.
	separators = map[string]string{"-ts": "/", "--tensor-split": "/", "-dev": "/", "--device": "/", "-ot": ";"}
)

// inAsked reports whether the record of what was asked stands for a setting's flags.
func inAsked(s *settings.Setting) bool {
	return s != nil && (s.Recorded() || s == settings.Mmap || s == settings.DirectIO)
}

// Translate turns a server's arguments into llama-bench's. chosen are the words
// that the case's axes stand for: where llama-bench lacks one of those flags it
// would measure another case, and that is an error. Any other that it lacks is
// dropped.
func (f BenchFlags) Translate(asked receipts.Settings, serverArgs, chosen []string) ([]string, error) {
	if asked.Drafter != "" {
		return nil, errors.New("llama-bench cannot draft")
	}
	args, overrides, err := f.askedArgs(asked)
	if err != nil {
		return nil, err
	}
	for i, name := range serverArgs {
		s := settings.Spelled(name)
		if !settings.IsFlagName(name) || inAsked(s) {
			continue
		}
		isChosen := slices.Contains(chosen, name) || s != nil && s.Axis != "" && slices.Contains(chosen, s.Axis)
		if s != nil && s.BenchFlag != "" {
			name = s.BenchFlag
		}
		var value string
		if rest := serverArgs[i+1:]; len(rest) > 0 && !settings.IsFlagName(rest[0]) {
			value = rest[0]
		}
		switch takes := f[name]; {
		case s == settings.OverrideTensor && slices.Contains(overrides, value): // it stands for n_cpu_ffn
		case s == settings.OverrideTensor:
			overrides = append(overrides, value)
		case s == settings.AllCPUMoE:
			overrides = append(overrides, settings.ExpertTensors+"=CPU")
		case !f.has(name) || slices.Contains(otherMeaning, name):
			if isChosen {
				return nil, fmt.Errorf("llama-bench has no %s", name)
			}
		case takes == "<0|1>":
			args = append(args, name, bit(!slices.Contains([]string{"0", "off", "false"}, value)))
		case value == "":
			args = append(args, name)
		default:
			args = append(args, name, strings.ReplaceAll(value, ",", cmp.Or(separators[name], ",")))
		}
	}
	if len(overrides) > 0 { // each -ot would be a test of its own
		args = append(args, "-ot", strings.ReplaceAll(strings.Join(overrides, ","), ",", separators["-ot"]))
	}
	return args, nil
}

func bit(on bool) string { return map[bool]string{false: "0", true: "1"}[on] }

// askedArgs returns llama-bench's arguments for the recorded settings, and the -ot
// rules that stand in for those that it lacks.
func (f BenchFlags) askedArgs(asked receipts.Settings) (args, overrides []string, err error) {
	for _, s := range settings.All {
		if s.BenchFlag == "" || s.Number == nil {
			continue
		}
		switch n := *s.Number(&asked); {
		case n == nil || *n < 0:
		case f.has(s.BenchFlag):
			args = append(args, s.BenchFlag, strconv.Itoa(*n))
		case s == settings.CPUMoE:
			for layer := range *n {
				overrides = append(overrides, fmt.Sprintf(`blk\.%d%s=CPU`, layer, settings.ExpertTensors))
			}
		case s == settings.CPUFFN:
			if *n > 0 {
				overrides = append(overrides, settings.FFNRule(*n))
			}
		default:
			return nil, nil, fmt.Errorf("llama-bench has no %s", s.BenchFlag)
		}
	}
	args = append(args, "-ctk", cmp.Or(asked.KType, "f16"), "-ctv", cmp.Or(asked.VType, "f16"))
	// Left alone, a server turns flash attention on, and an older llama-bench does not.
	if strings.Contains(f["-fa"], "auto") {
		args = append(args, "-fa", cmp.Or(asked.FlashAttn, "auto"))
	} else {
		args = append(args, "-fa", bit(asked.FlashAttn != "off"))
	}
	switch mode := asked.LoadMode; {
	case mode == "" || mode == "auto":
	case f.has("--load-mode"):
		args = append(args, "--load-mode", mode)
	case mode != "dio":
		args = append(args, "-mmp", bit(strings.HasPrefix(mode, "mmap")))
	case f.has("-dio"):
		args = append(args, "-mmp", "0", "-dio", "1")
	default:
		return nil, nil, fmt.Errorf("llama-bench has no load mode %s", mode)
	}
	return args, overrides, nil
}

// BenchWork lists a bench probe's tests, without Method. Depths that leave no room
// in the case's context are left out.
func (f BenchFlags) BenchWork(probe *receipts.BenchProbe, context *int) (receipts.Work, error) {
	work := receipts.Work{Probe: Bench, Repeats: probe.Repeats}
	if probe.Prompt > 0 {
		work.Items = append(work.Items, item(int(probe.Prompt), 0))
	}
	if probe.Generate > 0 {
		work.Items = append(work.Items, item(0, int(probe.Generate)))
	}
	for _, depth := range slices.Compact(slices.Sorted(slices.Values(probe.After))) {
		if depth > 0 && !f.has("--n-depth") {
			return work, errors.New("this llama-bench measures at depth 0 only")
		}
		if context == nil || *context == 0 || int(depth+max(probe.Prompt, probe.Generate)) <= *context {
			work.Depths = append(work.Depths, int(depth))
		}
	}
	if len(work.Depths) == 0 {
		return work, fmt.Errorf("no test fits in a context of %d", *context)
	}
	return work, nil
}

// TestArgs returns the arguments that make llama-bench run the missing units, and
// as few others as it can. Its output is for ReadTests.
func (f BenchFlags) TestArgs(missing []receipts.Unit) []string {
	prompt, gen, repeats := "0", "0", 0
	var depths []string
	counts := map[receipts.Unit]int{}
	for _, unit := range missing {
		if size, ok := strings.CutPrefix(unit.Item, "pp"); ok {
			prompt = size
		} else {
			gen = strings.TrimPrefix(unit.Item, "tg")
		}
		depths = append(depths, strconv.Itoa(unit.Depth))
		unit.Repeat = 0
		counts[unit]++
		repeats = max(repeats, counts[unit])
	}
	args := []string{"-p", prompt, "-n", gen, "-r", strconv.Itoa(repeats), "-o", "json"}
	if f.has("--n-depth") {
		args = append(args, "-d", strings.Join(slices.Compact(depths), ","))
	}
	if f.has("--progress") {
		args = append(args, "--progress")
	}
	return append(args, "-v") // or it would not say why it failed
}
