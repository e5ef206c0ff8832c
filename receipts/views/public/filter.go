package public

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// Withheld stands in for whatever is not known to be safe.
const Withheld = "[withheld]"

// serverName is shown whole, like a flag, even if a host or a user is called llama:
// a gap in a word that everyone knows would give the name away.
const serverName = "llama-server"

// Filter decides what of a sweep's text may be published.
type Filter struct {
	// private matches the names of the hosts and users, and the GPUs' UUIDs.
	private *regexp.Regexp
}

var homeFolder = regexp.MustCompile(`/(?:home\d*|Users)/([^/\s,:]+)`)

// NewFilter learns from results which names are private.
func NewFilter(r *results.Results) Filter {
	machines := slices.Clone(r.Machines)
	for _, l := range r.Launches {
		machines = append(machines, l.Run.Machine)
	}
	names := []string{serverName} // a longer name that starts with it must match first
	for _, m := range machines {
		short, _, _ := strings.Cut(m.Host, ".")
		names = append(names, m.Host, short)
		for _, gpu := range m.GPUs {
			names = append(names, gpu.UUID)
		}
	}
	paths := []string{r.Plan.Dir}
	for _, c := range r.Cases() {
		paths = append(paths, c.Argv...)
	}
	for _, path := range paths {
		if home := homeFolder.FindStringSubmatch(path); home != nil {
			names = append(names, home[1])
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	patterns := []string{`(?:GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*`}
	for _, name := range slices.Compact(names) {
		if pattern := regexp.QuoteMeta(strings.ToValidUTF8(name, "")); len(name) >= 4 {
			patterns = append(patterns, pattern)
		} else if pattern != "" {
			patterns = append(patterns, `\b`+pattern+`\b`) // inside a word, so short a name is chance
		}
	}
	return Filter{regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))}
}

var (
	address = regexp.MustCompile(`\w+://\S+|\b\d{1,3}(\.\d{1,3}){3}\b`)
	// folders matches up to the last slash, as a folder's name may hold spaces.
	folders = regexp.MustCompile(`(^|[\s=,:("'])(?:~|\.\.?)?/(?:[^=]*/)?`)
)

// Label returns a name that the user chose, without folders, addresses and private names.
func (f Filter) Label(text string) string {
	if plainValue.MatchString(text) {
		return text
	}
	text = folders.ReplaceAllString(address.ReplaceAllString(text, Withheld), "$1")
	return f.private.ReplaceAllStringFunc(text, func(name string) string {
		if name == serverName {
			return name
		}
		return Withheld
	})
}

func (f Filter) file(path string) string { return f.Label(filepath.Base(path)) }

var (
	// plainValue is safe after any flag: numbers, a mask or a switch.
	plainValue = regexp.MustCompile(`^(-?\d+(\.\d+)?([,/-]\d+(\.\d+)?)*|0x[0-9a-fA-F]+|on|off|auto|none|all|true|false|)$`)
	// tuningFlag is a flag that takes a word or a pattern, to say how to compute.
	tuningFlag = regexp.MustCompile(`^--?(ct[kv]d?|.*type.*|otd?|override-tensor.*|devd?|.*device.*|sm|.*-mode|numa|rope-scaling|` +
		`samplers|reasoning-format|pooling|poll|interleave.*)$`)
	tuningValue = regexp.MustCompile(`^[\w\\.,;:=|()\[\]{}*+?^$-]+$`)
	weightsFile = regexp.MustCompile(`(?i)\.(gguf|safetensors)$`)
)

// longestPlain leaves room for a mask of 128 processors; more digits may be a key.
const longestPlain = 34

// value returns what may be shown of the value of a flag or a variable.
func (f Filter) value(owner, value string) string {
	switch {
	case plainValue.MatchString(value) && len(value) <= longestPlain:
		return value
	case (tuningFlag.MatchString(owner) || settings.NamesMethod.Match(strings.TrimPrefix(owner, "env."))) && tuningValue.MatchString(value):
		return f.Label(value)
	case weightsFile.MatchString(value):
		return f.file(value)
	}
	return Withheld
}

// Argv returns a command with its flags, its settings and its files' own names.
func (f Filter) Argv(argv []string) []string {
	shown := make([]string, len(argv))
	for i, word := range argv {
		flag, value, joined := strings.Cut(word, "=")
		switch {
		case i == 0 || strings.HasPrefix(filepath.Base(word), serverName):
			shown[i] = f.file(word)
		case !settings.IsFlagName(flag) || strings.Contains(flag, "."): // with a dot it may be a host's name
			shown[i] = f.value(argv[i-1], word)
		case joined:
			shown[i] = flag + "=" + f.value(flag, value)
		default:
			shown[i] = flag
		}
	}
	return shown
}

// Env returns the variables that tune an engine.
func (f Filter) Env(env map[string]string) map[string]string {
	shown := map[string]string{}
	for name, value := range env {
		if settings.OfEngine.Match(name) {
			shown[f.Label(name)] = f.value(name, value)
		}
	}
	return shown
}

// Axis returns an axis's value: that of a raw flag or a variable as Argv and Env
// would, and any other as a label.
func (f Filter) Axis(name, value string) string {
	switch {
	case strings.HasPrefix(name, "-") || strings.HasPrefix(name, "env."):
		return f.value(name, value)
	case strings.HasSuffix(name, "model"):
		return f.file(value)
	}
	return f.Label(value)
}

func (f Filter) axes(axes receipts.Axes) receipts.Axes {
	shown := make(receipts.Axes, len(axes))
	for i, axis := range axes {
		shown[i] = receipts.Axis{Name: f.Label(axis.Name), Value: f.Axis(axis.Name, axis.Value)}
	}
	return shown
}
