package matrices

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts"
)

// unit is the syntax of a single value.
type unit struct {
	// parse gets the sweep file's folder too.
	parse func(text, dir string) (any, error)
	// types and pattern describe the same syntax to the JSON Schema.
	types, pattern string
}

func simple[T any](parse func(string) (T, error), types, pattern string) unit {
	return unit{func(text, _ string) (any, error) { return parse(strings.TrimSpace(text)) }, types, pattern}
}

const (
	decimal       = `(\d+\.?\d*|\.\d+)`
	tokensPattern = decimal + ` ?[kK]?`
	sizePattern   = decimal + ` ?([KkMmGgTt])(i?)[Bb]?`
	switchPattern = `on|off|yes|no`
)

var typeUnits = map[reflect.Type]unit{
	reflect.TypeFor[receipts.Tokens]():  simple(parseTokens, "integer string", tokensPattern),
	reflect.TypeFor[receipts.MiB]():     simple(orOff(parseSize), "integer boolean string", sizePattern+"|off"),
	reflect.TypeFor[receipts.Seconds](): simple(orOff(parseDuration), "integer boolean string", `(`+decimal+` ?[a-zµ]+ ?)+|off`),
	reflect.TypeFor[receipts.Share]():   simple(ParseShare, "number string", decimal+` ?%`),
	reflect.TypeFor[receipts.Depth]():   simple(parseDepth, "integer string", decimal+` ?[kK%]?`),
	reflect.TypeFor[receipts.Path]():    {func(text, dir string) (any, error) { return resolvePath(text, dir) }, "string", ""},
}

var kindUnits = map[reflect.Kind]unit{
	reflect.String:  {func(text, _ string) (any, error) { return text, nil }, "string number boolean", ""},
	reflect.Bool:    simple(parseSwitch, "boolean string", switchPattern),
	reflect.Int:     simple(parseInt, "integer", ""),
	reflect.Int64:   simple(parseInt, "integer", ""),
	reflect.Float64: simple(orOff(parseNumber), "number boolean string", "off"),
}

func unitOf(t reflect.Type) (unit, bool) {
	if u, ok := typeUnits[t]; ok {
		return u, true
	}
	u, ok := kindUnits[t.Kind()]
	return u, ok
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes":
		return true, nil
	case "false", "off", "no":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// orOff lets a limit be written as off, which is zero.
func orOff(parse func(string) (float64, error)) func(string) (float64, error) {
	return func(text string) (float64, error) {
		if on, err := parseSwitch(text); err == nil && !on || text == "0" {
			return 0, nil
		}
		return parse(text)
	}
}

func parseInt(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return n, nil
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%q is not a number, such as 0.5", text)
	}
	return n, nil
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

var (
	thousands = whole(decimal + ` ?[kK]`)
	size      = whole(sizePattern)
)

func parseTokens(text string) (int, error) {
	n, err := strconv.Atoi(text)
	count := float64(n)
	if match := thousands.FindStringSubmatch(text); match != nil {
		count, err = strconv.ParseFloat(match[1], 64)
		count *= 1024
	}
	if err != nil || count < 0 || count != math.Trunc(count) {
		return 0, fmt.Errorf("%q is not a count of tokens, such as 4096 or 32k", text)
	}
	if count > math.MaxInt32 {
		return 0, fmt.Errorf("%q is more tokens than a server can count", text)
	}
	return int(count), nil
}

// parseSize returns MiB. G, GB and GiB are all binary, as on a GPU's box.
func parseSize(text string) (float64, error) {
	match := size.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a size, such as 2GiB or 512MiB", text)
	}
	n, err := parseNumber(match[1])
	return math.Ldexp(n, 10*(strings.Index("KMGT", strings.ToUpper(match[2]))-1)), err
}

func parseDuration(text string) (float64, error) {
	duration, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration, such as 10m, 90s or 50ms", text)
	}
	return duration.Seconds(), nil
}

// ParseShare reads a share from 0 to 1, written as 2% or 0.02.
func ParseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := parseNumber(strings.TrimSpace(number))
	if percent {
		n /= 100
	}
	if err != nil || n < 0 || n > 1 {
		return 0, fmt.Errorf("%q is not a share from 0%% to 100%%", text)
	}
	return n, nil
}

func parseDepth(text string) (receipts.Depth, error) {
	var depth receipts.Depth
	if strings.HasSuffix(text, "%") {
		share, err := ParseShare(text)
		if err != nil {
			return depth, err
		}
		depth.Share = receipts.Share(share)
	} else {
		tokens, err := parseTokens(text)
		if err != nil {
			return depth, fmt.Errorf("%q is not a depth, such as 8k or 50%%; write several as [8k, 50%%]", text)
		}
		depth.Tokens = receipts.Tokens(tokens)
	}
	if depth == (receipts.Depth{}) {
		return depth, errors.New("a depth is the whole prompt's length, so it must be above 0")
	}
	return depth, nil
}
