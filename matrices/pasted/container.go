package pasted

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// containerName is different for each launch.
const containerName = "llamasweep-{port}"

var (
	// containerSwitch matches the options of "docker run" that take no value.
	containerSwitch = regexp.MustCompile(`^(?:-[ditPq]+|--(?:rm|init|detach|interactive|tty|privileged|read-only|publish-all|quiet|replace|no-healthcheck|oom-kill-disable|sig-proxy))$`)
	// containerDropped matches the options that llamasweep must choose itself.
	containerDropped = regexp.MustCompile(`^(?:-[ditP]+|-p.*|--(?:rm|detach|interactive|tty|publish|publish-all|name|restart))(?:=.*)?$`)
)

// containerRunAt returns the index after "docker run", or 0.
func containerRunAt(words []string) int {
	for i := 1; i+1 < len(words); i++ {
		if words[i] == "run" && slices.Contains([]string{"docker", "podman", "nerdctl"}, path.Base(words[i-1])) {
			return i + 1
		}
	}
	return 0
}

// optionLength returns how many words an option of "docker run" takes up.
func optionLength(option string) int {
	if containerSwitch.MatchString(option) || strings.Contains(option, "=") || len(option) > 2 && option[1] != '-' {
		return 1
	}
	return 2
}

// imageAt returns the index of the image's name, or -1.
func imageAt(words []string, from int) int {
	for i := from; i < len(words); i += optionLength(words[i]) {
		if !strings.HasPrefix(words[i], "-") {
			return i
		}
	}
	return -1
}

// contain rewrites "docker run" to stay in the foreground, need no terminal, and
// be reachable on a fresh loopback port only.
func (c *Command) contain(run int) {
	options, image := c.Program[run:len(c.Program)-1], c.Program[len(c.Program)-1]
	program := slices.Concat(c.Program[:run], []string{"--rm", "--name", containerName})
	hostNetwork := false
	for len(options) > 0 {
		option := options[:optionLength(options[0])]
		if options = options[len(option):]; !containerDropped.MatchString(option[0]) {
			program = append(program, option...)
		}
		hostNetwork = hostNetwork || slices.Contains([]string{"--network=host", "--net=host"}, strings.Join(option, "="))
	}
	host := "127.0.0.1"
	if !hostNetwork {
		program, host = append(program, "-p", "127.0.0.1:{port}:{port}"), "0.0.0.0"
	}
	c.Stop = slices.Concat(c.Program[:run-1], []string{"stop", containerName})
	c.Program = append(program, image, "--host", host, "--port", "{port}")
	for _, flag := range []string{"--host", "--port"} {
		for i := slices.Index(c.Args, flag); i >= 0; i = slices.Index(c.Args, flag) {
			c.Args = slices.Delete(c.Args, i, min(i+2, len(c.Args)))
		}
	}
	c.note("The container runs in the foreground, under its own name, on a fresh loopback port.")
}
