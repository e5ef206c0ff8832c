package serving

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

func namedFiles(s results.Service) map[string]bool {
	files := slices.Clone(s.Files)
	for _, model := range s.Plan.Models {
		files = append(files, model.Files...)
	}
	for _, engine := range s.Plan.Engines {
		files = append(files, engine.Files...)
	}
	paths := map[string]bool{}
	for _, file := range files {
		paths[filepath.Clean(file.Path)] = true
	}
	return paths
}

// absolute anchors the items of a word that name files relative to dir. An item
// may end in :SCALE, as an adapter's does.
func absolute(text, dir string, files map[string]bool) string {
	if flag, value, joined := strings.Cut(text, "="); joined && settings.IsFlagName(flag) {
		return flag + "=" + absolute(value, dir, files)
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		name, _, _ := strings.Cut(item, ":")
		relative := strings.HasPrefix(item, "./") || strings.HasPrefix(item, "../")
		if relative || !filepath.IsAbs(name) && (files[filepath.Join(dir, name)] || files[name]) {
			items[i] = strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(item, "./")
		}
	}
	return strings.Join(items, ",")
}

// locateProgram replaces a name that was found through PATH with the file that was
// measured, if the engine's record has it.
func locateProgram(s results.Service, program string) string {
	for _, engine := range s.Plan.Engines {
		for _, file := range engine.Files {
			if engine.Name == s.Engine && filepath.Base(file.Path) == program {
				return file.Path
			}
		}
	}
	return program
}

func (w word) isServer() bool { return strings.HasPrefix(filepath.Base(w.text), "llama-server") }

func (c command) startsServerDirectly() bool {
	return len(c.argv) > 0 && c.argv[0].isServer() && filepath.IsAbs(c.argv[0].text)
}

// takesPath matches the flags and variables whose value is a file or a folder.
var takesPath = regexp.MustCompile(`(?i)[-_](file|path|dir|config|model|draft|mmproj|lora|lora[-_]scaled|vector|vector[-_]scaled|static|dynamic)$|^-(m|md|mm|f)$`)

// needsFolder reports whether the command may still depend on where it starts: it
// runs a script or another server, or has a relative path that we could not anchor.
func (c command) needsFolder() bool {
	relative := func(owner, value string) bool {
		_, notNumber := strconv.Atoi(value)
		return takesPath.MatchString(owner) && notNumber != nil && slices.ContainsFunc(filepath.SplitList(value), func(path string) bool { return !filepath.IsAbs(path) })
	}
	for i, w := range c.argv {
		if flag, value, joined := strings.Cut(w.text, "="); joined && relative(flag, value) {
			return true
		}
		if i > 0 && settings.IsFlagName(c.argv[i-1].text) && !settings.IsFlag(w.text) && relative(c.argv[i-1].text, w.text) {
			return true
		}
	}
	return !slices.ContainsFunc(c.argv, word.isServer) ||
		slices.ContainsFunc(c.env, func(s assignment) bool { return relative(s.name, s.value.text) })
}
