package serving

import (
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Shell returns the command that serves a case, for a POSIX shell. It starts the
// server in the folder where it was measured.
func Shell(s results.Service) string {
	if len(s.Serve) == 0 {
		return ""
	}
	return newCommand(s).inShell("\n", " \\\n  ")
}

// script has no comments, which an interactive zsh would run when they are pasted.
func script(s results.Service) (string, error) { //nolint:unparam // other formats can fail
	return Shell(s) + "\n", nil
}

var shellSyntax = syntax{
	literal:  plaintext.Quote,
	variable: func(name string) string { return `"${` + name + `:?}"` },
	port:     defaultPort,
}

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// inShell spells the command, with one separator after the change of folder and
// another between its lines.
func (c command) inShell(afterFolder, betweenLines string) string {
	var environment []string
	for _, w := range c.unsetting() {
		environment = append(environment, shellSyntax.spell(w))
	}
	// A shell would run an assignment to an odd name as a command.
	if environment == nil && slices.ContainsFunc(c.env, func(s assignment) bool { return !shellName.MatchString(s.name) }) {
		environment = []string{"env"}
	}
	for _, s := range c.env {
		environment = append(environment, plaintext.Quote(s.name)+"="+shellSyntax.spell(s.value))
	}
	spelled := lines(c.argv, shellSyntax.spell)
	if environment != nil {
		spelled = slices.Insert(spelled, 0, strings.Join(environment, " "))
	}
	text := strings.Join(spelled, betweenLines)
	if c.dir == "" {
		return text
	}
	return "cd " + plaintext.Quote(c.dir) + " &&" + afterFolder + text
}
