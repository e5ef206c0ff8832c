// Package dialect learns a llama-server's flags from its help, and translates a
// case's settings into them. It runs nothing, reads no file, and never looks at a
// version number.
package dialect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// maxOptionIndent separates the lines that list flags from descriptions, which
// may mention flags too.
const maxOptionIndent = 16

// Dialect is what one engine accepts. It is safe for concurrent use.
type Dialect struct {
	flags map[string]*flag // by every spelling
	// options are the engine's for each row of settings.All, or nil.
	options []*option
	// open is set for an engine that is not a llama-server: any flag goes.
	open bool
	// showsValues is set if the help shows every flag's values, as upstream's does.
	showsValues bool
	// typesHaveKeys is set if --spec-type takes TYPE:key=value, as in ik_llama.cpp.
	typesHaveKeys bool
	// ffnAsRule is set if the engine lacks --n-cpu-ffn, and gets an -ot rule in its place.
	ffnAsRule bool
	// specTypes are the kinds of drafter that --spec-type takes.
	specTypes      []string
	defaultBatch   int
	defaultContext string
	// settingsVerbosity is the least verbosity at which the log shows the settings.
	settingsVerbosity int
	// pins make engines alike, and measuring are the flags that we measure with.
	pins, measuring []pin
}

// option is one setting, which several flags may name or negate.
type option struct {
	on, off       *flag             // either may be nil
	setting       *settings.Setting // nil if the table has no row for it
	placeholder   string            // what the help shows for its value
	text          string            // its description, on one line
	statedDefault string            // the default that the description states
	// sortKey orders options in a case's identity. Options whose order among
	// themselves matters share one.
	sortKey string
	allowed []string // its values, if the help lists them
}

// flag is one meaning of a flag, under any of its spellings.
type flag struct {
	*option
	name    string // the spelling that we write
	arity   int    // as far as the help shows; forks leave placeholders out
	removed bool
	listed  bool
}

var (
	leadingFlag  = regexp.MustCompile(`^--?[A-Za-z]`)
	columnGap    = regexp.MustCompile(`[^,\s]\s\s`)
	defaultValue = regexp.MustCompile(`default: '?([^\s,)']+)`)
	allowedTypes = regexp.MustCompile(`allowed values: ([\w, ]+)`)
	typeName     = regexp.MustCompile(`[a-z][a-z0-9-]*`)
)

// Open returns the dialect of a server whose flags are passed on unread.
func Open() *Dialect { return &Dialect{open: true} }

// Parse reads the output of --help. It returns nil if that lists no flags of a
// llama-server.
func Parse(help string) *Dialect {
	d := &Dialect{flags: map[string]*flag{}}
	var spec string
	var text []string
	indented := false
	for line := range strings.Lines(help) {
		body := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if indent > maxOptionIndent || !leadingFlag.MatchString(body) {
			text = append(text, body)
			continue
		}
		d.addEntry(spec, strings.Join(text, " "))
		spec, text, indented = body, text[:0], indent > 0
		if gap := columnGap.FindStringIndex(body); gap != nil {
			spec, text = body[:gap[0]+1], append(text, strings.TrimSpace(body[gap[0]+1:]))
		}
	}
	d.addEntry(spec, strings.Join(text, " "))
	d.showsValues = !indented
	if indented {
		for _, spec := range omittedFromHelp {
			d.addEntry(spec, "")
		}
	}
	if d.ffnAsRule = d.Knows(settings.OverrideTensor.Flags[0]) && !d.Knows(settings.CPUFFN.Flags[0]); d.ffnAsRule {
		d.addEntry(settings.CPUFFN.Flags[1]+", "+settings.CPUFFN.Flags[0]+" N", "")
	}
	d.joinNegations()
	d.matchSettings()
	if d.on(settings.Model) == nil {
		return nil
	}
	d.addUnstated()
	d.readValues()
	d.choosePins()
	d.chooseMeasuring()
	return d
}

// addEntry adds one entry, such as "-kvo, --kv-offload, -nkvo, --no-kv-offload".
// A short name means what the long name after it does.
func (d *Dialect) addEntry(spec, text string) {
	o := &option{text: text}
	if match := defaultValue.FindStringSubmatch(text); match != nil {
		o.statedDefault = match[1]
	}
	var names []string
	for part := range strings.SplitSeq(spec, ", ") {
		name, hint, _ := strings.Cut(strings.TrimSpace(part), " ")
		name = strings.TrimSuffix(name, ",")
		if stem, plural := strings.CutSuffix(name, "(s)"); plural {
			names, name = append(names, stem), stem+"s"
		}
		if settings.IsFlag(name) {
			names, o.placeholder = append(names, name), strings.TrimSpace(hint)
		}
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return d.flags[name] != nil }) {
		return // ik lists some flags again for its other programs
	}
	arity := len(strings.Fields(o.placeholder))
	if strings.ContainsAny(o.placeholder, "<[{(") {
		arity = 1
	}
	side := &o.on
	for _, name := range slices.Backward(names) {
		if strings.HasPrefix(name, "--no-") {
			side = &o.off
		} else if strings.HasPrefix(name, "--") {
			side = &o.on
		}
		if *side == nil {
			*side = &flag{option: o, name: name, arity: arity, listed: true, removed: strings.Contains(text, "has been removed")}
		}
		d.flags[name], o.sortKey = *side, (*side).name
	}
}

// joinNegations makes one option of --x and --no-x where they are listed apart.
// --no-host is not the opposite of --host, which takes an address.
func (d *Dialect) joinNegations() {
	for _, name := range slices.Sorted(maps.Keys(d.flags)) {
		off := d.flags[name]
		stem, negative := strings.CutPrefix(name, "--no-")
		if on := d.flags["--"+stem]; negative && on != nil && off.on == nil && on.off == nil && (on.arity == 0 || on.switches()) {
			off.option, on.off = on.option, off
		}
	}
}

// readValues reads the values and defaults that translating depends on.
func (d *Dialect) readValues() {
	if types := d.option(settings.SpecType); types != nil && types.on != nil {
		d.typesHaveKeys = strings.Contains(types.placeholder, ":")
		names := types.placeholder
		if !strings.Contains(names, "none") { // a mere placeholder
			names = types.text
		}
		d.specTypes = typeName.FindAllString(names, -1)
	}
	for _, s := range []*settings.Setting{settings.KType, settings.VType} {
		if o := d.option(s); o != nil {
			if match := allowedTypes.FindStringSubmatch(o.text); match != nil {
				o.allowed = strings.Fields(strings.ReplaceAll(match[1], ",", " "))
			}
		}
	}
	d.defaultBatch, d.defaultContext = settings.DefaultBatch, cmp.Or(d.option(settings.Context).byDefault(), "0")
	if size := wholeNumber(d.option(settings.Batch).byDefault()); size != nil {
		d.defaultBatch = *size
	}
}

// switches reports whether the option's value is on or off.
func (o *option) switches() bool { return strings.Contains(o.placeholder, "on|off") }

// byDefault returns the default that the help states, or "".
func (o *option) byDefault() string {
	if o == nil {
		return ""
	}
	return o.statedDefault
}
