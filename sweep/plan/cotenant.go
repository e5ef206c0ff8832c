package plan

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/launcher/process"
	"llamasweep/receipts/secrets"
)

var (
	scriptName = regexp.MustCompile(`\.(sh|bash|py|js|mjs|ts|rb|pl|lua|jar)$`)
	// notInputFlag matches the flags whose file is written, or holds a secret.
	notInputFlag = regexp.MustCompile(`(?i)^-(o|of)$|^-(.*[-_])?(log|out|output|save|dump|pid|key|token|secret)(file)?($|[-_])`)
)

// identifyCoTenant works out what the alongside command adds to each case's id: its
// text without credentials, and the content of the files that it runs or reads.
func (p *planner) identifyCoTenant() error {
	p.coTenant = secrets.TextWithoutCredentials(p.Sweep.Alongside)
	for _, path := range inputsOfShell(p.Sweep.Alongside, p.Sweep.Dir) {
		file, err := p.hasher.File(path)
		if err != nil {
			return err
		}
		p.coTenant += "\n" + file.SHA256
		p.coTenantFiles = append(p.coTenantFiles, file)
	}
	return nil
}

// inputsOfShell returns the files that shell text, run in dir, names as its inputs.
// A file that it writes must not be among them, or no run could be resumed. So these
// are left out: the target of a redirection or of a flag such as --output, and a
// command's last argument, unless that is a program, a script or a model.
func inputsOfShell(text, dir string) []string {
	files := shellFiles{dir: dir}
	files.scan(text)
	return slices.DeleteFunc(files.read, func(path string) bool { return slices.Contains(files.written, path) })
}

// shellFiles gathers the existing files that shell text names, by absolute path.
type shellFiles struct {
	dir           string // follows cd
	read, written []string
}

func (f *shellFiles) scan(text string) {
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return // sh will refuse it too
	}
	config := &expand.Config{Env: expand.FuncEnviron(os.Getenv)}
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			if name, err := expand.Literal(config, node.Word); err == nil {
				f.add(name, node.Op == syntax.RdrIn)
			}
		case *syntax.CallExpr:
			var argv []string
			for _, word := range node.Args {
				fields, _ := expand.Fields(config, word) // a $(command) is not run, and names nothing
				argv = append(argv, fields...)
			}
			f.scanCommand(argv)
		}
		return true
	})
}

func (f *shellFiles) scanCommand(argv []string) {
	for i, word := range argv {
		flag := ""
		if i > 0 {
			flag = argv[i-1]
		}
		if name, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(name, "-") {
			flag, word = name, value
		}
		switch {
		case flag == "cd":
			f.dir = process.Absolute(f.dir, word)
		case flag == "-c" && strings.HasSuffix(argv[0], "sh"):
			f.scan(word)
		case i == 0 && !strings.Contains(word, "/"):
			// Compiled programs on PATH change with every update of the system.
			if path, err := exec.LookPath(word); err == nil && scriptName.MatchString(path) {
				f.add(path, true)
			}
		case notInputFlag.MatchString(flag):
			f.add(word, false)
		case i < len(argv)-1 || isCodeOrModel(process.Absolute(f.dir, word)):
			f.add(word, true)
		}
	}
}

func (f *shellFiles) add(name string, isInput bool) {
	path := filepath.Clean(process.Absolute(f.dir, name))
	if !process.IsFile(path) || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/sys/") {
		return
	}
	if !isInput {
		f.written = append(f.written, path)
	} else if !slices.Contains(f.read, path) {
		f.read = append(f.read, path)
	}
}

func isCodeOrModel(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil || scriptName.MatchString(path) || filepath.Ext(path) == ".gguf"
}
