package pasted

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"llamasweep/matrices"
)

// composeFile is the part of a Compose file that decides a command.
type composeFile struct {
	Name     string
	Services yaml.Node
	Volumes  map[string]struct {
		Name     string
		External bool
	}
}

type composeService struct {
	Image                            string
	Command, Entrypoint, Environment yaml.Node
	EnvFile                          yaml.Node `yaml:"env_file"`
	Volumes                          []yaml.Node
	Ulimits                          map[string]yaml.Node
	Privileged                       bool
	Deploy                           struct {
		Resources struct {
			Limits       struct{ CPUs, Memory string }
			Reservations struct {
				Devices []struct {
					Driver, Count string
					IDs           []string `yaml:"device_ids"`
				}
			}
		}
	}
	Others map[string]yaml.Node `yaml:",inline"`
}

var (
	// composeOptions are the keys whose values go to an option of docker run as they are.
	composeOptions = map[string]string{
		"cap_add": "--cap-add", "cpus": "--cpus", "cpuset": "--cpuset-cpus", "devices": "--device", "gpus": "--gpus",
		"group_add": "--group-add", "ipc": "--ipc", "mem_limit": "--memory", "network_mode": "--network", "runtime": "--runtime",
		"security_opt": "--security-opt", "shm_size": "--shm-size", "user": "--user", "working_dir": "--workdir",
	}
	// composeIgnored matches the keys that do not bear on how a server computes.
	composeIgnored = regexp.MustCompile(`^(?:x-.*|build|container_name|depends_on|expose|extra_hosts|healthcheck|hostname|init|labels|` +
		`logging|networks|ports|profiles|pull_policy|restart|stdin_open|stop_.*|tty)$`)
	composeVariable = regexp.MustCompile(`\$\$|\$(\w+)|\$\{(\w+)(?:(:?-)([^$}]*)|:?\?[^}]*)?\}|\$\{`)
	// llamaService tells llama-server from the other programs that take --model.
	llamaService  = regexp.MustCompile(`(?i)llama[-_.]?(?:cpp|server)|\.gguf|LLAMA_ARG_| -hf `)
	notInProjects = regexp.MustCompile(`[^a-z0-9_-]`)
)

// composeReader turns a service into the words of docker run.
type composeReader struct {
	Input
	Command
	file *composeFile
	// dotEnv holds the variables of the .env beside the file.
	dotEnv Command
	run    []string // docker run and its options
	err    error
}

func listCompose(in Input, text string) ([]entry, error) {
	var file composeFile
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("it is not a valid Compose file: %w", err)
	}
	var dotEnv Command
	_ = dotEnv.readVariables(in, filepath.Join(in.folder(), ".env")) // most projects have none
	return yamlEntries(&file.Services, text, func(e *entry, service composeService) {
		e.read = func() (*Command, error) {
			r := &composeReader{Input: in, Command: Command{Dir: in.folder()}, file: &file, dotEnv: dotEnv}
			return r.read(service)
		}
	})
}

func (r *composeReader) read(service composeService) (*Command, error) {
	r.run = []string{"docker", "run"}
	r.addEnvironment(service)
	r.addResources(service)
	for _, volume := range service.Volumes {
		r.add("-v", r.volume(volume))
	}
	for _, key := range slices.Sorted(maps.Keys(service.Others)) {
		if values := r.values(service.Others[key]); composeOptions[key] != "" && len(values) > 0 {
			r.add(composeOptions[key], values...)
		} else if !composeIgnored.MatchString(key) {
			r.note("The service's %s is not applied; add it to the engine's command if it matters.", key)
		}
	}
	image := r.interpolate(service.Image)
	command := containerCommand(r.commandLine(service.Entrypoint), image, r.commandLine(service.Command))
	_, extends := service.Others["extends"]
	switch {
	case r.err != nil:
		return nil, r.err
	case extends:
		return nil, errors.New("the service extends another; give the output of \"docker compose config\" with --from -")
	case !llamaService.MatchString(strings.Join(slices.Concat(r.Env, command), " ")) || !matrices.NamesModel(strings.Fields(strings.Join(command, " ")), r.Env):
		r.words = slices.Concat(r.run, r.Env, command)
		return &r.Command, ErrNoServer
	case image == "":
		return nil, errors.New("the service names no image; add image: with the name of the one that it builds")
	}
	return r.start(r.Input, slices.Concat(r.run, r.takeClientVariables(), command))
}

func (r *composeReader) add(option string, values ...string) {
	for _, value := range values {
		if value != "" {
			r.run = append(r.run, option, value)
		}
	}
}

