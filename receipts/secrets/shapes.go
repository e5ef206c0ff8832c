package secrets

import (
	"regexp"
	"strings"
)

// span is where a secret lies in a text.
type span struct {
	start, end int
	// evidence is where the text that reveals the secret begins, such as its name.
	evidence  int
	certainty certainty
}

func (s span) isUncertain() bool { return s.certainty != certain }

// shapes reveal a secret without a name. A pattern's group is the secret, and it is
// tried only on text that holds one of the hints, since most lines of a log hold none.
var shapes = []struct {
	certainty certainty
	hints     []string
	pattern   *regexp.Regexp
}{
	// A password or a lone token in a URL, and a password in a proxy's address.
	{certain, []string{"@"}, regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)},
	{certain, []string{"@"}, regexp.MustCompile(`https?://([\w-]{16,})@`)},
	{possible, []string{"@"}, regexp.MustCompile(`(?:^|[\s="'])[\w.%-]+:([^/\s]+)@(?:[\w-]+\.|[\w-]+:\d{1,5}\b|localhost)`)},
	// HTTP headers and logins.
	{certain, []string{"bearer"}, regexp.MustCompile(`(?i)\bbearer\s+([^\s"']+)`)},
	{certain, []string{"authorization"}, regexp.MustCompile(`(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:[a-z]+ +)?([^\s"'\\]+)`)},
	{certain, []string{"cookie:"}, regexp.MustCompile(`(?i)cookie: *([^"'\r\n]+)`)},
	{certain, []string{"curl"}, regexp.MustCompile(`\s(?:-u|--user|--proxy-user)\s+["']?[^\s"':]+:([^\s"']+)`)},
	{certain, []string{"?", "&"}, regexp.MustCompile(`(?i)[?&](?:token|key|auth|sig|[\w-]*signature)=([^\s"'&]+)`)},
	// The addresses by which hooks send a message.
	{possible, []string{"hooks", "/bot"}, regexp.MustCompile(`(?:hooks\.slack\.com/services/|/api/webhooks/|telegram\.org/bot)([\w:/-]{16,})`)},
	// Tokens that say who issued them, unless they are part of a path.
	{possible, []string{"hf_", "sk-", "gh", "github_", "glpat-", "xox", "akia", "eyj"}, regexp.MustCompile(
		`(?:^|[^\w/.-])(hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|(?:sk|glpat|xox[abps])-[\w-]{20,}|` +
			`AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})(?:$|[^\w/.-])`)},
}

const (
	// quotedOrBare is a value. A bare one ends where a shell or a list would end it.
	quotedOrBare = `(?:\\?"([^"\r\n]*[^"\\\r\n])|'([^'\r\n]+)|([^\s"';&|)}>` + "`" + `]*[^\s"';&|)}>,\\` + "`" + `]))`
	// maxNamedValue bounds the search after each name, in bytes.
	maxNamedValue = 4 << 10
)

var (
	// afterName finds the value in NAME=value, "name": "value" and Name: value.
	afterName = regexp.MustCompile(`^\\?["']?[ \t]*[=:][ \t]*` + quotedOrBare)
	// afterFlag finds it in --flag value, --flag=value and ['--flag', 'value'].
	afterFlag = regexp.MustCompile(`^(?:=|["']?,?[ \t]+)` + quotedOrBare)
)

// findShapes returns the secrets that a text reveals by itself. They may overlap.
func findShapes(text string) (spans []span) {
	lower := strings.ToLower(text)
	for _, shape := range shapes {
		if !hasHint(lower, shape.hints) {
			continue
		}
		for _, at := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			if !isReference(text[at[2]:]) {
				spans = append(spans, span{at[2], at[3], at[0], shape.certainty})
			}
		}
	}
	if !hasHint(lower, nameHints) {
		return spans
	}
	for end := 0; end < len(text); end++ {
		start := end
		for end < len(text) && isNameByte(text[end]) {
			end++
		}
		if found, ok := namedSecret(text, start, end); ok {
			spans = append(spans, found)
		}
	}
	return spans
}

// namedSecret returns the secret that follows the name text[start:end], if one does.
func namedSecret(text string, start, end int) (span, bool) {
	name, rest := text[start:end], text[end:min(len(text), end+maxNamedValue)]
	if !hasHint(strings.ToLower(name), nameHints) {
		return span{}, false
	}
	pattern := afterName
	if name[0] == '-' {
		pattern = afterFlag
	}
	groups := pattern.FindStringSubmatchIndex(rest)
	for i := 2; i < len(groups); i += 2 {
		if groups[i] < 0 {
			continue
		}
		value := rest[groups[i]:groups[i+1]]
		found := span{end + groups[i], end + groups[i+1], start, judge(name, value)}
		// Logs speak of a model's tokens and keys all the time, but not as a shell assigns a variable.
		isAssignment := rest[0] == '=' && (name == strings.ToUpper(name) || strings.Contains(name, "_"))
		isValue := !isReference(value) && !strings.HasPrefix(value, "--") && (rest[0] != '=' || rest[1] > ' ')
		return found, isValue && (found.certainty == certain || found.certainty == possible && isAssignment)
	}
	return span{}, false
}

// isReference reports whether a value only stands for a secret: it is a shell's
// variable, or has been redacted already.
func isReference(value string) bool {
	return strings.HasPrefix(value, "$") || strings.HasPrefix(value, "<redacted")
}

func isNameByte(b byte) bool { return isAlphanumeric(b) || b == '_' || b == '-' || b == '.' }

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
