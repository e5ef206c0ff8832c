package public

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// Filter decides what of a sweep's text may be published. The zero Filter is for
// the user's own eyes, and withholds nothing.
type Filter struct {
	// private matches the names of the hosts and users, and the GPUs' UUIDs.
	private *regexp.Regexp
	hosts   []string
}

// Public reports whether the filter withholds anything.
func (f Filter) Public() bool { return f.private != nil }

var homeFolder = regexp.MustCompile(`/(?:home\d*|Users)/([^/\s,:]+)`)

// NewFilter learns from results which names are private.
func NewFilter(all ...*results.Results) Filter {
	var machines []receipts.Machine
	var paths, hosts []string
	for _, r := range all {
		machines, paths = append(machines, r.Machines...), append(paths, r.Plan.Dir)
		for _, w := range r.Workers {
			machines = append(machines, w.Run.Machine)
		}
		for _, l := range r.Launches {
			machines = append(machines, l.Run.Machine)
		}
		for _, c := range r.Cases() {
			paths = append(paths, c.Argv...)
		}
	}
	names := []string{serverName} // a longer name that starts with it must match first
	for _, m := range machines {
		short, _, _ := strings.Cut(m.Host, ".")
		names, hosts = append(names, m.Host, short), append(hosts, m.Host)
		for _, gpu := range m.GPUs {
			names = append(names, gpu.UUID)
		}
	}
	for _, path := range paths {
		if home := homeFolder.FindStringSubmatch(path); home != nil {
			names = append(names, home[1])
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	patterns := []string{`(?:GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*`}
	for _, name := range slices.Compact(names) {
		if name == receipts.UnnamedHost { // it is our own word
			continue
		}
		if pattern := regexp.QuoteMeta(strings.ToValidUTF8(name, "")); len(name) >= 4 {
			patterns = append(patterns, pattern)
		} else if pattern != "" {
			patterns = append(patterns, `\b`+pattern+`\b`) // inside a word, so short a name is chance
		}
	}
	return Filter{regexp.MustCompile("(?i)" + strings.Join(patterns, "|")), results.Distinct(hosts)}
}

var (
	address = regexp.MustCompile(`\w+://\S+|\b\d{1,3}(\.\d{1,3}){3}\b`)
	// folders matches up to the last slash, as a folder's name may hold spaces.
	folders = regexp.MustCompile(`(^|[\s=,:("'])(?:~|\.\.?)?/(?:[^=\s][^=]*/|\b)`)
	oneWord = regexp.MustCompile(`\S+`)
)

// Label returns a name that the user chose, without folders, addresses and private names.
func (f Filter) Label(text string) string {
	if !f.Public() || plainValue.MatchString(text) {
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

// Prose is Label for sentences. It takes each word alone, so that a path does not take
// with it all that follows up to the next slash.
func (f Filter) Prose(text string) string { return oneWord.ReplaceAllStringFunc(text, f.Label) }

// Host numbers the hosts in place of their names, so that a reader can tell them apart.
func (f Filter) Host(name string) string {
	if !f.Public() {
		return name
	}
	return "host " + strconv.Itoa(slices.Index(f.hosts, name)+1)
}

// Private returns text that may hold anything, such as a line of a log, or "" in public.
func (f Filter) Private(text string) string {
	if f.Public() {
		return ""
	}
	return text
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
	if !f.Public() {
		return argv
	}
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
		if !f.Public() || settings.OfEngine.Match(name) {
			shown[f.Label(name)] = f.Axis("env."+name, value)
		}
	}
	return shown
}

// Axis returns an axis's value: that of a raw flag or a variable as Argv and Env
// would, and any other as a label.
func (f Filter) Axis(name, value string) string {
	switch {
	case !f.Public():
		return value
	case strings.HasPrefix(name, "-") || strings.HasPrefix(name, "env."):
		return f.value(name, value)
	case strings.HasSuffix(name, "model"):
		return f.file(value)
	}
	return f.Label(value)
}

// Axes applies Axis to each of a case's axes.
func (f Filter) Axes(axes receipts.Axes) receipts.Axes {
	shown := make(receipts.Axes, len(axes))
	for i, axis := range axes {
		shown[i] = receipts.Axis{Name: f.Label(axis.Name), Value: f.Axis(axis.Name, axis.Value)}
	}
	return shown
}
