package serving

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"llamasweep/receipts/results"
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
	Cmd  string   `yaml:"cmd"`
	Stop string   `yaml:"cmdStop,omitempty"`
	Env  []string `yaml:"env,omitempty"`
}

type swapConfig struct {
	// Timeout is how many seconds any model may take to load.
	Timeout int                  `yaml:"healthCheckTimeout,omitempty"`
	Models  map[string]swapEntry `yaml:"models"`
}

const swapDefaultTimeout = 120 // seconds

// swapTimeout returns the healthCheckTimeout that a case needs, or 0 if llama-swap's default
// will do. A measured load may have read the model from the page cache, so it leaves room.
func swapTimeout(s results.Service) int {
	if seconds := int(3 * s.LoadSeconds); seconds > swapDefaultTimeout {
		return seconds
	}
	return 0
}

func llamaSwap(service results.Service) (string, error) {
	cmd := newCommand(service)
	needsFolder := cmd.dir != "" && cmd.needsFolder()
	cmd = cmd.forService()
	if !slices.ContainsFunc(cmd.argv, word.hasPort) && !slices.ContainsFunc(cmd.env, func(s assignment) bool { return s.value.hasPort() }) {
		// llama-swap picks the port, in place of any that the user serves on today.
		groups := slices.DeleteFunc(byFlag(cmd.argv), func(group []word) bool { return group[0].text == "--port" && len(group) == 2 })
		cmd.argv = append(slices.Concat(groups...), word{text: "--port"}, word{text: portPlaceholder})
	}
	cmd.argv = append(cmd.unsetting(), cmd.argv...)
	if needsFolder { // llama-swap has no setting for it
		cmd.argv = append(plainWords("sh", "-c", `cd "$0" && exec "$@"`, cmd.dir), cmd.argv...)
	}
	entry := swapEntry{Cmd: strings.Join(lines(cmd.argv, swapSyntax.spell), "\n") + "\n"}
	entry.Stop = strings.Join(lines(cmd.stop, swapSyntax.spell), "\n")
	for _, s := range cmd.env {
		if strings.Contains(s.name+s.value.text, "${") {
			return "", fmt.Errorf("llama-swap would read the ${ in the variable %q as a macro; use --format shell or systemd", s.name)
		}
		entry.Env = append(entry.Env, s.name+"="+swapEnvSyntax.spell(s.value))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# llamasweep case %s\n%s", cmd.id, strings.ReplaceAll(cmd.comments("#"), "${", "$ {"))
	if secrets := cmd.secrets(); len(secrets) > 0 {
		fmt.Fprintf(&out, "# Set in llama-swap's environment: %s\n", strings.Join(secrets, ", "))
	}
	config := swapConfig{swapTimeout(service), map[string]swapEntry{cmd.key: entry}}
	if config.Timeout > 0 {
		fmt.Fprintf(&out, "# The model took %.0f s to load. Keep your own healthCheckTimeout if it is higher.\n", service.LoadSeconds)
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(config)
	return out.String(), err
}
