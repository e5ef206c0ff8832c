package dialect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"llamasweep/receipts/settings"
)

var (
	// omittedFromHelp are accepted by builds with the old, indented help, which omits them
	// always or when built without a GPU.
	omittedFromHelp = []string{
		"-a, --alias NAME", "-ngl, --gpu-layers N", "-ngld, --gpu-layers-draft N",
		"-sm, --split-mode MODE", "-ts, --tensor-split SPLIT", "-mg, --main-gpu N", "-dev, --device LIST", "-devd, --device-draft LIST",
		"-op, --offload-policy RULES", "-no-ooae, --no-offload-only-active-experts",
	}
	// omittedSpellings are such spellings of flags that the help does list.
	omittedSpellings = map[string]string{
		"--n-gpu-layers": "--gpu-layers", "--n-gpu-layers-draft": "--gpu-layers-draft", "--n-predict": "--predict",
	}
	// ordered are sets of options whose order matters: the first rule to match a
	// tensor places it, and the last loading flag may win.
	ordered = [][]string{
		{"--override-tensor", "--cpu-moe", "--n-cpu-moe", "--n-cpu-ffn"},
		{"--override-tensor-draft", "--cpu-moe-draft", "--n-cpu-moe-draft"},
		{"--load-mode", "--no-mmap", "--mlock", "--direct-io"},
	}
	variableName = regexp.MustCompile(`\(env: (\w+)\)`)
)

// matchSettings finds the engine's option for each row of the table of settings.
// Only long names count, as forks give short ones other meanings.
func (d *Dialect) matchSettings() {
	d.options = make([]*option, len(settings.All))
	for _, s := range settings.All {
		for _, name := range s.Flags {
			f := d.flags[name]
			if f == nil || f.removed || !strings.HasPrefix(name, "--") || f.setting != nil && f.setting != s {
				continue
			}
			f.setting = s
			if d.option(s) != nil {
				continue
			}
			d.options[s.Index] = f.option
			// Placement rules and lists are never written by us, and stored case ids
			// hash the name that the help gives them.
			if s.Repeats == settings.Replaces && s != settings.AllCPUMoE {
				f.name = name
			}
		}
	}
}

// addUnstated adds what an engine does without its help saying so.
func (d *Dialect) addUnstated() {
	for name, listed := range omittedSpellings {
		if d.flags[name] == nil && d.flags[listed] != nil {
			d.flags[name] = d.flags[listed]
		}
	}
	for _, set := range ordered {
		for _, name := range set {
			if f := d.flags[name]; f != nil {
				f.sortKey = set[0]
			}
		}
	}
}

// option returns the engine's option for a setting, or nil.
func (d *Dialect) option(s *settings.Setting) *option {
	if d.open {
		return nil
	}
	return d.options[s.Index]
}

// on returns the flag that gives a setting its value or switches it on, or nil.
func (d *Dialect) on(s *settings.Setting) *flag {
	if o := d.option(s); o != nil {
		return o.on
	}
	return nil
}

// find looks a flag up as the engine does, which reads --ctx_size as --ctx-size.
func (d *Dialect) find(name string) *flag {
	return cmp.Or(d.flags[name], d.flags[settings.WithDashes(name)])
}

// Knows reports whether the engine accepts a flag.
func (d *Dialect) Knows(name string) bool {
	f := d.find(name)
	return f != nil && !f.removed
}

// axisFor names the axis that does a flag's job on every engine, or returns "".
func axisFor(name string) string {
	switch s := settings.Spelled(name); {
	case slices.Contains(settings.Loading, s):
		return settings.LoadMode.Axis
	case name == "--spec-draft-n-max":
		return "mtp or draft"
	case s == settings.DraftMax:
		return settings.Draft.Axis
	case name == "-mtp": // ik's former flag
		return settings.MTP.Axis
	}
	return ""
}

// Advice says what to write in place of a flag that the engine lacks. Distance is
// 0 if that is certain, and otherwise how far the nearest flag is.
func (d *Dialect) Advice(name string) (advice string, distance int) {
	if advice = d.replacement(name); advice != "" {
		return advice, 0
	}
	nearest := ""
	distance = len(name)/2 + 1
	for _, known := range slices.Sorted(maps.Keys(d.flags)) {
		if away := levenshtein.ComputeDistance(name, known); away < distance && !d.flags[known].removed {
			nearest, distance = known, away
		}
	}
	if nearest == "" {
		return "a flag that an engine's --help omits goes in its command", distance
	}
	return "did you mean " + nearest + "?", distance
}

func (d *Dialect) replacement(name string) string {
	if axis := axisFor(name); axis != "" {
		return "the " + axis + " axis is translated for every engine"
	}
	if f := d.find(name); f != nil {
		return strings.TrimSpace(variableName.ReplaceAllString(f.text, ""))
	}
	return ""
}
