package serving

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// listKey returns the key of a flag that adds up when it is repeated, or "". A preset
// holds a key once, so the values of such a flag are joined with commas.
func listKey(flag string) string {
	if s := settings.Spelled(flag); s != nil && s.Repeats == settings.AddsAsCommaList {
		return strings.TrimPrefix(s.Flags[0], "--")
	}
	return ""
}

// preset writes a section for llama-server's --models-preset. What a section
// cannot hold, the wrapper and the variables, goes into the router's command.
func preset(service results.Service) (string, error) {
	cmd := newCommand(service)
	start := serverStart(service, cmd.argv)
	if start < 0 {
		return "", errors.New("a preset needs a llama-server that is started directly; use --format llama-swap, shell or systemd")
	}
	router := cmd
	router.argv = append(slices.Clone(cmd.argv[:start]), word{text: "--models-preset"}, word{text: "FILE"})
	if !cmd.needsFolder() { // FILE is then relative to where the user is
		router.dir = ""
	}
	var keys []string
	values, warning := map[string]string{}, ""
	groups := byFlag(cmd.argv[start:])
	router.env = nil
	for _, s := range cmd.env {
		if settings.NamesModel(s.name) { // with a model of its own, the server would be no router
			groups = append(groups, []word{{text: settings.Spelled(s.name).Flags[0]}, s.value})
		} else {
			router.env = append(router.env, s)
		}
	}
	for _, group := range groups {
		flag := group[0].text
		if slices.Contains(settings.RouterFlags, flag) {
			router.argv = append(router.argv, group...)
			continue
		}
		key, value, err := presetEntry(group)
		if err != nil {
			return "", fmt.Errorf("%w; use --format llama-swap, shell or systemd", err)
		}
		if old, seen := values[key]; !seen {
			keys = append(keys, key)
		} else if listKey(flag) != "" {
			value = old + "," + value
		}
		values[key] = value
		if (slices.Contains(settings.LayersOnCPU, settings.Spelled(flag)) || settings.AllCPUMoE.Is(flag)) && values["override-tensor"] != "" {
			warning = "; The router passes " + key + " before override-tensor, so it wins where both match. It was measured the other way round.\n"
		}
	}
	var out strings.Builder
	launch := strings.NewReplacer("\n", "\n; ", "\r", "\n; ").Replace(router.inShell(" ", " "))
	fmt.Fprintf(&out, "; llamasweep case %s. Start the router with:\n; %s\n%s[%s]\n", cmd.id, launch, warning+cmd.comments(";"), cmd.key)
	for _, key := range keys {
		fmt.Fprintf(&out, "%s = %s\n", key, values[key])
	}
	return out.String(), nil
}

// serverStart finds the first of the server's own arguments, or -1.
func serverStart(s results.Service, argv []word) int {
	plan := s.Plan
	i := slices.IndexFunc(plan.Engines, func(e receipts.Engine) bool { return e.Name == s.Engine })
	if i >= 0 && plan.Engines[i].API != "llama" || slices.ContainsFunc(argv, word.hasPort) || len(argv) == 0 {
		return -1
	}
	program := max(slices.IndexFunc(argv, word.isServer), 0)
	for at := program + 1; at < len(argv); at++ {
		if settings.IsFlagName(argv[at].text) {
			return at
		}
	}
	return len(argv)
}

// presetEntry turns a flag and its value into a key and its value. The format
// has no quoting, so some values cannot be written.
func presetEntry(group []word) (key, value string, err error) {
	flag := group[0].text
	if key = listKey(flag); key == "" {
		key = strings.ReplaceAll(strings.TrimLeft(flag, "-"), "_", "-")
	}
	if len(group) == 1 {
		return key, "true", nil
	}
	switch value = group[1].text; {
	case len(group) > 2:
		err = fmt.Errorf("a preset cannot hold %s, which has several values", flag)
	case group[1].variable != "":
		err = fmt.Errorf("a preset cannot read the secret in %s from a variable", flag)
	case strings.ContainsAny(value, ";#\r\n") || strings.TrimSpace(value) != value:
		err = fmt.Errorf("a preset would cut the value of %s short, at a ; or #, a line break or a space at its end", flag)
	}
	return key, value, err
}
