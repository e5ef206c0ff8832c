package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// idBytes makes a collision among the 100,000 cases of the largest sweep less
// likely than one in 50,000, in an id that is still short enough to type.
const idBytes = 6

// Bytes that part the pieces of an identity, and that no argument can hold.
const (
	beforeValue = "\x00"
	beforeFlag  = "\x01"
)

// Case is all that decides what a launch measures.
type Case struct {
	Model *receipts.Model
	Env   *Environment
	// Prefix is the command before the server's own flags, which Line holds.
	Prefix []string
	Line   *dialect.Line
}

// IdentifyCase returns a case's id, its family, and the input files that it names besides the
// engine's and the model's. The cases of a family differ only in sizes, such as the context.
// The spelling and order of flags do not count, except where order matters to the server.
func (e *Engine) IdentifyCase(c Case) (id, family string, files []receipts.File, err error) {
	shared := e.hashAllButArgs(c)
	sizes := hashInput{engine: e, text: make([]byte, 0, 256)}
	args := e.countedArgs(c.Line)
	for i, arg := range args {
		if !arg.Sizes() {
			shared.writeArg(arg)
			continue
		}
		sizes.writeArg(arg)
		if next := i + 1; next < len(args) && dialect.Compare(arg, args[next]) == 0 {
			shared.write(arg.Meaning()) // its place before an -ot rule
		}
	}
	familySum := sha256.Sum256(shared.text)
	sizes.write(c.Line.Skip, string(familySum[:]))
	idSum := sha256.Sum256(sizes.text)
	files = e.OtherFiles(c.Model, c.Env.Files, c.Env.configs, shared.files, sizes.files)
	return hex.EncodeToString(idSum[:idBytes]), hex.EncodeToString(familySum[:idBytes]), files, cmp.Or(shared.err, sizes.err)
}

// IdentifyState returns a hash that is equal for cases whose servers cache the same state of a
// text: they differ only in flags that are known to leave it alone. It is "" if there is no telling.
func (e *Engine) IdentifyState(c Case) string {
	input := e.hashAllButArgs(c)
	if c.Model.LongRoPE { // the size of a slot's context decides how its keys are rotated
		context := c.Line.Asked.SlotContext
		if context == nil {
			return ""
		}
		input.write(beforeFlag, strconv.Itoa(*context))
	}
	for _, arg := range e.countedArgs(c.Line) {
		if !arg.KeepsState() {
			input.writeArg(arg)
		}
	}
	sum := sha256.Sum256(input.text)
	return hex.EncodeToString(sum[:idBytes])
}

func (e *Engine) hashAllButArgs(c Case) hashInput {
	input := hashInput{engine: e, text: make([]byte, 0, 512)}
	input.write(e.SHA256, c.Model.SHA256, c.Env.identity)
	for _, file := range c.Env.configs {
		input.write(file.SHA256)
	}
	for i, word := range c.Prefix {
		input.writeValue(secrets.FlagBefore(c.Prefix, i), word)
	}
	return input
}

// countedArgs returns the arguments that count in an identity, in a fixed order. The
// model counts by its content instead.
func (e *Engine) countedArgs(line *dialect.Line) []*dialect.Arg {
	args := make([]*dialect.Arg, 0, len(line.Args))
	for i := range line.Args {
		if arg := &line.Args[i]; arg.Use != dialect.Serving && !arg.NamesModel() {
			args = append(args, arg)
		}
	}
	if e.query.Llama {
		slices.SortStableFunc(args, dialect.Compare)
	}
	return args
}

// IdentifyValues returns the id of a case that has axes and no command line.
func (e *Engine) IdentifyValues(model *receipts.Model, env *Environment, axes receipts.Axes) string {
	lines := []string{e.SHA256, model.SHA256, env.identity}
	for _, axis := range axes {
		if axis.Name != "model" {
			lines = append(lines, axis.Name+"="+secrets.WithoutCredentials(axis.Name, axis.Value))
		}
	}
	slices.Sort(lines)
	return SumOfText(lines...)[:2*idBytes]
}

// IdentifyProgram returns the hash of an outside benchmark's command, and the files that
// it names. A word for which isOutput is true is not taken for such a file.
func (e *Engine) IdentifyProgram(argv []string, isOutput func(word string) bool) (string, []receipts.File, error) {
	input := hashInput{engine: e}
	for i, word := range argv {
		if isOutput(word) {
			input.write(beforeValue, word)
		} else {
			input.writeValue(secrets.FlagBefore(argv, i), word)
		}
	}
	return receipts.Hash(input.text), input.files, input.err
}

// OtherFiles joins lists of files, without repeats and without the engine's and the model's.
func (e *Engine) OtherFiles(model *receipts.Model, lists ...[]receipts.File) (others []receipts.File) {
	for _, file := range slices.Concat(lists...) {
		same := func(other receipts.File) bool { return other.SHA256 == file.SHA256 }
		if !slices.ContainsFunc(e.Files, same) && !slices.ContainsFunc(model.Files, same) && !slices.ContainsFunc(others, same) {
			others = append(others, file)
		}
	}
	return others
}

// hashInput gathers the bytes to hash, the files that they cover, and the first error.
type hashInput struct {
	engine *Engine
	text   []byte
	files  []receipts.File
	err    error
}

func (h *hashInput) write(texts ...string) {
	for _, text := range texts {
		h.text = append(h.text, text...)
	}
}

func (h *hashInput) writeArg(arg *dialect.Arg) {
	h.write(beforeFlag, arg.Meaning())
	for _, value := range arg.Values {
		h.writeValue(strings.TrimSuffix(arg.Name, "="), value)
	}
}

func (h *hashInput) writeValue(flag, text string) {
	h.write(beforeValue)
	if isPlainNumber(flag, text) {
		h.write(text)
		return
	}
	value, err := h.engine.Value(flag, text)
	h.write(value.Identity)
	h.files, h.err = append(h.files, value.Files...), cmp.Or(h.err, err)
}
