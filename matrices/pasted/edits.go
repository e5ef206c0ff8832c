package pasted

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// edit replaces some bytes of a text. The functions here only propose edits: most
// of them are wrong, and draft.try finds out which.
type edit struct {
	start, end int
	text       string
}

const (
	// gapPattern is what may part two words: spaces, a comma, or a line's end with the
	// mark that continues it and the dash of a YAML list.
	gapPattern = "(?:[ \\t,=]|[\\\\^`]?[ \\t]*\\r?\\n(?:[ \\t]*- )?)+"
	// A word is quoted, or holds substitutions. In a list of one line it also ends at a comma or a bracket.
	quotedPattern = `"(?:\\.|[^"\\\n])*"|'[^'\n]*'|(?:\$\((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))*\)|\$\{[^}\n]*\}|`
	wordPattern   = quotedPattern + `[^\s"';&|<>)])+`
	itemPattern   = quotedPattern + `[^\s"',\]}])+`
)

var (
	nextWord = regexp.MustCompile(`^` + gapPattern + `(` + wordPattern + `)`)
	nextItem = regexp.MustCompile(`^` + gapPattern + `(` + itemPattern + `)`)
	gapAfter = regexp.MustCompile(`^[ \t,]*`)
	// reference matches a variable or a macro, with its name.
	reference = regexp.MustCompile(`"\$\{(\w+)\[@\]\}"|\$\{([\w.-]+)(?:\[@\])?\}|\$([A-Za-z_]\w*)|%(\w+)%`)
	plainWord = regexp.MustCompile(`^[\w.,/:=+@-]+$`)

	continuation = regexp.MustCompile("([ \t]*[\\\\^`])?[ \t]*\r?\n$")
	listLead     = regexp.MustCompile(`^[ \t]*- +$`)
	listBefore   = regexp.MustCompile(`[\[,]\s*$`)
	lineRest     = regexp.MustCompile("^[ \t,]*([\\\\^`])?[ \t]*(?:\r?\n|$)")
	// A variable is alone on a line if the text before and after it match these.
	assignmentLead = regexp.MustCompile(`^\s*(?:export |(?i:set |\$env:)|Environment=|- |-e |--env[ =]|\w+: *[\[{])? *["']?$`)
	assignmentRest = regexp.MustCompile("^(?:: *[^\\s,]+)?[\"'\\]}]*\\s*(?:[\\\\^`]\\s*|#.*)?$")
	// assignmentOpening is the container's option and the quote that belong to a variable after them.
	assignmentOpening = regexp.MustCompile(`(?:\B-e +|--env[ =])?(["']?)$`)
	// imageLine is where a container's command goes if it has none.
	imageLine = regexp.MustCompile(`(?m)^([ \t]*)(image: |Image=)[^\r\n]*`)
	program   = regexp.MustCompile(`llama[-_]?server[\w.-]*"?`)
)

// place is where a flag with its values stands in the text. Value is where its last word starts.
type place struct {
	start, value, end int
	// lineStart is where its first line starts, and lead is the text from there to it.
	lineStart int
	lead      string
	inList    bool // each word is an item of a YAML or JSON list
}

// occurrences returns where a word stands in a text, and is no part of a longer one.
func occurrences(text, word string) (starts []int) {
	isPart := func(i int, marks string) bool {
		return i >= 0 && i < len(text) && (strings.IndexByte(marks, text[i]) >= 0 || isAlphanumeric(text[i]))
	}
	for at := 0; word != ""; at++ {
		i := strings.Index(text[at:], word)
		if i < 0 {
			break
		}
		at += i
		afterDefault := strings.HasSuffix(text[:at], ":-") // ${NAME:-512}
		if (afterDefault || !isPart(at-1, "_.-")) && !isPart(at+len(word), "_.-") {
			starts = append(starts, at)
		}
	}
	return starts
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func placeAt(text string, start, end int) place {
	lineStart := strings.LastIndexByte(text[:start], '\n') + 1
	return place{start: start, value: start, end: end, lineStart: lineStart, lead: text[lineStart:start]}
}

// places returns where a use may stand. Its values may be spelled in any way.
func (d *draft) places(use []string) (places []place) {
	text, name := d.text, use[0]
	if d.entry == sectionEntry {
		name = strings.TrimLeft(name, "-")
	}
	for _, start := range occurrences(text, name) {
		end := start + len(name)
		if start > 0 && end < len(text) && text[start-1] == text[end] && strings.IndexByte(`"'`, text[end]) >= 0 {
			start, end = start-1, end+1
		}
		p, next := placeAt(text, start, end), nextWord
		if listBefore.MatchString(text[max(start-lookBehind, 0):start]) {
			p.inList, next = true, nextItem
		}
		p.inList = p.inList || listLead.MatchString(p.lead)
		for range use[1:] {
			if match := next.FindStringSubmatchIndex(text[p.end:]); match != nil {
				p.value, p.end = p.end+match[2], p.end+match[3]
			}
		}
		places = append(places, p)
	}
	return places
}

// lookBehind is more bytes than any indentation has.
const lookBehind = 200

// ownBytes returns the part of the text that is the entry's alone.
func (d *draft) ownBytes() (start, end int) {
	e, number := d.entries[d.index], 0
	for line := range strings.Lines(d.text) {
		if number++; number < e.first {
			start += len(line)
		}
		if number <= e.last {
			end += len(line)
		}
	}
	return start, end
}

// nearestFirst puts the edits within the entry first, and sorts the others by their
// distance from it. In a preset there are no others: [*] also serves models that it does not list.
func (d *draft) nearestFirst(edits []edit) []edit {
	start, end := d.ownBytes()
	distance := func(e edit) int { return max(start-e.start, e.start-end, 0) }
	if d.entry == sectionEntry {
		edits = slices.DeleteFunc(edits, func(e edit) bool { return distance(e) > 0 })
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return distance(a) - distance(b) })
	return edits
}

