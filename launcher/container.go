package launcher

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/process"
)

// container describes a command of the form docker run OPTIONS IMAGE ARGUMENTS.
type container struct {
	runner []string // the words before run
	image  string
	end    int // where the server's flags begin
	// port is the one inside that is published; "" on the host's network.
	port   string
	mounts []mount
}

type mount struct{ outside, inside string }

var (
	containerRunners = []string{"docker", "podman", "nerdctl"}
	// runSwitches are the options of run that take no value.
	runSwitches = []string{
		"--rm", "--init", "--privileged", "--read-only", "--replace", "--detach", "--interactive", "--quiet",
		"--no-healthcheck", "--oom-kill-disable", "--sig-proxy", "-d", "-i", "-q",
	}
	// terminalSwitches fail without a terminal.
	terminalSwitches = []string{"-it", "-ti", "-t", "--tty"}
)

// readContainer returns nil and the command as it is, unless it runs a container.
// Then the command that it returns publishes its port on loopback only.
func readContainer(command []string) (*container, []string, error) {
	runner := slices.IndexFunc(command, func(word string) bool { return slices.Contains(containerRunners, filepath.Base(word)) })
	run := slices.Index(command, "run")
	if runner < 0 || run < runner {
		return nil, command, nil
	}
	c := &container{runner: slices.Clone(command[:run])}
	mended, rest := slices.Clone(command[:run+1]), command[run+1:]
	hostNetwork := false
	for len(rest) > 1 && dialect.IsFlag(rest[0]) {
		name, value, joined := strings.Cut(rest[0], "=")
		word := rest[0]
		if rest = rest[1:]; slices.Contains(terminalSwitches, name) {
			continue
		} else if slices.Contains(runSwitches, name) {
			mended = append(mended, word)
			continue
		} else if !joined {
			value, rest = rest[0], rest[1:]
		}
		hostNetwork = hostNetwork || (name == "--network" || name == "--net") && value == "host"
		if value = c.readOption(name, value); joined {
			mended = append(mended, name+"="+value)
		} else {
			mended = append(mended, name, value)
		}
	}
	if len(rest) == 0 || c.port == "" && !hostNetwork {
		return nil, nil, errors.New("a container needs an image, and -p {port}:8080 or --network host")
	}
	if hostNetwork {
		c.port = ""
	}
	c.image, c.end = rest[0], len(mended)+len(rest)
	// llama.cpp's full image picks its program by a first flag, --server.
	if at := slices.IndexFunc(rest, func(word string) bool { return dialect.IsFlag(word) && word != "--server" }); at >= 0 {
		c.end = len(mended) + at
	}
	return c, append(mended, rest...), nil
}

// readOption notes an option of run, and returns the value to use.
func (c *container) readOption(name, value string) string {
	switch name {
	case "-p", "--publish":
		if _, inside, ok := strings.Cut(value, portMark+":"); ok {
			c.port = strings.TrimSuffix(inside, "/tcp")
			return loopback + ":" + portMark + ":" + inside
		}
	case "-v", "--volume":
		if paths := strings.Split(value, ":"); len(paths) > 1 {
			c.mounts = append(c.mounts, mount{paths[0], paths[1]})
		}
	}
	return value
}

// inside returns the path by which the container sees one of the host's files.
func (c *container) inside(dir, path string) string {
	if c != nil && path != "" {
		for _, m := range c.mounts {
			if moved, ok := rebase(path, process.Absolute(dir, m.outside), m.inside); ok {
				return moved
			}
		}
	}
	return path
}

// outside is the reverse of inside.
func (c *container) outside(path string) string {
	if c != nil {
		for _, m := range c.mounts {
			if moved, ok := rebase(path, m.inside, m.outside); ok {
				return moved
			}
		}
	}
	return path
}

func rebase(path, from, to string) (string, bool) {
	rest, err := filepath.Rel(from, path)
	return filepath.Join(to, rest), err == nil && filepath.IsLocal(rest)
}

// passing returns the command with options that pass the variables in.
func (c *container) passing(command, names []string) []string {
	if c == nil {
		return command
	}
	var options []string
	for _, name := range names {
		options = append(options, "-e", name)
	}
	return slices.Insert(slices.Clone(command), len(c.runner)+1, options...)
}

// imageID returns the id of a container's image, or "" if there is none to be had.
func (e *Engine) imageID(ctx context.Context) string {
	if e.container == nil {
		return ""
	}
	answer, err := e.ask(ctx, slices.Concat(e.container.runner, []string{"image", "inspect", "--format", "{{.Id}}", e.container.image}), nil, "")
	if err != nil {
		return ""
	}
	id, _, _ := strings.Cut(answer, "\n")
	return id
}
