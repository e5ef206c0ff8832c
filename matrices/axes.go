package matrices

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// axis is a dimension and its values. Ranges stay folded until the number of
// cases is known to be within the limit.
type axis struct {
	name  string
	line  int
	spans []span
}

// value is one position on an axis.
type value struct {
	text     string         // as shown
	resolved string         // a model's absolute path, or a variable's content
	bundle   receipts.Words // the flags behind a label of the args axis
}

// span is one value, or the count numbers that start at from and are step apart.
type span struct {
	value
	from, step, count int
}

func (a axis) size() (n float64) {
	for _, s := range a.spans {
		n += float64(max(s.count, 1))
	}
	return n
}

func (a axis) values() (values []value) {
	for _, s := range a.spans {
		if s.count == 0 {
			values = append(values, s.value)
		}
		for i := range s.count {
			text := strconv.Itoa(s.from + i*s.step)
			values = append(values, value{text: text, resolved: text})
		}
	}
	return values
}

// namedAxes gives each axis that llamasweep knows a function that checks a value
// and returns its usual spelling.
var namedAxes = func() map[string]func(string) (string, error) {
	checks := map[string]func(string) (string, error){"args": asTyped}
	for _, name := range settings.Axes() {
		checks[name] = checkFor(settings.ByAxis(name))
	}
	return checks
}()

func checkFor(s *settings.Setting) func(string) (string, error) {
	switch s.Type {
	case settings.Count:
		return number(parseInt, s.Least, s.Words...)
	case settings.Tokens:
		return number(parseTokens, s.Least, s.Words...)
	case settings.DraftDepth:
		return draftDepth
	case settings.Choice:
		return choice(s.Words)
	case settings.CacheTypes:
		return cacheTypes
	}
	return asTyped
}

var (
	kvType     = whole(`[A-Za-z]\w*`)
	looseList  = whole(`[\d.]+(?:, +[\d.]+)+`)
	numberPair = whole(`[\d.]+,[\d.]+`)
	grouped    = whole(`\d{1,3},\d{3}`)
	interval   = whole(`(-?[\d.]*\d[kK]?) *\.\. *(-?[\d.]*\d[kK]?)(?: +step +(\S+))?`)
)

// checkAxis returns the usual spelling of an axis's value.
func checkAxis(name, text string) (string, error) {
	if takesFit(name) && strings.TrimSpace(text) == receipts.FitValue {
		return receipts.FitValue, nil
	}
	if check := namedAxes[name]; check != nil {
		return check(strings.TrimSpace(text))
	}
	return text, nil
}

func asTyped(text string) (string, error) { return text, nil }

func number(parse func(string) (int, error), least int, words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if slices.Contains(words, text) {
			return text, nil
		}
		n, err := parse(text)
		switch {
		case err != nil && strings.ContainsAny(text, ",;- "):
			err = fmt.Errorf("%w; write a list as [1, 2] and a range as 1..8", err)
		case err == nil && n < least:
			err = fmt.Errorf("it must be at least %d, not %d", least, n)
		}
		return strconv.Itoa(n), err
	}
}

func draftDepth(text string) (string, error) {
	if on, err := parseSwitch(text); err == nil && !on {
		return "0", nil
	}
	return number(parseInt, 0)(text)
}

func choice(words []string) func(string) (string, error) {
	return func(text string) (string, error) {
		if on, err := parseSwitch(text); err == nil && slices.Contains(words, "on") {
			return map[bool]string{true: "on", false: "off"}[on], nil
		}
		return text, oneOf(text, words)
	}
}

// cacheTypes lets a fork's own types through, unless one looks like a slip.
func cacheTypes(text string) (string, error) {
	for _, name := range strings.SplitN(text, "/", 2) {
		if !kvType.MatchString(name) {
			return "", fmt.Errorf("%q is not a cache type such as q8_0, nor K/V such as q8_0/q4_0; write a list as [f16, q8_0]", text)
		}
		if best, distance := nearest(name, settings.KVTypes); distance <= 1 && !slices.Contains(settings.KVTypes, name) {
			return "", fmt.Errorf("unknown cache type %q; did you mean %q? If a fork has it, use --cache-type-k and --cache-type-v", name, best)
		}
	}
	return text, nil
}

// matrix is a list of axes in the file's order.
type matrix []axis

func (m *matrix) decode(r *reader, node *yaml.Node, path string) {
	for key, values := range r.mapping(node, path) {
		// In an engine's matrix, [] takes a top-level axis away.
		if path != "matrix" && values.Kind == yaml.SequenceNode && len(values.Content) == 0 {
			*m = append(*m, axis{name: key.Value, line: key.Line})
			continue
		}
		*m = append(*m, r.axis(key, values, path))
	}
}

func (m matrix) index(name string) int {
	return slices.IndexFunc(m, func(a axis) bool { return a.name == name })
}

