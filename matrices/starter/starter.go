// Package starter writes a first sweep file, for a model or for the command that
// someone runs today. Facts about both are its input.
package starter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/matrices"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Facts are what is known of the machine, the engine and the model.
type Facts struct {
	Machine receipts.Machine
	// CPUs counts the hardware threads that a server may use. VRAMMiB is over all GPUs.
	// Both are zero if unknown.
	CPUs    int
	VRAMMiB float64
	Home    string
	Model   Model
	// Search is set for a file that tune will search. Without it the file has few enough
	// cases to be run in a night.
	Search *Search
	For    Purpose
	// Notes go at the top of the file.
	Notes []string
}

// Search is what the engine says of itself.
type Search struct {
	// TakesValue reports whether the engine has a flag, and it takes a value.
	TakesValue func(flag string) bool
	// Knows reports whether it has a flag at all.
	Knows func(flag string) bool
}

// Model is what a model's headers say; all but Path is zero if they were not read.
type Model struct {
	receipts.Model
	Path       string // empty if the arguments name the model
	Shards     int
	WeightsMiB float64
}

const (
	// A night holds about this many launches, and at 200 tokens a second, this much prefill.
	nightCases, nightTokens = 48, 48 * 96 * 1024
	// The contexts to try when the user has named none.
	cpuContext, usualContext, longContext = 8 << 10, 32 << 10, 128 << 10
)

// File is the text of a sweep file, and the notes at its top.
type File struct {
	Text  string
	Notes []string
	// Entry names the entry of a config that was read, or is "".
	Entry string
}

// axis is a line of the matrix. Today is the baseline's value, if it needs one.
type axis struct {
	name, today, comment string
	values               []string
}

// outline is a sweep file before it is written.
type outline struct {
	Facts
	command pasted.Command
	// asked are the command's settings.
	asked receipts.Settings
	axes  []axis
	// today is set for a sweep around a command in use.
	today bool
	// wholeLayersToo is set if the matrix is repeated with whole layers on the CPU.
	wholeLayersToo bool
	// todayArgs are the flags that only the baseline keeps.
	todayArgs []string
	// context is the mean over the cases, or 0 if only the server knows it.
	context int
	// goal is that of the purpose, in YAML, and goalDepth about the length of its prompts.
	goal      string
	goalDepth int
}

// cases counts those of the matrix so far, and of its repetition.
func (o *outline) cases() int {
	cases := 1
	if o.wholeLayersToo {
		cases = 2
	}
	for _, a := range o.axes {
		cases *= len(a.values)
	}
	return cases
}

// add adds an axis. If the night would be too short, only today's value is left of it.
func (o *outline) add(a axis) {
	cases := o.cases() * len(a.values)
	if o.Search == nil && cases > 1 && (cases > nightCases || cmp.Or(o.goalDepth, o.context)*cases > nightTokens) {
		a.values = strings.Fields(a.today)
	}
	if len(a.values) > 0 {
		o.axes = append(o.axes, a)
	}
}

// ForModel writes a sweep for a model. Engine is empty for llama-server on PATH.
func ForModel(facts Facts, engine []string) (File, error) {
	o := &outline{Facts: facts, command: pasted.Command{Program: engine}}
	contexts := []int{o.fitContext(cpuContext)}
	if !o.Machine.HasGPU() {
		o.Notes = append(o.Notes, "No GPU was found, so this sweep is sized for the CPU.")
	} else {
		contexts = []int{o.fitContext(usualContext), o.fitContext(longContext)}
	}
	if o.For == Agent {
		contexts = contexts[len(contexts)-1:]
	}
	if o.Search != nil || o.For != "" { // a purpose's work is the same in any context, so the shortest would win
		o.guessContext(contexts[0])
	} else {
		o.context = (contexts[0] + slices.Max(contexts)) / 2
		o.offerContexts(contexts...)
	}
	if err := o.addPurpose(contexts[0]); err != nil {
		return File{}, err
	}
	o.addAxes(contexts[0])
	return o.write()
}

// ForCommand writes a sweep around a command, whose settings are asked. The
// command itself is the baseline.
func ForCommand(facts Facts, command pasted.Command, asked receipts.Settings) (File, error) {
	o := &outline{Facts: facts, command: command, asked: asked, today: true}
	o.Notes = slices.Concat(command.Notes, facts.Notes)
	o.addContext()
	if o.Machine.HasGPU() && command.Unit == nil && o.Search == nil {
		o.Notes = append(o.Notes, "Stop the server that you run today before the sweep, or the cases will not fit beside it.")
	}
	if err := o.addPurpose(cmp.Or(o.context, usualContext)); err != nil {
		return File{}, err
	}
	o.addAxes(cmp.Or(o.context, longContext))
	return o.write()
}

// addContext keeps the command's context for every case.
func (o *outline) addContext() {
	context, most := receipts.Or(o.asked.Context, 0), o.Model.TrainContext*max(receipts.Or(o.asked.Slots, 0), 1)
	switch {
	case o.asked.Context == nil:
		o.guessContext(o.fitContext(usualContext))
		return
	case context == 0:
		context = o.Model.TrainContext
	case most > 0 && context > most && !matrices.Stretches(o.command.Args):
		context = most
		o.Notes = append(o.Notes, "Your context is above what the model was trained for. Every case here, the baseline too, uses "+tokens(most)[0]+".")
	}
	if o.context = context; context > 0 {
		o.add(axis{name: "context", today: tokens(context)[0], values: tokens(context)})
	}
}

// offerContexts adds contexts for the user to replace.
func (o *outline) offerContexts(contexts ...int) {
	o.add(axis{name: "context", values: tokens(contexts...), comment: "put the context that you really use here"})
}

// guessContext gives every case a context that the user can mend in one place.
func (o *outline) guessContext(context int) {
	size, why := tokens(context)[0], "You named no context."
	if o.today {
		why = "Your command sets no context, so the server chooses one."
	}
	o.context = context
	o.Notes = append(o.Notes, why+" Every case here, the baseline too, uses "+size+"; change it to what you use.")
	o.add(axis{name: "context", today: "*context", values: []string{"&context " + size}})
}

func (f Facts) fitContext(context int) int {
	return min(context, cmp.Or(f.Model.TrainContext, context))
}

// has reports whether the command gives any of some settings, as a flag or a variable.
func (o *outline) has(wanted ...*settings.Setting) bool {
	return slices.ContainsFunc(slices.Concat(o.command.Args, o.command.Env), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains(wanted, settings.Spelled(name))
	})
}

// given returns the command's last flag that passes a test, and the word after it; or "".
func (o *outline) given(is func(string) bool) (flag, value string) {
	for i := len(o.command.Args) - 2; i >= 0; i-- {
		if is(o.command.Args[i]) {
			return o.command.Args[i], o.command.Args[i+1]
		}
	}
	return "", ""
}

// known returns the first of some flags that the engine is known to take, or "".
func (o *outline) known(flags ...string) string {
	if o.Search != nil {
		if i := slices.IndexFunc(flags, o.Search.TakesValue); i >= 0 {
			return flags[i]
		}
	}
	return ""
}

// counts spells numbers in rising order, each once.
func counts(numbers ...int) (texts []string) {
	slices.Sort(numbers)
	for _, n := range slices.Compact(numbers) {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

// tokens is counts with k for round numbers.
func tokens(numbers ...int) []string {
	texts := counts(numbers...)
	for i, text := range texts {
		if n, _ := strconv.Atoi(text); n > 0 && n%1024 == 0 {
			texts[i] = strconv.Itoa(n/1024) + "k"
		}
	}
	return texts
}
