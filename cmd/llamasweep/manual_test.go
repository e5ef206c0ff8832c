package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"llamasweep/internal/enginetest"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```(?:sh|bash|console)\n(.*?)^ *```")
	codeSpan   = regexp.MustCompile("`(llamasweep [^`\n]+)`")
	// invocation ends at a redirection, a pipe, another command or a comment.
	invocation = regexp.MustCompile(`(?m)(?:^|[ /])llamasweep ([a-z](?:'[^']*'|"[^"]*"|[^'"\n>|&;#])*)`)
)

// examples returns the arguments of each llamasweep command in some shell text.
func examples(t *testing.T, text string) (all [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		args, err := shell.Fields(match[1], nil)
		if err != nil {
			t.Fatalf("%s: %v", match[0], err)
		}
		all = append(all, args)
	}
	return all
}

// checkUsage holds arguments to the real commands. A command's name alone is a mention.
func checkUsage(args []string) error {
	root := &cobra.Command{Use: "llamasweep"}
	root.AddCommand(commands()...)
	root.InitDefaultCompletionCmd(args...)
	cmd, rest, err := root.Find(args)
	if err != nil || len(rest) == 0 {
		return err
	}
	cmd.InitDefaultHelpFlag()
	return errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

// TestManualCommands checks every command line in the manual and the help, and runs
// those of the manual that read sweep.yaml's results.
func TestManualCommands(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.write("sweep.yaml", fmt.Sprintf(`model: m.gguf
engines: {old: %q, new: %q}
args: -t 1
matrix: {context: 128k, kv: [f16, q8_0]}
probes: {speed: {depths: [256], generate: 8, repeats: 1}}
`, enginetest.Server(t, enginetest.Builds[0]), enginetest.Server(t, enginetest.Newest)))
	w.run("run", "sweep.yaml")
	ran := 0
	for _, page := range manualPages() {
		text, err := os.ReadFile(page)
		w.must(err)
		for _, code := range append(shellBlock.FindAllSubmatch(text, -1), codeSpan.FindAllSubmatch(text, -1)...) {
			for _, args := range examples(t, string(code[1])) {
				if err := checkUsage(args); err != nil {
					t.Errorf("%s: %q: %v", page, args, err)
				} else if readsResults(page, args) {
					w.run(args...)
					ran++
				}
			}
		}
	}
	if ran == 0 {
		t.Error("found no command to run")
	}
	for _, cmd := range commands() {
		for _, args := range examples(t, cmd.Example) {
			if err := checkUsage(args); err != nil {
				t.Errorf("the help of %s: %q: %v", cmd.Name(), args, err)
			}
		}
	}
}

// readsResults leaves out --check, whose exit status depends on timing, and the page
// whose sweep is an outside benchmark.
func readsResults(page string, args []string) bool {
	return slices.Contains([]string{"plan", "status", "report", "compare", "export", "verify"}, args[0]) &&
		slices.Contains(args, "sweep.yaml") && !slices.Contains(args, "--check") && filepath.Base(page) != "outside.md"
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	// notInAnchor is what a heading loses in its anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// TestManualLinks follows every link from one page of the manual to another.
func TestManualLinks(t *testing.T) {
	for _, page := range manualPages() {
		text, _ := os.ReadFile(page)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			path := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
			_, err := os.Stat(path)
			target, _ := os.ReadFile(path) // empty for a folder
			anchors := []string{""}
			for _, h := range heading.FindAllStringSubmatch(string(target), -1) {
				anchors = append(anchors, strings.ReplaceAll(strings.ToLower(notInAnchor.ReplaceAllString(h[1], "")), " ", "-"))
			}
			if err != nil || !slices.Contains(anchors, match[2]) {
				t.Errorf("%s: the link %s leads nowhere", page, match[0])
			}
		}
	}
}

func manualPages() []string {
	top, _ := filepath.Glob("../../*.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	return append(top, pages...)
}
