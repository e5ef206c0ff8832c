// Package container reads and mends commands of the form docker run OPTIONS IMAGE ARGUMENTS.
package container

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/internal/docker"
	"llamasweep/launcher/address"
	"llamasweep/launcher/process"
	"llamasweep/receipts/settings"
)

// Container is what such a command says. Nil stands for an engine that runs on the host,
// whose paths and commands need no change.
type Container struct {
	runner []string // the words before run
	image  string
	// End is where the server's flags begin in the command.
	End int
	// Port is the one inside that is published; "" on the host's network.
	Port   string
	mounts []mount
}

type mount struct{ outside, inside string }

// droppedSwitch matches the switches that fail without a terminal, those that would publish
// ports beyond loopback, and those that would hide the server's log and its end.
var droppedSwitch = regexp.MustCompile(`^(?:-[iq]*[dtP][ditPq]*|--tty|--publish-all|--detach)$`)

// mountField finds the paths in the value of --mount.
var mountField = regexp.MustCompile(`(?:^|,)(?:(?:source|src)=([^,]*)|(?:target|destination|dst)=([^,]*))`)

// Read returns nil and the command as it is, unless it runs a container.
// Then the command that it returns publishes its port on loopback only.
func Read(command []string) (*Container, []string, error) {
	runner := slices.IndexFunc(command, docker.IsClient)
	run := slices.Index(command, "run")
	if runner < 0 || run < runner || !docker.Runs(command[runner]) {
		return nil, command, nil
	}
	c := &Container{runner: slices.Clone(command[:run])}
	mended, rest := slices.Clone(command[:run+1]), command[run+1:]
	hostNetwork := false
	for len(rest) > 1 && strings.HasPrefix(rest[0], "-") {
		if word := rest[0]; len(word) > 2 && word[1] != '-' && word[2] != '=' && !docker.IsSwitch(word) { // as in -p80:80
			rest = slices.Concat([]string{word[:2], word[2:]}, rest[1:])
		}
		name, value, joined := strings.Cut(rest[0], "=")
		word := rest[0]
		if rest = rest[1:]; droppedSwitch.MatchString(name) {
			continue
		} else if docker.IsSwitch(name) {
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
	if len(rest) == 0 || c.Port == "" && !hostNetwork {
		return nil, nil, errors.New("a container needs an image, and -p {port}:8080 or --network host")
	}
	if hostNetwork {
		c.Port = ""
	}
	c.image, c.End = rest[0], len(mended)+len(rest)
	// llama.cpp's full image picks its program by a first flag, --server.
	if at := slices.IndexFunc(rest, func(word string) bool { return settings.IsFlag(word) && word != "--server" }); at >= 0 {
		c.End = len(mended) + at
	}
	return c, append(mended, rest...), nil
}

// readOption notes an option of run, and returns the value to use.
func (c *Container) readOption(name, value string) string {
	switch name {
	case "-p", "--publish":
		if _, inside, ok := strings.Cut(value, address.PortMark+":"); ok {
			c.Port = strings.TrimSuffix(inside, "/tcp")
			return address.Loopback + ":" + address.PortMark + ":" + inside
		}
	case "-v", "--volume":
		if paths := strings.Split(value, ":"); len(paths) > 1 {
			c.mounts = append(c.mounts, mount{paths[0], paths[1]})
		}
	case "--mount":
		var m mount
		for _, field := range mountField.FindAllStringSubmatch(value, -1) {
			m.outside, m.inside = m.outside+field[1], m.inside+field[2]
		}
		if m.outside != "" {
			c.mounts = append(c.mounts, m)
		}
	}
	return value
}

// Inside returns the path by which the container sees one of the host's files.
func (c *Container) Inside(dir, path string) string {
	if c != nil && path != "" {
		for _, m := range c.mounts {
			if moved, ok := rebase(path, process.Absolute(dir, m.outside), m.inside); ok {
				return moved
			}
		}
	}
	return path
}

// Outside is the reverse of Inside.
func (c *Container) Outside(path string) string {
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

// Passing returns the command with options that pass the variables in.
func (c *Container) Passing(command, names []string) []string {
	if c == nil {
		return command
	}
	var options []string
	for _, name := range names {
		options = append(options, "-e", name)
	}
	return slices.Insert(slices.Clone(command), len(c.runner)+1, options...)
}

// ImageIDCommand returns the command that prints the id of the image.
func (c *Container) ImageIDCommand() []string {
	return slices.Concat(c.runner, []string{"image", "inspect", "--format", "{{.Id}}", c.image})
}
