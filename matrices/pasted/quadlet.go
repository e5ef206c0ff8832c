package pasted

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// quadletOptions are the keys whose values go to an option of podman run.
	quadletOptions = map[string]string{
		"AddCapability": "--cap-add", "AddDevice": "--device", "GroupAdd": "--group-add", "Memory": "--memory", "Mount": "--mount",
		"ShmSize": "--shm-size", "Ulimit": "--ulimit", "User": "--user", "UserNS": "--userns", "Volume": "-v", "WorkingDir": "--workdir",
	}
	// quadletIgnored matches the keys that do not bear on how a server computes.
	quadletIgnored = regexp.MustCompile(`^(?:AutoUpdate|ContainerName|Health.*|HostName|Label|LogDriver|Network.*|Notify|Pod|PublishPort|Pull|Stop.*|Timezone)$`)
	quadletVolume  = regexp.MustCompile(`^([\w-]+)\.volume:`)
)

// listQuadlet reads a Podman Quadlet, from which systemd makes a unit that runs podman.
func listQuadlet(in Input, text string) ([]entry, error) {
	return onlyUnit(in, text, func(u *unit, lines []unitLine) (*Command, error) {
		u.Command.Dir = in.folder()
		var container []unitLine
		lines = slices.DeleteFunc(lines, func(line unitLine) bool {
			if line.section == "[Container]" {
				container = append(container, line)
			}
			return line.section == "[Container]"
		})
		if err := u.readEnvironment(lines); err != nil { // only for the ${NAME} of the rest
			return nil, err
		}
		words, err := u.podmanRun(container)
		if err != nil {
			return nil, err
		}
		u.Env = nil
		if err := u.readEnvironment(container); err != nil {
			return nil, err
		}
		return u.start(in, slices.Concat([]string{"podman", "run"}, u.takeClientVariables(), words))
	}), nil
}

// podmanRun returns the words after "podman run".
func (u *unit) podmanRun(lines []unitLine) ([]string, error) {
	var image string
	var run, entrypoint, command []string
	for _, line := range lines {
		words, err := u.split(line.value)
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", line.key, err)
		}
		switch key, value := line.key, strings.Join(words, " "); {
		case key == "Image":
			image = value
		case key == "Exec":
			command = words
		case key == "Entrypoint":
			entrypoint = words
		case key == "PodmanArgs":
			run = append(run, words...)
		case key == "Network" && value == "host":
			run = append(run, "--network", value)
		case key == "SecurityLabelDisable" && value == "true":
			run = append(run, "--security-opt", "label=disable")
		case key == "Volume":
			run = append(run, "-v", quadletVolume.ReplaceAllString(value, "systemd-$1:"))
		case quadletOptions[key] != "":
			for _, word := range words {
				run = append(run, quadletOptions[key], strings.TrimPrefix(word, "-")) // - marks a device that may be missing
			}
		case !quadletIgnored.MatchString(key) && !strings.HasPrefix(key, "Environment"):
			u.note("%s= is not applied; add it to the engine's command if it matters.", key)
		}
	}
	if image == "" || strings.HasSuffix(image, ".image") || strings.HasSuffix(image, ".build") {
		return nil, errors.New("it does not name its image; write the image's own name after Image=")
	}
	return append(run, containerCommand(entrypoint, image, command)...), nil
}
