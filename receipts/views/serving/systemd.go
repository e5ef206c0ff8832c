package serving

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// unitText escapes text for the inside of double quotes. systemd reads C escapes
// there, and % starts a specifier.
func unitText(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], "%", "%%")
}

var execSyntax = syntax{
	literal:  func(text string) string { return strings.ReplaceAll(unitText(text), "$", "$$") },
	variable: func(name string) string { return "${" + name + "}" },
	port:     defaultPort,
}

func execWord(w word) string {
	spelled := execSyntax.spell(w)
	if plaintext.Quote(spelled) == spelled {
		return spelled
	}
	return `"` + spelled + `"`
}

func systemd(service results.Service) (string, error) {
	cmd := newCommand(service).forService()
	if strings.ContainsFunc(cmd.dir, unicode.IsControl) || strings.TrimRight(cmd.dir, ` \`) != cmd.dir {
		return "", fmt.Errorf("a unit cannot name the folder %q; use --format shell", cmd.dir)
	}
	var out strings.Builder
	out.WriteString(strings.ReplaceAll(cmd.comments("#"), `\`, "/")) // a last backslash would join the next line
	fmt.Fprintf(&out, "[Unit]\nDescription=%s (llamasweep case %s)\n\n", cmd.name, cmd.id)
	fmt.Fprintf(&out, "[Service]\nWorkingDirectory=%s\n", strings.ReplaceAll(cmd.dir, "%", "%%"))
	if secrets := cmd.secrets(); len(secrets) > 0 {
		fmt.Fprintf(&out, "# Set %s in this file; %%E is ~/.config, or /etc for a system unit.\nEnvironmentFile=%%E/%s.env\n",
			strings.Join(secrets, ", "), cmd.name)
	}
	var assignments []word
	for _, s := range cmd.env {
		entry := word{s.name + "=" + s.value.text, s.value.variable}
		switch {
		case s.value.variable == "":
			fmt.Fprintf(&out, "Environment=\"%s\"\n", unitText(strings.ReplaceAll(entry.text, portPlaceholder, defaultPort)))
		case s.value.text != receipts.Redacted || s.value.variable != s.name: // only ExecStart can put a variable inside other text
			assignments = append(assignments, entry)
		}
	}
	if len(assignments) > 0 {
		cmd.argv = slices.Concat(plainWords("env"), assignments, cmd.argv)
	}
	if len(cmd.unset) > 0 {
		fmt.Fprintf(&out, "UnsetEnvironment=%s\n", strings.Join(lines(plainWords(cmd.unset...), execWord), " "))
	}
	fmt.Fprintf(&out, "ExecStart=%s\n", strings.Join(lines(cmd.argv, execWord), " \\\n  "))
	if len(cmd.stop) > 0 {
		fmt.Fprintf(&out, "ExecStop=%s\n", strings.Join(lines(cmd.stop, execWord), " \\\n  "))
	}
	out.WriteString("Restart=on-failure\n\n[Install]\nWantedBy=default.target\n")
	return out.String(), nil
}
