package launcher

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// checkWrapper compares the command line and the environment of the server's own process
// with those that we gave its wrapper. A change to what the user chose is a failure. Any
// other is recorded, so that launches with different additions are told apart.
func (s *Server) checkWrapper(check *SettingsCheck, server *process.Listener) {
	c, e := &s.command, s.command.engine
	spell := func(words []string) string { return strings.Join(e.identity.Show(words), " ") }
	var added []string
	for _, change := range e.Dialect.Changes(s.address.Fill(c.argv[len(e.identity.Prefix):]), server.Argv[1:]) {
		given, received := change.Given, change.Received
		switch chosen := given != nil && c.choseFlag(given[0]); {
		case s.namesSameFile(change, server.Dir):
		case chosen && received == nil:
			check.fail("", "its wrapper drops %s", spell(given))
		case chosen:
			check.fail("", "its wrapper replaces %s with %s", spell(given), spell(received))
		case received == nil:
		case c.switchesOff(received[0]):
			check.fail("", "its wrapper adds %s, which an axis switches off", spell(received))
		case c.overridesPlacement(received[0], strings.Join(received[1:], " ")):
			check.fail("", "its wrapper adds %s, which keeps more on the CPU than the case says", spell(received))
		case !identity.NamesOutput(received[0]) && !settings.IsSeed(received[0]): // each request brings its own seed
			added = append(added, spell(byContent(received, server.Dir)))
		}
	}
	if server.Env != nil {
		added = append(added, s.checkVariables(check, server.Env)...)
	}
	check.Effective.Added = cmp.Or(strings.Join(added, " "), receipts.NothingAdded)
}

// byContent names a small file that a flag is given by its content, since a wrapper may
// write a template or a grammar to a new path for each launch. The server runs in dir.
func byContent(flag []string, dir string) []string {
	const largest = 1 << 20 // bytes
	if len(flag) != 2 {
		return flag
	}
	path := process.Absolute(dir, flag[1])
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return flag
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return flag
	}
	return []string{flag[0], "sha256:" + receipts.Hash(content)[:12]}
}

// checkVariables returns the entries that a wrapper added among those that bear on a measurement.
func (s *Server) checkVariables(check *SettingsCheck, received []string) (added []string) {
	c, e := &s.command, s.command.engine
	given := process.Environment(s.address.Fill(c.env.Entries))
	for _, entry := range given {
		name, value, _ := strings.Cut(entry, "=")
		got := process.LookupEnv(received, name)
		// LD_PRELOAD is a list, to which wrappers add.
		kept := got == value || name == "LD_PRELOAD" && strings.Contains(got, value)
		if !kept && slices.Contains(c.env.Names, name) && identity.IsRecorded(name, value) {
			check.fail("", "its wrapper changes %s from %q to %q", name, c.env.Shown[name], e.secrets.Value(name, got))
		}
	}
	for _, entry := range slices.Sorted(slices.Values(received)) {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case slices.Contains(given, entry):
		case c.overridesPlacement(name, value):
			check.fail("", "its wrapper sets %s, which keeps more on the CPU than the case says", entry)
		case identity.IsRecorded(name, value) && !settings.ChoosesGPU.Match(name):
			added = append(added, name+"="+e.secrets.Value(name, value))
		}
	}
	return added
}

// choseFlag reports whether a flag of the command line is the user's, and not one of ours.
func (c *Command) choseFlag(flag string) bool {
	isPin := func(pin string) bool { return strings.HasPrefix(pin+" ", flag+" ") }
	return slices.Contains(c.ServerArgs(), flag) && !slices.ContainsFunc(c.Case.Pinned, isPin)
}

// chose reports whether the user gave a setting its value, by a flag or by a variable.
func (c *Command) chose(setting *settings.Setting) bool {
	return slices.ContainsFunc(c.env.Names, setting.Is) ||
		slices.ContainsFunc(c.ServerArgs(), func(word string) bool { return setting.Is(word) && c.choseFlag(word) })
}

// overridesPlacement reports whether a flag or a variable would make the case's n_cpu_moe or n_cpu_ffn untrue.
func (c *Command) overridesPlacement(name, value string) bool {
	return slices.ContainsFunc(settings.LayersOnCPU, func(s *settings.Setting) bool {
		own := *s.Number(&c.Case.Asked)
		return own != nil && dialect.MovesMore(name, value, s, *own)
	})
}

// switchesOff reports whether one of the case's axes is that flag, with the value false.
func (c *Command) switchesOff(flag string) bool {
	return slices.ContainsFunc(c.Case.Axes, func(axis receipts.Axis) bool {
		return axis.Value == "false" && c.engine.Dialect.SameOption(axis.Name, flag)
	})
}

// namesSameFile reports whether a wrapper only moved a file, as to a faster disk. The
// server's process runs in dir.
func (s *Server) namesSameFile(change dialect.Change, dir string) bool {
	e := s.command.engine
	return len(change.Given) == 2 && len(change.Received) == 2 &&
		e.hasher.Same(process.Absolute(e.spec.Dir, change.Given[1]), process.Absolute(dir, change.Received[1]))
}

// checkModel checks the path of the model that the server says it has loaded. The server's
// process runs in dir, if that is known.
func (s *Server) checkModel(check *SettingsCheck, reported, dir string) {
	e, files := s.command.engine, s.command.Model.Files
	if reported == "" || len(files) == 0 || !e.launchesLlama() {
		return
	}
	path := process.Absolute(cmp.Or(dir, e.spec.Dir), e.identity.Container.Outside(reported))
	isModel := func(file receipts.File) bool { return e.hasher.Same(file.Path, path) }
	if !process.IsFile(path) { // it is a path inside some container, so only the name can tell
		isModel = func(file receipts.File) bool { return filepath.Base(file.Path) == filepath.Base(path) }
	}
	if !slices.ContainsFunc(files, isModel) {
		check.fail("", "its model is %s, not %s", e.secrets.Value("", reported), files[0].Path)
	}
}
