package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
)

const (
	lineWidth     = 100
	commentColumn = 34
)

// fileWriter holds the text of a sweep file being written.
type fileWriter struct {
	strings.Builder
	home string
}

func (o *outline) write() (File, error) {
	if err := o.hideSecrets(); err != nil {
		return File{}, err
	}
	w := &fileWriter{home: o.Home}
	o.writeHeading(w)
	if o.Model.Path != "" {
		w.line("model: "+w.text(o.Model.Path), "")
	}
	o.writeEngine(w)
	if len(o.command.Env) > 0 {
		w.line("env:", "")
	}
	for _, entry := range o.command.Env {
		name, value, _ := strings.Cut(entry, "=")
		w.line("  "+scalar(name)+": "+w.text(value), "")
	}
	w.words("", "args", o.command.Args)
	o.writeCases(w)
	o.writeProbes(w)
	o.writeOrigin(w)
	if unit := o.command.Unit; unit != nil {
		w.line("", "")
		w.comment("The service would compete for the GPU. To stop it for the sweep and get it back:")
		w.comment("hooks:")
		w.comment("  before: systemctl stop " + w.shell(unit))
		w.comment("  after: systemctl start " + w.shell(unit))
	}
	return File{w.String(), o.Notes, o.command.Origin.Name}, nil
}

func (o *outline) writeHeading(w *fileWriter) {
	if o.Search == nil {
		w.comment("See the cases with `llamasweep plan FILE`, and run them with `llamasweep run FILE`.")
	}
	if m := o.Model; m.Layers > 0 {
		facts := fmt.Sprintf("Model: %s, %.1f GiB, %d layers, trained to %s tokens", m.Architecture, m.WeightsMiB/1024, m.Layers, tokens(m.TrainContext)[0])
		if m.Experts > 0 {
			facts += fmt.Sprintf(", %d experts", m.Experts)
		}
		if m.Shards > 1 {
			facts += fmt.Sprintf(", in %d shards", m.Shards)
		}
		if m.MTPLayers > 0 {
			facts += ", with an MTP head"
		}
		w.comment(facts + ".")
	}
	machine := fmt.Sprintf("Machine: %d cores, %.0f GiB of RAM", o.Machine.Cores, o.Machine.RAMMiB/1024)
	for _, gpu := range o.Machine.GPUs {
		machine += ", " + gpu.Name
	}
	w.comment(machine + ".")
	for _, note := range o.Notes {
		w.comment("Note: " + note)
	}
	w.line("", "")
}

func (o *outline) writeOrigin(w *fileWriter) {
	origin := o.command.Origin
	if origin.File == "" && origin.Name == "" {
		return
	}
	w.line("", "")
	w.line("from:", "what was read, for export --format patch")
	if origin.Name != "" {
		w.line("  name: "+scalar(origin.Name), "")
	}
	if origin.File != "" {
		w.line("  file: "+w.text(string(origin.File)), "")
		w.line("  dir: "+w.text(string(origin.Dir)), "")
		w.line("  digest: "+strconv.Quote(origin.Digest), "")
	}
}

func (o *outline) writeEngine(w *fileWriter) {
	program := o.command.Program
	if len(program) == 0 && !o.today {
		return
	} else if len(program) == 0 {
		program = []string{"llama-server"}
	}
	w.line("engines:", "add another build to compare it")
	w.line("  server:", "")
	w.words("    ", "command", program)
	w.words("    ", "stop", o.command.Stop)
}

func (o *outline) writeCases(w *fileWriter) {
	w.line("", "")
	heading, references := "matrix:", o.references(w.shell)
	if o.wholeLayersToo {
		heading += " &matrix"
	}
	w.line(heading, fmt.Sprintf("%d cases; an axis overrides the same flag in args", o.cases()))
	o.writeAxes(w)
	if kv := o.axis("kv"); o.axis("flash_attn") != nil && kv != nil {
		w.line(fmt.Sprintf(`exclude: ['flash_attn == "off" && kv != "%s"']`, kv.today), "a quantized cache needs flash attention")
	}
	if len(references) > 0 {
		w.line("include:", "what the others are judged against")
	} else if o.wholeLayersToo {
		w.line("include:", "")
	}
	for _, entry := range references {
		w.line("  - {"+entry+"}", "")
	}
	if o.wholeLayersToo {
		w.line("  - {gpu_layers: fit, n_cpu_ffn: 0, <<: *matrix}", "half of the cases leave whole layers on the CPU")
	}
}

// axis returns the axis of a name, or nil.
func (o *outline) axis(name string) *axis {
	if i := slices.IndexFunc(o.axes, func(a axis) bool { return a.name == name }); i >= 0 {
		return &o.axes[i]
	}
	return nil
}