func (r *composeReader) addEnvironment(service composeService) {
	files := []yaml.Node{service.EnvFile}
	_ = service.EnvFile.Decode(&files) // it may be one file, or a list
	for _, node := range files {
		var file struct{ Path string }
		if node.Decode(&file) != nil {
			file.Path = node.Value
		}
		if file.Path != "" {
			r.readVariablesOrNote(r.Input, within(r.Command.Dir, r.interpolate(file.Path)))
		}
	}
	var entries []string
	var byName map[string]*string
	if service.Environment.Decode(&byName) != nil {
		entries = r.values(service.Environment)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if value := byName[name]; value != nil {
			name += "=" + r.interpolate(*value)
		}
		entries = append(entries, name)
	}
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			r.setenv(entry)
		} else if value, ok := r.variable(entry); ok { // a bare name passes the variable on
			r.setenv(entry + "=" + value)
		}
	}
}

func (r *composeReader) addResources(service composeService) {
	if service.Privileged {
		r.run = append(r.run, "--privileged")
	}
	resources := service.Deploy.Resources
	r.add("--cpus", r.interpolate(resources.Limits.CPUs))
	r.add("--memory", r.interpolate(resources.Limits.Memory))
	for _, device := range resources.Reservations.Devices {
		switch ids := r.interpolate(strings.Join(device.IDs, ",")); {
		case device.Driver == "cdi":
			r.add("--device", strings.Split(ids, ",")...)
		case ids != "":
			r.add("--gpus", `"device=`+ids+`"`)
		default:
			r.add("--gpus", cmp.Or(r.interpolate(device.Count), "all"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(service.Ulimits)) {
		node := service.Ulimits[name]
		var pair struct{ Soft, Hard string }
		if node.Decode(&pair) == nil {
			node.Value = pair.Soft + ":" + pair.Hard
		}
		r.add("--ulimit", name+"="+node.Value)
	}
}

// volume returns a volume in either syntax as the value of -v.
func (r *composeReader) volume(node yaml.Node) string {
	var text string
	var long struct {
		Source, Target string
		ReadOnly       bool `yaml:"read_only"`
	}
	if node.Decode(&text) != nil && node.Decode(&long) == nil && long.Source != "" {
		if text = long.Source + ":" + long.Target; long.ReadOnly {
			text += ":ro"
		}
	}
	source, rest, hasSource := strings.Cut(r.interpolate(text), ":")
	named, isNamed := r.file.Volumes[source]
	switch home, _ := r.LookupEnv("HOME"); {
	case !hasSource:
		return source
	case isNamed && (named.Name != "" || named.External):
		source = cmp.Or(r.interpolate(named.Name), source)
	case isNamed: // Compose puts the project's name before it
		project, _ := r.variable("COMPOSE_PROJECT_NAME")
		project = cmp.Or(project, r.interpolate(r.file.Name), filepath.Base(r.Command.Dir))
		source = notInProjects.ReplaceAllString(strings.ToLower(project), "") + "_" + source
	case strings.HasPrefix(source, "~"):
		source = home + source[1:]
	default:
		source = within(r.Command.Dir, source)
	}
	return source + ":" + rest
}

// commandLine reads a command, which is a list of words or a line to split.
func (r *composeReader) commandLine(node yaml.Node) []string {
	words := r.values(node)
	if node.Decode(new([]string)) == nil {
		return words
	}
	words, err := splitPOSIX(strings.Join(words, " "))
	r.err = cmp.Or(r.err, err)
	return words
}

// values reads a value or a list of them, and nothing of any other shape.
func (r *composeReader) values(node yaml.Node) []string {
	var values []string
	var value string
	if node.Decode(&value) == nil && value != "" {
		values = []string{value}
	} else if node.Decode(&values) != nil {
		return nil
	}
	for i := range values {
		values[i] = r.interpolate(values[i])
	}
	return values
}

func (r *composeReader) variable(name string) (string, bool) {
	if value, ok := r.LookupEnv(name); ok {
		return value, true
	}
	return r.dotEnv.lookup(r.Input, name)
}

func (r *composeReader) interpolate(text string) string {
	text, err := substitute(text, composeVariable, func(groups []string) string {
		name, operator := cmp.Or(groups[1], groups[2]), groups[3]
		switch value, ok := r.variable(name); {
		case groups[0] == "$$":
			return "$"
		case name == "":
			return r.unknown("${…}", "has a form that is not followed")
		case ok && (value != "" || operator != ":-"):
			return value
		case operator != "":
			return groups[4]
		}
		return r.unknown(name, "is not set, here or in .env")
	})
	r.err = cmp.Or(r.err, err)
	return text
}
