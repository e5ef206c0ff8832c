package launcher

import "slices"

// SaveFlag names the folder in which a llama-server saves the state of a slot.
const SaveFlag = "--slot-save-path"

// savesStates reports whether the engine can save states in a folder of ours, which a
// container does not see.
func (e *Engine) savesStates() bool {
	return e.launchesLlama() && e.identity.Container == nil && e.Dialect.Knows(SaveFlag)
}

// SavingStatesIn returns the command with a folder for its server's states. The flag comes
// last, so that it overrides the user's own. It is no part of the case, and is never exported.
func (c Command) SavingStatesIn(folder string) Command {
	c.argv = slices.Concat(c.argv, []string{SaveFlag, folder})
	return c
}
