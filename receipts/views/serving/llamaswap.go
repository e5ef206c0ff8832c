package serving

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
)

// llama-swap expands ${NAME} even inside quotes, and drops comment lines and a
// line's last backslash before it reads any. Closing and reopening the quote
// hides those from it.
var swapGuard = strings.NewReplacer("${", "$''{", "\n", "''\n''")

var swapSyntax = syntax{
	literal:  func(text string) string { return swapGuard.Replace(plaintext.Quote(text)) },
	variable: func(name string) string { return "'${env." + name + "}'" },
	port:     "${PORT}",
}

var swapEnvSyntax = syntax{
	literal:  func(text string) string { return text },
	variable: func(name string) string { return "${env." + name + "}" },
	port:     "${PORT}",
}

type swapEntry struct {
	Cmd string   `yaml:"cmd"`
	Env []string `yaml:"env,omitempty"`
}

func llamaSwap(plan *receipts.Plan, c receipts.Case) (string, error) {
	cmd := newCommand(plan, c)
	if !slices.ContainsFunc(cmd.argv, word.hasPort) {
		// llama-swap picks the port, in place of any that the user serves on today.
		groups := slices.DeleteFunc(byFlag(cmd.argv), func(group []word) bool { return group[0].text == "--port" && len(group) == 2 })
		cmd.argv = append(slices.Concat(groups...), word{text: "--port"}, word{text: portPlaceholder})
	}
	entry := swapEntry{Cmd: strings.Join(lines(cmd.argv, swapSyntax.spell), "\n") + "\n"}
	for _, s := range cmd.env {
		if strings.Contains(s.name+s.value.text, "${") {
			return "", fmt.Errorf("llama-swap would read the ${ in the variable %q as a macro; use --format shell or systemd", s.name)
		}
		entry.Env = append(entry.Env, s.name+"="+swapEnvSyntax.spell(s.value))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# llamasweep case %s\n", cmd.id)
	if secrets := cmd.secrets(); len(secrets) > 0 {
		fmt.Fprintf(&out, "# Set in llama-swap's environment: %s\n", strings.Join(secrets, ", "))
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(map[string]map[string]swapEntry{"models": {cmd.name: entry}})
	return out.String(), err
}