// spellings returns the ways to write a value as one word.
func (d *draft) spellings(value string) []string {
	switch {
	case d.sign == windowsSign && strings.HasPrefix(value, "/"): // Windows would not find it
		return nil
	case plainWord.MatchString(value) || d.entry == sectionEntry:
		return []string{value}
	case d.sign == windowsSign:
		return []string{`"` + value + `"`}
	}
	return []string{"'" + value + "'", `"` + value + `"`}
}

// replacements give a use another value: wherever the old one is written, such as in
// a variable's assignment, or else in place of the word after the flag.
func (d *draft) replacements(use []string, value string) []edit {
	var ofValue, ofWord []edit
	text := d.text
	for _, spelled := range d.spellings(value) {
		for _, start := range occurrences(text, use[1]) {
			e := edit{start, start + len(use[1]), spelled}
			if start > 0 && e.end < len(text) && text[start-1] == text[e.end] && strings.IndexByte(`'"`, text[e.end]) >= 0 {
				e.text = value // it has its quotes
			}
			ofValue = append(ofValue, e)
		}
		for _, p := range d.places(use) {
			if p.inList && spelled == value {
				ofWord = append(ofWord, edit{p.value, p.end, `"` + value + `"`})
			}
			ofWord = append(ofWord, edit{p.value, p.end, spelled})
		}
	}
	ofValue = d.nearestFirst(ofValue)
	return append(ofValue[:min(len(ofValue), maxTrials/2)], d.nearestFirst(ofWord)...)
}

// removals take a use out, with its line if it has one to itself.
func (d *draft) removals(use []string) (edits []edit) {
	text := d.text
	for _, p := range d.places(use) {
		rest := lineRest.FindStringSubmatch(text[p.end:])
		above := continuation.FindStringSubmatch(text[max(p.lineStart-lookBehind, 0):p.lineStart])
		startsLine := strings.TrimSpace(p.lead) == "" || listLead.MatchString(p.lead)
		switch before := strings.TrimRight(p.lead, " \t,"); {
		case d.entry == sectionEntry || !settings.IsFlag(use[0]):
			edits = append(edits, d.assignmentRemoval(p))
		case startsLine && rest != nil && (rest[1] != "" || above == nil || above[1] == ""):
			edits = append(edits, edit{p.lineStart, p.end + len(rest[0]), ""})
		case startsLine && above != nil && above[1] != "" && !nextWord.MatchString(text[p.end:]) || startsLine && rest != nil:
			edits = append(edits, edit{p.lineStart - len(above[0]), p.end, ""}) // the command now ends a line sooner
		case startsLine || before == p.lead:
			edits = append(edits, edit{p.start, p.end + len(gapAfter.FindString(text[p.end:])), ""})
		default:
			edits = append(edits, edit{p.lineStart + len(before), p.end, ""})
		}
	}
	return d.nearestFirst(edits)
}

