package serving

import (
	"regexp"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
)

// Shell returns the command that serves a case, for a POSIX shell. It starts the
// server in the folder where it was measured.
func Shell(plan *receipts.Plan, c receipts.Case) string {
	cmd := newCommand(plan, c)
	text := strings.Join(cmd.shellLines(), " \\\n  ")
	if cmd.dir == "" || text == "" {
		return text
	}
	return "cd " + plaintext.Quote(cmd.dir) + " &&\n" + text
}

func script(plan *receipts.Plan, c receipts.Case) (string, error) { //nolint:unparam // other formats can fail
	return Shell(plan, c) + "\n", nil
}

var shellSyntax = syntax{
	literal:  plaintext.Quote,
	variable: func(name string) string { return `"${` + name + `:?}"` },
	port:     defaultPort,
}

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (c command) shellLines() []string {
	spelled := lines(c.argv, shellSyntax.spell)
	if len(c.env) == 0 {
		return spelled
	}
	settings, prefix := make([]string, len(c.env)), ""
	for i, s := range c.env {
		if !shellName.MatchString(s.name) {
			prefix = "env " // a shell would run it as a command
		}
		settings[i] = plaintext.Quote(s.name) + "=" + shellSyntax.spell(s.value)
	}
	return append([]string{prefix + strings.Join(settings, " ")}, spelled...)
}
