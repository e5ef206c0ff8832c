package pasted

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"llamasweep/internal/docker"
	"llamasweep/receipts/settings"
)

// containerName is different for each launch.
const containerName = "llamasweep-{port}"

// containerDropped matches the options that llamasweep must choose itself.
var containerDropped = regexp.MustCompile(`^(?:-[ditP]+|-p.*|--(?:rm|detach|interactive|tty|publish|publish-all|name|restart))(?:=.*)?$`)

var (
	shellName = regexp.MustCompile(`^(?:/.*/)?(?:ba|da|a)?sh$`)
	// shellOption matches -c, and the options that come with it, as in -lc or -e -c.
	shellOption = regexp.MustCompile(`^-[ceilux]+$`)
)

// containerRunAt returns the index after "docker run", or 0.
func containerRunAt(words []string) int {
	for i := 1; i+1 < len(words); i++ {
		if words[i] == "run" && docker.Runs(words[i-1]) {
			return i + 1
		}
	}
	return 0
}

// optionLength returns how many words an option of "docker run" takes up.
func optionLength(option string) int {
	if docker.IsSwitch(option) || strings.Contains(option, "=") || len(option) > 2 && option[1] != '-' {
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

// containerArgsAt returns where the server's flags begin, after the image and any
// program in it, or 0. llama.cpp's full image picks its program by --server.
func containerArgsAt(words []string, run int) int {
	at := imageAt(words, run) + 1
	for at > 0 && at < len(words) && (!settings.IsFlag(words[at]) || words[at] == "--server") {
		at++
	}
	return at
}

// containerCommand returns the last words of docker run.
func containerCommand(entrypoint []string, image string, command []string) []string {
	if len(entrypoint) == 0 {
		return append([]string{image}, command...)
	}
	return slices.Concat([]string{"--entrypoint", entrypoint[0], image}, entrypoint[1:], command)
}

// clientVariable matches the variables that docker or podman would obey itself.
var clientVariable = regexp.MustCompile(`^(?:HOME|PATH|TMPDIR|(?:LD|XDG|DOCKER|CONTAINERS?)_\w+)=`)

// takeClientVariables turns those of a container's variables into options. The others
// reach it through the environment of its client.
func (c *Command) takeClientVariables() (options []string) {
	for _, entry := range c.Env {
		if clientVariable.MatchString(entry) {
			options = append(options, "-e", entry)
		}
	}
	c.Env = slices.DeleteFunc(c.Env, clientVariable.MatchString)
	return options
}

// contain rewrites "docker run" to stay in the foreground on a port of our choice.
// The server's own variables move to Env, where axes can override them.
func (c *Command) contain(run int) error {
	if len(c.Args) > 0 && shellOption.MatchString(c.Args[0]) && slices.ContainsFunc(c.Program[run:], shellName.MatchString) {
		return errors.New("its container starts the server through a shell; make the server its entrypoint, and give only the server's flags as its command")
	}
	image := imageAt(c.Program, run)
	options := c.Program[run:image]
	program := slices.Concat(c.Program[:run], []string{"--rm", "--name", containerName})
	hostNetwork := false
	for len(options) > 0 {
		option := slices.Clone(options[:optionLength(options[0])])
		options = options[len(option):]
		last := &option[len(option)-1]
		hostNetwork = hostNetwork || slices.Contains([]string{"--network=host", "--net=host"}, strings.Join(option, "="))
		if strings.HasPrefix(*last, "./") || strings.HasPrefix(*last, "../") {
			*last = within(c.Dir, *last)
		}
		if strings.HasPrefix(*last, "LLAMA_ARG_") && assignment.MatchString(*last) {
			c.setenv(*last)
		} else if !containerDropped.MatchString(option[0]) {
			program = append(program, option...)
		}
	}
	if !hostNetwork {
		program = append(program, "-p", "{port}:8080")
	}
	c.Stop = slices.Concat(c.Program[:run-1], []string{"stop", containerName})
	c.Program = append(program, c.Program[image:]...)
	c.note("The container runs in the foreground, under its own name, on a fresh loopback port.")
	return nil
}
