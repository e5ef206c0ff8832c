package identity

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"llamasweep/launcher/process"
)

var (
	engineLibrary = regexp.MustCompile(`^lib(ggml|llama|mtmd)`)
	// machineFolders hold what the distribution or a GPU vendor installs.
	machineFolders = []string{"/lib", "/usr/lib", "/usr/local/cuda", "/opt/cuda", "/opt/rocm", "/opt/intel", "/run/opengl-driver"}
	// systemLibrary matches those that do not compute, and into which package managers write their own path.
	systemLibrary = regexp.MustCompile(`^(ld-|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|curl|ssl|crypto|z|zstd|ssh2|nghttp\d|psl|idn2|` +
		`icu\w+|\w*krb5\w*|k5crypto|com_err|keyutils|vulkan|cuda)\.so)`)
	linkedPath = regexp.MustCompile(`(?m)=> (.+) \(0x`)
	gpuLibrary = regexp.MustCompile(`^lib(ggml-(cuda|hip|sycl|musa|metal)|cudart|cublas|amdhip|sycl)`)
)

// belongsToMachine reports whether a library is left out of an engine's identity.
// Otherwise a system update would reopen every case, and two hosts running one
// build would share none.
func belongsToMachine(path string) bool {
	name := filepath.Base(path)
	return !engineLibrary.MatchString(name) && (hasAnyPrefix(filepath.Clean(path), machineFolders) || systemLibrary.MatchString(name))
}

// linkedLibraries asks the dynamic loader, in the engine's environment. It finds
// none for a static program, or where there is no ldd.
func (e *Engine) linkedLibraries(ctx context.Context, program string) (paths []string) {
	// The loader resolves $ORIGIN through links when it runs a program, but not for ldd.
	if target, err := filepath.EvalSymlinks(program); err == nil {
		program = target
	}
	listing, _ := e.ask(ctx, []string{"ldd", program}, nil, "")
	for _, match := range linkedPath.FindAllStringSubmatch(listing, -1) {
		paths = append(paths, process.Absolute(e.query.Dir, match[1]))
	}
	return paths
}

// backendsBeside returns the libraries that ggml may load at run time.
func backendsBeside(programs, libraries []string) (paths []string) {
	patterns := []string{"libggml-*.so*", "ggml/*/libggml-*.so*"}
	if runtime.GOOS == "darwin" {
		patterns = []string{"libggml*", "libllama*", "libmtmd*", "*.metallib", "../lib/libggml*", "../lib/libllama*", "../lib/libmtmd*"}
	}
	var folders []string
	for _, path := range slices.Concat(programs, libraries) {
		target, err := filepath.EvalSymlinks(path)
		wanted := slices.Contains(programs, path) || strings.HasPrefix(filepath.Base(path), "libggml")
		if err == nil && wanted && !slices.Contains(folders, filepath.Dir(target)) {
			folders = append(folders, filepath.Dir(target))
		}
	}
	for _, folder := range folders {
		for _, pattern := range patterns {
			found, _ := filepath.Glob(filepath.Join(globSpecial.ReplaceAllString(folder, `\$0`), pattern))
			paths = append(paths, found...)
		}
	}
	return paths
}

var globSpecial = regexp.MustCompile(`[*?[\\]`)

// traceHelp reads the help through a wrapper, and adds the programs that this
// starts to parts. glibc's loader reports each program and its libraries, whatever
// the wrapper does to find them.
func (e *Engine) traceHelp(ctx context.Context, command []string, parts *parts) (string, error) {
	folder, err := os.MkdirTemp("", "llamasweep-trace-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	help, err := e.askHelp(ctx, command, []string{"LD_DEBUG=libs", "LD_DEBUG_OUTPUT=" + filepath.Join(folder, "process")})
	traces, _ := os.ReadDir(folder)
	for _, trace := range traces {
		text, _ := os.ReadFile(filepath.Join(folder, trace.Name()))
		e.readTrace(string(text), parts)
	}
	if len(parts.binaries) == 0 {
		e.readScripts(parts)
	}
	return help, err
}

func (e *Engine) readTrace(trace string, parts *parts) {
	var libraries []string
	for line := range strings.Lines(trace) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), "calling init: "); ok {
			libraries = append(libraries, process.Absolute(e.query.Dir, path))
		} else if _, name, ok := strings.Cut(strings.TrimSpace(line), "initialize program: "); ok {
			path := e.locate(name, slices.Concat(parts.scripts, libraries))
			linksEngine := slices.ContainsFunc(libraries, func(path string) bool { return engineLibrary.MatchString(filepath.Base(path)) })
			if linksEngine || path != "" && IsServer(path) {
				parts.libraries = append(parts.libraries, libraries...)
				if path != "" {
					parts.add(path)
				}
			}
			libraries = nil
		}
	}
}

// readScripts looks for a server's path in the text of wrapper scripts, for where
// the loader says nothing: static programs, macOS, sudo.
func (e *Engine) readScripts(parts *parts) {
	for _, path := range parts.scripts {
		text := process.ScriptText(path)
		for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'=;()", r) }) {
			if IsServer(word) {
				if found := e.locate(os.ExpandEnv(word), parts.scripts); found != "" {
					parts.add(found)
				}
			}
		}
	}
}

// IsServer reports whether a program is named as a server would be.
func IsServer(path string) bool {
	return isLlama(path) || strings.Contains(filepath.Base(path), "server")
}

// locate finds the binary that a wrapper called by name, from whichever folder it
// had moved to: the server's, or that of one of the neighbours. It may return "".
func (e *Engine) locate(name string, neighbours []string) string {
	var candidates []string
	if path, err := process.FindProgram(name, e.query.Dir, process.Environment(e.query.Env)); err == nil {
		candidates = append(candidates, path)
	}
	for _, neighbour := range slices.DeleteFunc(slices.Clone(neighbours), belongsToMachine) {
		folder, base := filepath.Dir(neighbour), filepath.Base(name)
		candidates = append(candidates, filepath.Join(folder, name), filepath.Join(folder, base), filepath.Join(folder, "..", "bin", base))
	}
	if at := slices.IndexFunc(candidates, func(path string) bool { return process.KindOf(path) == process.Binary }); at >= 0 {
		return candidates[at]
	}
	return ""
}

// GPUSupport says whether an engine is meant to run on a GPU.
type GPUSupport int

// The kinds of build.
const (
	CPUBuild GPUSupport = iota
	// VulkanBuild is also how builds for the CPU are often packaged.
	VulkanBuild
	GPUBuild
)

func gpuSupportOf(libraries []string) (support GPUSupport) {
	for _, path := range libraries {
		switch name := filepath.Base(path); {
		case gpuLibrary.MatchString(name):
			return GPUBuild
		case strings.Contains(name, "vulkan"):
			support = VulkanBuild
		}
	}
	return support
}

// Expected reports whether running without a GPU would be a fault on this machine.
func (s GPUSupport) Expected() bool {
	if s != VulkanBuild {
		return s == GPUBuild
	}
	devices, _ := filepath.Glob("/dev/dri/renderD*")
	_, err := os.Stat("/dev/nvidiactl")
	return len(devices) > 0 || err == nil
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
