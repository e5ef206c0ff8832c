package starter

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/receipts/settings"
)

const (
	lineWidth     = 100
	commentColumn = 34
)

// page is a sweep file being written.
type page struct {
	strings.Builder
	home string
}

func (d *draft) write() (File, error) {
	if err := d.hideSecrets(); err != nil {
		return File{}, err
	}
	p := &page{home: d.Home}
	d.writeHeading(p)
	if d.Model.Path != "" {
		p.line("model: "+p.text(d.Model.Path), "")
	}
	d.writeEngine(p)
	if len(d.command.Env) > 0 {
		p.line("env:", "")
	}
	for _, entry := range d.command.Env {
		name, value, _ := strings.Cut(entry, "=")
		p.line("  "+scalar(name)+": "+p.text(value), "")
	}
	p.words("", "args", d.command.Args)
	d.writeCases(p)
	d.writeProbes(p)
	if unit := d.command.Unit; unit != nil {
		p.line("", "")
		p.comment("The service would compete for the GPU. To stop it for the sweep and get it back:")
		p.comment("hooks:")
		p.comment("  before: systemctl stop " + p.shell(unit))
		p.comment("  after: systemctl start " + p.shell(unit))
	}
	return File{p.String(), d.Notes}, nil
}

func (d *draft) writeHeading(p *page) {
	p.comment("See the cases with `llamasweep plan FILE`, and run them with `llamasweep run FILE`.")
	if m := d.Model; m.Layers > 0 {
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
		p.comment(facts + ".")
	}
	machine := fmt.Sprintf("Machine: %d cores, %.0f GiB of RAM", d.Machine.Cores, d.Machine.RAMMiB/1024)
	for _, gpu := range d.Machine.GPUs {
		machine += ", " + gpu.Name
	}
	p.comment(machine + ".")
	for _, note := range d.Notes {
		p.comment("Note: " + note)
	}
	p.line("", "")
}

func (d *draft) writeEngine(p *page) {
	program := d.command.Program
	if len(program) == 0 && !d.today {
		return
	} else if len(program) == 0 {
		program = []string{"llama-server"}
	}
	p.line("engines:", "add another build to compare it")
	p.line("  server:", "")
	p.words("    ", "command", program)
	p.words("    ", "stop", d.command.Stop)
	if d.today {
		p.line("    defaults: native", "as you run it, with no defaults of ours")
	}
}

func (d *draft) writeCases(p *page) {
	p.line("", "")
	cases, today := 1, "name: today, baseline: true"
	for _, a := range d.axes {
		if cases *= len(a.values); a.today != "" {
			today += ", " + a.name + ": " + a.today
		}
	}
	if d.todayArgs != nil {
		today += ", args: " + strconv.Quote(p.shell(d.todayArgs))
	}
	p.line("matrix:", fmt.Sprintf("%d cases; an axis overrides the same flag in args", cases))
	for _, a := range d.axes {
		values := strings.Join(a.values, ", ")
		if len(a.values) > 1 {
			values = "[" + values + "]"
		}
		p.line("  "+a.name+": "+values, a.comment)
	}
	if d.today {
		p.line("include:", "what you run today")
		p.line("  - {"+today+"}", "")
	}
}

func (d *draft) writeProbes(p *page) {
	depths := "25%, 50%, 90%"
	if d.context == 0 {
		depths = "2k, 8k, 16k"
	} else if len(d.axes[0].values) > 1 { // the two contexts need a deep prompt in common
		depths = tokens(usualContext * 7 / 8)[0] + ", 50%, 90%"
	}
	p.line("", "")
	p.line("probes:", "")
	p.line("  speed: {depths: ["+depths+"], generate: 128, repeats: 3}", "")
	p.line("  # retrieval: on", "also check that each case finds facts in its context")
}

func (p *page) line(text, comment string) {
	if comment != "" {
		text = fmt.Sprintf("%-*s # %s", commentColumn, text, comment)
	}
	p.WriteString(text + "\n")
}

// unprintable matches what could end a comment, or would not be read back as it is.
var unprintable = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}\x{a0}\x{fffd}]`)

func (p *page) comment(text string) { p.line("# "+unprintable.ReplaceAllString(text, " "), "") }

// words writes a command line as in a shell, with a long one broken before flags.
func (p *page) words(indent, key string, words []string) {
	if text := p.shell(words); len(words) == 0 {
		return
	} else if len(indent+key+text) < lineWidth && scalar(text) == text {
		p.line(indent+key+": "+text, "")
		return
	}
	p.line(indent+key+": |", "")
	start := 0
	for i := range words {
		if i > start && settings.IsFlag(words[i]) && len(p.shell(words[start:min(i+2, len(words))])) > lineWidth {
			p.line(indent+"  "+p.shell(words[start:i]), "")
			start = i
		}
	}
	p.line(indent+"  "+p.shell(words[start:]), "")
}

var plainWord = regexp.MustCompile(`^(?:[\w@%+=:,./-]|\{port\})+$`)

func (p *page) shell(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		home, rest := p.cutHome(word)
		quoted[i] = home + spell(rest, func(text string) string {
			if plainWord.MatchString(text) {
				return text
			} else if !strings.Contains(text, "'") && !unprintable.MatchString(text) {
				return "'" + text + "'"
			}
			text, _ = syntax.Quote(text, syntax.LangBash) // it fails only for a NUL
			return text
		}, `"`)
	}
	return strings.Join(quoted, " ")
}

// text writes a path or a variable's value.
func (p *page) text(value string) string {
	home, rest := p.cutHome(value)
	return scalar(home + spell(rest, func(text string) string { return strings.ReplaceAll(text, "$", "$$") }, ""))
}

func (p *page) cutHome(word string) (home, rest string) {
	if rest, ok := strings.CutPrefix(word, p.home+"/"); ok && p.home != "" && rest != "" {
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
