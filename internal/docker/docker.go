// Package docker knows the command line of docker, and of the programs that copy it.
package docker

import (
	"path/filepath"
	"regexp"
	"slices"
)

// Runs reports whether a program takes the form PROGRAM run OPTIONS IMAGE ARGUMENTS.
func Runs(program string) bool {
	return slices.Contains([]string{"docker", "podman", "nerdctl"}, filepath.Base(program))
}

// IsClient reports whether a program starts containers, which are not its descendants.
func IsClient(program string) bool {
	return Runs(program) || filepath.Base(program) == "docker-compose"
}

var runSwitch = regexp.MustCompile(`^(?:-[ditPq]+|` +
	`--(?:rm|init|detach|interactive|tty|privileged|read-only|publish-all|quiet|replace|no-healthcheck|oom-kill-disable|sig-proxy|` +
	`disable-content-trust|use-api-socket|env-host|http-proxy|no-hosts|no-hostname|passwd|read-only-tmpfs|rmi|rootfs|tls-verify|unsetenv-all))$`)

// IsSwitch reports whether an option of run takes no value.
func IsSwitch(option string) bool { return runSwitch.MatchString(option) }
