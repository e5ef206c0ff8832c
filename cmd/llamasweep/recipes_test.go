package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
)

// recipeFile is a sweep file on the page of recipes. Its first line is a comment with its name.
var recipeFile = regexp.MustCompile("(?ms)^```yaml\n(# (\\S+)\n.*?)^```")

// recipes says how to follow each recipe, by its heading.
var recipes = map[string]struct {
	// shows must match both what the recipe prints and the output on the page.
	shows string
	// follow runs the recipe's blocks of commands, where the reader does something
	// besides. It returns what they printed.
	follow func(w workspace, blocks []string) string
}{
	"Make my server faster": {shows: `what you run today|Keep what you have`},
	"Sweep overnight and resume": {shows: `leader, unconfirmed`, follow: func(w workspace, blocks []string) string {
		first := w.shell(blocks[0])
		first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		w.must(first.Start())
		w.await("a measurement", func() bool { return len(w.measured("night.results")) > 0 })
		w.must(syscall.Kill(-first.Process.Pid, syscall.SIGINT))
		_ = first.Wait() // the shell ends with the signal
		w.awaitNoProcess()
		return w.runShell(blocks[1])
	}},
	"Upstream against a fork": {shows: `fork against upstream`},
	"After a pull": {shows: `previous\s+build`, follow: func(w workspace, blocks []string) string {
		w.linkEngine("llama.cpp", enginetest.Builds[2])
		w.runShell(blocks[0])
		w.linkEngine("llama.cpp", enginetest.Newest)
		return w.runShell(blocks[1])
	}},
	"Serve an agent":        {shows: `turn`},
	"Choose a quantization": {shows: `KL`},
}

// TestRecipes follows docs/recipes.md word for word, in a home folder that has tiny
// models and real servers where the page expects the reader's own.
func TestRecipes(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	sections := strings.Split(string(page), "\n## ")[1:]
	if len(sections) != len(recipes) {
		t.Errorf("the page has %d recipes, want %d", len(sections), len(recipes))
	}
	for _, section := range sections {
		heading, text, _ := strings.Cut(section, "\n")
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			recipe, known := recipes[heading]
			if !known {
				t.Fatal("add this recipe to the table")
			}
			w := newHome(t)
			for _, file := range recipeFile.FindAllStringSubmatch(text, -1) {
				w.write(file[2], file[1])
			}
			var blocks []string
			for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
				blocks = append(blocks, block[1])
			}
			var printed string
			if recipe.follow != nil {
				printed = recipe.follow(w, blocks)
			} else {
				printed = w.runShell(strings.Join(blocks, ""))
			}
			_, shown, _ := strings.Cut(text, "```text\n")
			shown, _, _ = strings.Cut(shown, "```")
			if shows := regexp.MustCompile(recipe.shows); !shows.MatchString(printed) || !shows.MatchString(shown) {
				t.Errorf("%q must match the page's output, and this:\n%s", shows, printed)
			}
		})
	}
}

// newHome makes the files that the recipes take for granted.
func newHome(t *testing.T) workspace {
	w := newWorkspace(t, "")
	w.must(os.Mkdir(w.path("models"), 0o755))
	tiny := synth.Plain()
	tiny.Layers, tiny.Width, tiny.HeadWidth, tiny.Heads, tiny.KVHeads = 1, 64, 32, 1, 1
	for i, name := range []string{"coder", "coder-F16", "coder-Q8_0", "coder-Q4_0"} {
		tiny.Seed = uint64(i)
		_, err := tiny.Write(w.path("models/" + name + ".gguf"))
		w.must(err)
	}
	w.linkEngine("llama.cpp", enginetest.Newest)
	w.linkEngine("fork", enginetest.Builds[2])
	command := fmt.Sprintf("%[1]s/llama.cpp/build/bin/llama-server -m %[1]s/models/coder.gguf -c 1024", w.dir)
	w.write("start-server.sh", command+"\n")
	w.write("config.yaml", "models:\n  coder:\n    cmd: "+command+" --port ${PORT}\n")
	return w
}

// linkEngine makes a pinned build the one that is built in a checkout of that name.
func (w workspace) linkEngine(checkout string, build int) {
	bin := w.path(checkout + "/build/bin")
	w.must(os.RemoveAll(bin))
	w.must(os.MkdirAll(filepath.Dir(bin), 0o755))
	w.must(os.Symlink(filepath.Dir(enginetest.Server(w.T, build)), bin))
}

// shell returns a command that runs shell text with the workspace as its home. Its
// servers compute on one thread, since several that spin crawl on a busy machine.
func (w workspace) shell(text string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), "bash", "-e", "-o", "pipefail", "-c", text)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), "HOME="+w.dir, "OMP_THREAD_LIMIT=1",
		"PATH="+w.path("llama.cpp/build/bin")+":"+os.Getenv("PATH"))
	return cmd
}

// runShell runs shell text, which must succeed, and returns its standard output.
func (w workspace) runShell(text string) string {
	w.Helper()
	cmd, log := w.shell(text), new(strings.Builder)
	cmd.Stderr = log
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", text, err, out, log)
	}
	return string(out)
}
