package launcher

import (
	"slices"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
)

// SaveFlag names the folder in which a llama-server saves the state of a slot.
const SaveFlag = "--slot-save-path"

// StateGroup is equal for cases whose servers cache the same state of a text. It is "" if which
// cases those are is not known, or if the server cannot save a state in a folder of ours, which
// a container does not see.
func (c *Command) StateGroup() string {
	e := c.engine
	if e == nil || !e.launchesLlama() || e.identity.Container != nil || !e.Dialect.Knows(SaveFlag) {
		return ""
	}
	own := len(e.identity.Prefix)
	line := &dialect.Line{Args: e.Dialect.Split(c.argv[own:]), Asked: c.Case.Asked}
	return e.identity.IdentifyState(identity.Case{Model: c.Model, Env: c.env, Prefix: c.argv[:own], Line: line})
}

// SavingStatesIn returns the command with a folder for its server's states. The flag comes
// last, so that it overrides the user's own. It is no part of the case, and is never exported.
func (c Command) SavingStatesIn(folder string) Command {
	c.argv = slices.Concat(c.argv, []string{SaveFlag, folder})
	return c
}