func (r *reader) axis(key, node *yaml.Node, path string) axis {
	a := axis{name: key.Value, line: key.Line}
	path = join(path, a.name)
	if a.name == "args" && node.Kind == yaml.MappingNode {
		for label, flags := range pairs(node) {
			a.spans = append(a.spans, span{value: value{text: label.Value, bundle: r.words(flags, join(path, label.Value))}})
		}
	} else if a.name == "args" && strings.HasPrefix(path, "include") {
		a.spans = []span{r.unlabelled(node, path)}
	} else if a.name == "args" {
		r.fail(key.Line, "%s maps a label to its flags, as in {plain: \"\", pinned: --mlock}", path)
		return a
	} else {
		r.check(node.Line, path, checkCommas(a.name, node))
		for _, item := range items(node) {
			a.spans = append(a.spans, r.span(a.name, item, path))
		}
	}
	if len(a.spans) == 0 {
		r.fail(key.Line, "%s has no values", path)
	}
	return a
}

// checkCommas refuses numbers whose commas may not mean what YAML makes of them:
// [8,192, 16,384], a tensor split of [3,1], or 8, 12 without brackets.
func checkCommas(name string, node *yaml.Node) error {
	if node.Style == 0 && namedAxes[name] == nil && looseList.MatchString(node.Value) {
		return fmt.Errorf("write a list as [%s], or quote it if it is one value", node.Value)
	}
	joined, spaced := "", false
	for i := 1; i < len(node.Content); i++ {
		left, right := node.Content[i-1], node.Content[i]
		pair := left.Value + "," + right.Value
		if left.Line != right.Line || left.Column+len(left.Value)+1 != right.Column {
			spaced = true
		} else if namedAxes[name] == nil && numberPair.MatchString(pair) || grouped.MatchString(pair) {
			joined = pair
		}
	}
	if joined != "" && (spaced || name == "-ts" || name == "--tensor-split") {
		return fmt.Errorf("%s is ambiguous: put a space after the comma for two values, or else quote it or drop the comma", joined)
	}
	return nil
}

// unlabelled reads the args of an include entry: a label of the matrix's args
// axis, which is looked up later, or else the flags themselves.
func (r *reader) unlabelled(node *yaml.Node, path string) span {
	if node.Kind == yaml.ScalarNode && !strings.HasPrefix(node.Value, "-") && !strings.HasPrefix(node.Value, "$") {
		return span{value: value{text: node.Value, resolved: node.Value}}
	}
	// The flags may hold a secret, so they never serve as their own label.
	return span{value: value{text: "custom", bundle: r.words(node, path)}}
}

func (r *reader) span(name string, node *yaml.Node, path string) span {
	text, ok := r.scalar(node, path)
	if !ok {
		return span{}
	}
	// Quotes keep "1..4" from being a range where it could be meant as text.
	if match := interval.FindStringSubmatch(text); match != nil && (node.Style == 0 || namedAxes[name] != nil) {
		s, err := parseRange(name, match[1], match[2], match[3])
		r.check(node.Line, path, err)
		return s
	}
	isVariable := strings.HasPrefix(name, "env.")
	if node.Tag == "!!bool" && !isVariable {
		text = strings.ToLower(text)
	}
	text, err := checkAxis(name, text)
	v := value{text: text}
	switch {
	case name == "model" || name == "draft_model":
		v.resolved, err = resolvePath(text, r.dir)
	case isVariable:
		v.resolved, err = expandText(text)
	default:
		v.text = expandHome(text)
	}
	r.check(node.Line, path, err)
	return span{value: v}
}

func parseRange(name, from, to, step string) (span, error) {
	if step == "" {
		if strings.ContainsAny(from+to, "kK") {
			return span{}, fmt.Errorf("a range of tokens needs a step, as in \"%s..%s step 8k\"", from, to)
		}
		step = "1"
	}
	var numbers [3]int
	for i, text := range []string{from, to, step} {
		n, err := strconv.ParseInt(text, 10, 48) // leaves room to subtract
		if numbers[i] = int(n); err != nil {
			if numbers[i], err = parseTokens(text); err != nil {
				return span{}, fmt.Errorf("a range takes whole numbers of up to 14 digits, not %q; list the values instead", text)
			}
		}
	}
	first, last, by := numbers[0], numbers[1], numbers[2]
	if by < 1 {
		return span{}, errors.New("a range's step must be at least 1")
	}
	if _, err := checkAxis(name, strconv.Itoa(min(first, last))); err != nil {
		return span{}, err
	}
	if last < first {
		by = -by
	}
	return span{from: first, step: by, count: (last-first)/by + 1}, nil
}

// entry is a member of include.
type entry struct {
	line     int
	name     string
	baseline bool
	engines  []*yaml.Node
	axes     matrix
}

func (e *entry) decode(r *reader, node *yaml.Node, path string) {
	e.line = node.Line
	if isNull(node) {
		r.fail(node.Line, "%s has an empty entry", path)
	}
	for key, value := range r.mapping(node, path) {
		switch key.Value {
		case "name":
			e.name, _ = r.scalar(value, join(path, key.Value))
		case "baseline":
			var err error
			e.baseline, err = parseSwitch(value.Value)
			r.check(value.Line, join(path, key.Value), err)
		case "engine":
			e.engines = items(value)
		default:
			e.axes = append(e.axes, r.axis(key, value, path))
		}
	}
}
