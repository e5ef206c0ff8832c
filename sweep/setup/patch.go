package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"llamasweep/launcher/process"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Patch is a change to the file that a sweep was written around.
type Patch struct {
	// Diff is a unified diff. It is empty if the file already runs the case.
	Diff  []byte
	Notes []string
}

// NewPatch returns the patch that makes a sweep's origin run the pick. Today is the
// baseline, which stands for the origin's own command. The file is only read.
func NewPatch(ctx context.Context, origin receipts.Origin, today, pick *results.Case) (Patch, error) {
	p := patcher{origin: origin, today: measuredOf(today.Case), pick: measuredOf(pick.Case)}
	p.alters = func(key, from, to string) bool { return pick.Alters(today, key, from, to) }
	if !slices.Equal(p.today.program, p.pick.program) {
		return Patch{}, fmt.Errorf("case %s runs another program than today's, and a patch changes only flags; use --format shell", pick.ID)
	}
	text, err := os.ReadFile(string(origin.File))
	if err != nil {
		return Patch{}, fmt.Errorf("the file to patch cannot be read: %w", err)
	}
	p.in = newInput(ctx, text, string(origin.File), p.pick.program)
	p.in.Dir = string(origin.Dir)
	patch, err := p.patch()
	if err != nil {
		return Patch{}, fmt.Errorf("%s: %s", origin.File, secrets.Redact(err.Error()))
	}
	return patch, nil
}

// measured is the command of a case.
type measured struct {
	program, args []string
	env           map[string]string
	flags         pasted.Flags
}

func measuredOf(c *receipts.Case) measured {
	m := measured{env: c.Env}
	m.program, m.args = pasted.Split(c.Serve)
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		entries = append(entries, name+"="+c.Env[name])
		// A container is passed each of the case's variables.
		if at := slices.Index(m.program, name); at > 0 && m.program[at-1] == "-e" {
			m.program = slices.Concat(m.program[:at-1], m.program[at+1:])
		}
	}
	m.flags = pasted.FlagsOf(m.args, entries)
	return m
}

type patcher struct {
	origin      receipts.Origin
	in          pasted.Input
	today, pick measured
	// alters is the pick's Alters, against today's case.
	alters func(key, from, to string) bool
}

func (p *patcher) patch() (Patch, error) {
	index, command, err := p.find()
	if err != nil {
		return Patch{}, err
	}
	keys := p.differences(command)
	patch := Patch{Notes: p.notes(command, keys)}
	if len(keys) == 0 {
		return patch, nil
	}
	patched := p.in
	if patched.Data, err = pasted.Rewrite(p.in, index, p.pick.flags, keys); err == nil {
		err = p.prove(patched, index)
	}
	if err != nil {
		return Patch{}, fmt.Errorf("%w; make these changes by hand: %s", err, p.describe(command, keys))
	}
	name := filepath.Base(p.in.Path)
	_, patch.Diff, _ = bytes.Cut(diff.Diff(name, p.in.Data, name, patched.Data), []byte("\n")) // its first line is no part of the format
	return patch, nil
}

// find returns the entry that was measured, or one that has been patched to run the pick.
func (p *patcher) find() (index int, _ *pasted.Command, _ error) {
	commands, err := pasted.ReadAll(p.in)
	if err != nil {
		return 0, nil, err
	}
	for i, c := range commands {
		if c == nil || c.Origin.Name != p.origin.Name {
			commands[i] = nil
		} else {
			anchorPaths(c)
		}
	}
	index = slices.IndexFunc(commands, func(c *pasted.Command) bool { return c != nil && c.Origin.Digest == p.origin.Digest })
	if index < 0 {
		index = slices.IndexFunc(commands, func(c *pasted.Command) bool { return c != nil && len(p.differences(c)) == 0 })
	}
	if index >= 0 {
		return index, commands[index], nil
	}
	if p.origin.Name != "" {
		if _, err := readEntry(p.in, p.origin.Name); err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, errors.New("the server's command, or a variable that it reads, has changed since it was measured; measure it again, or use --format shell")
}

// differences returns the keys of the flags in which a command does not run as the pick.
func (p *patcher) differences(c *pasted.Command) []string {
	flags := pasted.FlagsOf(c.Args, c.Env)
	return slices.DeleteFunc(flags.Differences(p.pick.flags), func(key string) bool {
		s, own, picked := settings.Spelled(key), flags.Value(key), p.pick.flags.Value(key)
		switch {
		case s != nil && s.Serving, strings.Contains(picked, receipts.Redacted), secrets.Is(key, own) && picked == p.today.flags.Value(key):
			return true // where the server listens, and its keys, are not measured
		case picked != p.today.flags.Value(key):
			return own == p.today.flags.Value(key) && !p.alters(key, own, picked)
		case s == settings.Ubatch: // today's case spells out what the server makes of it
			return number(picked) == min(number(own), number(flags.Value(settings.Batch.Flags[0])), number(p.pick.flags.Value(settings.Context.Flags[0])))
		case s == settings.Context:
			return own == "0"
		}
		return !settings.IsFlag(key) // a variable of all cases may come from the sweep's shell
	})
}

// number reads a count, which is unbounded if there is none.
func number(text string) int {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n
	}
	return 1 << 30
}

// prove reads the patched text again, and compares its entry with the pick.
func (p *patcher) prove(patched pasted.Input, index int) error {
	commands, err := pasted.ReadAll(patched)
	if err != nil || commands[index] == nil {
		return errors.New("the patched text could not be read back")
	}
	c := commands[index]
	anchorPaths(c)
	if keys := p.differences(c); len(keys) > 0 {
		return fmt.Errorf("the patched text would not set %s as measured", strings.Join(keys, ", "))
	}
	if order := pasted.PlacementOrder(p.pick.args); len(order) > 1 && !slices.Equal(pasted.PlacementOrder(c.Args), order) {
		return fmt.Errorf("the patched text would not have %s in that order, which decides where tensors go", strings.Join(order, ", "))
	}
	return nil
}

func (p *patcher) describe(c *pasted.Command, keys []string) string {
	flags := pasted.FlagsOf(c.Args, c.Env)
	changes := make([]string, len(keys))
	for i, key := range keys {
		changes[i] = fmt.Sprintf("%s to %s", flags[key], p.pick.flags[key])
	}
	return strings.Join(changes, "; ")
}

// notes say where the measured command and the entry differ in more than the pick's own flags.
func (p *patcher) notes(c *pasted.Command, keys []string) (notes []string) {
	for _, key := range keys {
		if p.today.flags.Value(key) == p.pick.flags.Value(key) {
			notes = append(notes, fmt.Sprintf("Every case ran with %s for %s, today's too, so the patch follows that.", p.pick.flags[key], key))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.pick.env)) {
		value := p.pick.env[name]
		has := slices.ContainsFunc(c.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if value != receipts.Redacted && settings.Spelled(name) == nil && !slices.Contains(keys, name) && (!has || value != p.today.env[name]) {
			notes = append(notes, fmt.Sprintf("The case ran with %s=%s, which the patch does not set.", name, value))
		}
	}
	if len(c.Program) > 0 && len(p.pick.program) > 0 {
		own, ran := c.Program[len(c.Program)-1], p.pick.program[len(p.pick.program)-1]
		if found, _ := process.FindProgram(own, c.Dir, os.Environ()); own != ran && found != ran {
			notes = append(notes, fmt.Sprintf("The case ran on %s, and the file starts %s.", ran, own))
		}
	}
	return notes
}
