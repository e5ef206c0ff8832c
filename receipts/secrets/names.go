package secrets

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// certainty is how sure it is that a value is a secret.
type certainty int

const (
	ordinary certainty = iota
	// possible secrets are hidden, but count in identities: two cases that differ in
	// nothing else may really be two.
	possible
	// certain secrets do not count, so that changing a key reopens no case.
	certain
)

// The patterns match names in lower case, with underscores for dashes.
var (
	// nameHints are the parts of which every secret's name has one.
	nameHints = []string{"key", "token", "secret", "pass", "auth", "credential", "cookie", "hft", "_pat"}
	// sureName is used for nothing but credentials.
	sureName = regexp.MustCompile(`(api_?keys?|(access|secret|auth|admin|private)_?key|(hf|hub|gh|api|auth|access|bearer)_?token|` +
		`secret|passw(or)?d|passphrase|_pat)$|^_hft$|^__(token|key)$`)
	possibleName = regexp.MustCompile(`(keys?|token|auth|credentials?|cookies?|(^|_)pass)$|(^|_)(token|secret|password|api_?key)_`)
	// settingName looks like a secret's name, but belongs to a setting or a place.
	settingName = regexp.MustCompile(`(^|_)(bos|eo[sgtm]|pad|unk|sep|mask|stop|per|max|min|first|second|last|next|single|multi|cache|sort|public)` +
		`_(keys?|token|pass)($|_)|_(file|path|dir|url|ids?|type|len|length|count|limit|budget|size|embd)$`)
	switchValue = regexp.MustCompile(`^(?i:on|off|true|false|yes|no|none|auto|-?\d{1,3})$`)
	// settingValue is a path, or a special token of a model.
	settingValue = regexp.MustCompile(`^[~.]*/|^[<\[].*[>\]]$`)
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
)

func hasHint(lowerCase string, hints []string) bool {
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(lowerCase, hint) })
}

// judge says whether the flag, variable, axis or field of that name holds a secret.
func judge(name, value string) certainty {
	name = strings.ToLower(name)
	if value == "" || !hasHint(name, nameHints) {
		return ordinary
	}
	name = strings.TrimPrefix(name, "env.")
	isFlag := strings.HasPrefix(name, "-")
	name = strings.ReplaceAll(name, "-", "_")
	switch {
	case switchValue.MatchString(value) && !isFlag && !strings.HasSuffix(name, "api_key"):
		return ordinary
	case sureName.MatchString(name):
		return certain
	case !possibleName.MatchString(name) || settingName.MatchString(name) || settingValue.MatchString(value):
		return ordinary
	case looksGenerated(value):
		return certain
	case isFlag || strings.Contains(name, "."): // as a model's metadata is named
		return ordinary
	}
	return possible
}

// looksGenerated reports whether a value has a long unbroken run of letters and digits,
// as generated keys have and people's words do not.
func looksGenerated(value string) bool {
	return slices.ContainsFunc(longRun.FindAllString(value, -1), func(run string) bool {
		return strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
	})
}