// assignmentRemoval takes out a variable or a preset's key. Its line goes too if that holds
// nothing else, since a bare export prints every variable, and a bare Environment= clears them.
func (d *draft) assignmentRemoval(p place) edit {
	rest, _, _ := strings.Cut(d.text[p.end:], "\n")
	if d.entry == sectionEntry || assignmentLead.MatchString(p.lead) && assignmentRest.MatchString(rest) {
		return edit{p.lineStart, min(p.end+len(rest)+1, len(d.text)), ""}
	}
	opening := assignmentOpening.FindStringSubmatch(p.lead)
	end := p.end + len(opening[1]) // and the quote that closes it
	if !strings.HasPrefix(rest, opening[1]) {
		opening[0], end = "", p.end
	}
	return edit{p.start - len(opening[0]), end + len(gapAfter.FindString(d.text[end:])), ""}
}

// additions put a use after one of the entry's flags, the last one first, and lay it out as that one is.
func (d *draft) additions(use []string) (edits []edit) {
	text := d.text
	if d.entry == sectionEntry {
		return d.presetAddition(use)
	} else if !settings.IsFlag(use[0]) {
		return nil
	}
	var flags, others []place
	for _, old := range usesIn(d.command.Args) {
		flags = append(flags, d.places(old)...)
	}
	for _, at := range slices.Concat(reference.FindAllStringIndex(text, -1), program.FindAllStringIndex(text, -1)) {
		p := placeAt(text, at[0], at[1])
		if d.entry == scriptEntry { // a line of its own would be another command
			p.lead = "."
		}
		others = append(others, p)
	}
	lastFirst := func(a, b place) int { return b.end - a.end }
	if d.entry != scriptEntry { // in a script, a later variable may be where the output goes
		flags, others = append(flags, others...), nil
	}
	slices.SortStableFunc(flags, lastFirst)
	slices.SortStableFunc(others, lastFirst)
	for _, line := range d.spelled(use) {
		for _, p := range slices.Concat(flags, others) {
			edits = append(edits, edit{p.end, p.end, d.after(p, use, line)})
		}
		for _, at := range imageLine.FindAllStringSubmatchIndex(text, -1) {
			key := map[string]string{"image: ": "command: ", "Image=": "Exec="}[text[at[4]:at[5]]]
			edits = append(edits, edit{at[1], at[1], d.newline + text[at[2]:at[3]] + key + line})
		}
	}
	return d.nearestFirst(edits)
}

// spelled returns the ways to write a use on one line.
func (d *draft) spelled(use []string) (lines []string) {
	if len(use) != 2 {
		return []string{strings.Join(use, " ")}
	}
	for _, value := range d.spellings(use[1]) {
		lines = append(lines, use[0]+" "+value)
	}
	return lines
}

// after returns the text that adds a use, spelled as a line, after a place.
func (d *draft) after(p place, use []string, line string) string {
	text := d.text
	above := continuation.FindStringSubmatch(text[max(p.lineStart-lookBehind, 0):p.lineStart])
	switch {
	case listLead.MatchString(p.lead):
		return d.newline + p.lead + `"` + strings.Join(use, `"`+d.newline+p.lead+`"`) + `"`
	case p.inList:
		return `, "` + strings.Join(use, `", "`) + `"`
	case strings.TrimSpace(p.lead) == "" && above != nil && (above[1] != "" || lineRest.MatchString(text[p.end:])):
		return above[1] + d.newline + p.lead + line
	}
	return " " + line
}

func (d *draft) presetAddition(use []string) []edit {
	text := d.text
	_, end := d.ownBytes()
	end = len(strings.TrimRight(text[:end], "\r\n"))
	equals := " = "
	if !strings.Contains(text, equals) {
		equals = "="
	}
	return []edit{{end, end, d.newline + strings.TrimLeft(use[0], "-") + equals + cmp.Or(strings.Join(use[1:], " "), "true")}}
}

// expansions write a macro or a variable that holds a flag out, in the entry alone.
func (d *draft) expansions(flag string) (edits []edit) {
	text, macros := d.text, d.entries[d.index].macros
	start, end := d.ownBytes()
	for _, at := range reference.FindAllStringIndex(text[start:end], -1) {
		p := placeAt(text, start+at[0], start+at[1])
		value, _ := macros.lookup(cmp.Or(reference.FindStringSubmatch(text[p.start:p.end])[1:]...))
		if expanded, _ := (&Command{}).expandMacros(d.in, value, macros); len(occurrences(expanded, flag)) == 0 {
			continue
		}
		var lines []string
		for line := range strings.Lines(swapNoise.ReplaceAllString(value, "")) {
			lines = append(lines, strings.TrimSpace(line))
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		if strings.TrimSpace(p.lead) == "" && d.entry != scriptEntry {
			edits = append(edits, edit{p.start, p.end, strings.Join(lines, d.newline+p.lead)})
		}
		edits = append(edits, edit{p.start, p.end, strings.Join(lines, " ")})
	}
	return edits
}