func (o *outline) writeAxes(w *fileWriter) {
	for _, a := range o.axes {
		values := strings.Join(a.values, ", ")
		if len(a.values) > 1 {
			values = "[" + values + "]"
		}
		w.line("  "+a.name+": "+values, a.comment)
	}
}

func (o *outline) writeProbes(w *fileWriter) {
	if o.For != "" {
		o.writeGoal(w)
		return
	}
	if o.Search != nil {
		o.writeSearchProbes(w)
		return
	}
	depths := "25%, 50%, 90%"
	if o.context == 0 {
		depths = "2k, 8k, 16k"
	} else if len(o.axes[0].values) > 1 { // the two contexts need a deep prompt in common
		depths = tokens(usualContext * 7 / 8)[0] + ", 50%, 90%"
	}
	w.line("", "")
	w.speedProbe(depths, "128")
	w.line("  # retrieval: on", "also check that each case finds facts in its context")
}

// writeSearchProbes measures no more than the goal needs. Drafting needs a longer answer, since
// its gain varies along the text.
func (o *outline) writeSearchProbes(w *fileWriter) {
	depth, generate := "90%", "64"
	if o.context == 0 {
		depth = "16k"
	} else if o.context/max(receipts.Or(o.asked.Slots, 1), 1) < 4<<10 { // the answer needs more than a tenth
		depth = "50%"
	}
	if (o.asked.Drafter != "" || o.Model.MTPLayers > 0) && depth != "50%" {
		generate = "256"
	}
	w.line("", "")
	w.speedProbe(depth, generate)
	o.writeFidelity(w, "")
}

// writeFidelity has the cases with a smaller cache than today's measure what it costs. Keys
// are further settings of that probe, each with its comma.
func (o *outline) writeFidelity(w *fileWriter, keys string) {
	if kv := o.axis("kv"); kv != nil {
		w.line(fmt.Sprintf(`  fidelity: {%skeep_kv: true, reference: baseline, where: 'baseline || kv != "%s"'}`, keys, kv.today), "")
	}
}

// speedProbe begins the probes with that of speed.
func (w *fileWriter) speedProbe(depths, generate string) {
	w.line("probes:", "")
	w.line("  speed: {depths: ["+depths+"], generate: "+generate+"}", "")
}

func (w *fileWriter) line(text, comment string) {
	if comment != "" {
		text = fmt.Sprintf("%-*s # %s", commentColumn, text, comment)
	}
	w.WriteString(text + "\n")
}

// unprintable matches what could end a comment, or would not be read back as it is.
var unprintable = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}\x{a0}\x{fffd}]`)

func (w *fileWriter) comment(text string) { w.line("# "+unprintable.ReplaceAllString(text, " "), "") }

// words writes a command line as in a shell, with a long one broken before flags.
func (w *fileWriter) words(indent, key string, words []string) {
	if len(words) == 0 {
		return
	}
	if text := w.shell(words); len(indent+key+text) < lineWidth && scalar(text) == text {
		w.line(indent+key+": "+text, "")
		return
	}
	w.line(indent+key+": |", "")
	start := 0
	for i := range words {
		if i > start && settings.IsFlag(words[i]) && len(w.shell(words[start:min(i+2, len(words))])) > lineWidth {
			w.line(indent+"  "+w.shell(words[start:i]), "")
			start = i
		}
	}
	w.line(indent+"  "+w.shell(words[start:]), "")
}

// shell writes words as a sweep file's command line.
func (w *fileWriter) shell(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		home, rest := w.cutHome(word)
		quoted[i] = home + withReferences(rest, quoteVisibly, `"`)
	}
	return strings.Join(quoted, " ")
}

// quoteVisibly makes text one word, with escapes for what YAML would not keep.
func quoteVisibly(text string) string {
	if !unprintable.MatchString(text) {
		return plaintext.Quote(text)
	}
	quoted, _ := syntax.Quote(text, syntax.LangBash) // it fails only for a NUL
	return quoted
}

// text writes a path or a variable's value.
func (w *fileWriter) text(value string) string {
	home, rest := w.cutHome(value)
	escapeDollars := func(text string) string { return strings.ReplaceAll(text, "$", "$$") }
	return scalar(home + withReferences(rest, escapeDollars, ""))
}

func (w *fileWriter) cutHome(word string) (home, rest string) {
	if rest, ok := strings.CutPrefix(word, w.home+"/"); ok && w.home != "" && rest != "" {
		return "~/", rest
	}
	return "", word
}

// scalar writes text as one line of YAML.
func scalar(text string) string {
	if unprintable.MatchString(text) {
		return strconv.QuoteToASCII(text)
	}
	data, _ := yaml.Marshal(text) // a string always encodes
	return strings.TrimSuffix(string(data), "\n")
}
