package matrices

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/receipts"
)

var (
	flagWithValue = regexp.MustCompile(`^--?[A-Za-z][\w-]* +\S`)
	// typography is what word processors and web pages make of flags and quotes.
	typography    = regexp.MustCompile(`(?:^|\s)([–—−‑“‘])`)
	placeholder   = regexp.MustCompile(`(?:^|[^$])\{([A-Za-z_][\w.]*)\}`)
	variable      = regexp.MustCompile(`\$(?:\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*(?::-[^}]*)?\})`)
	variableName  = whole(`[A-Za-z_]\w*`)
	commentedFlag = regexp.MustCompile(`#.*\s--?[A-Za-z]`)

	errJoinedComment = errors.New("YAML joins these lines, so a # comment would hide the flags after it; start the text with | instead of > or a quote")
)

// words reads a command line. Text is split as a shell would; each item of a
// list is one word, as typed but for a leading ~.
func (r *reader) words(node *yaml.Node, path string) (words receipts.Words) {
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			word, _ := r.scalar(item, path)
			if item.Style == 0 && flagWithValue.MatchString(word) {
				r.fail(item.Line, "%s: each item of a list is one word; give %s and its value an item each, or quote the item",
					path, strings.Fields(word)[0])
			}
			words = append(words, expandHome(word))
		}
	} else if !isNull(node) {
		text, _ := r.scalar(node, path)
		var err error
		words, err = splitWords(text, node.Style == yaml.LiteralStyle)
		r.check(node.Line, path, err)
	}
	r.notePlaceholders(words...)
	return words
}

func (r *reader) notePlaceholders(words ...string) {
	for _, name := range placeholdersIn(words) {
		r.placeholders[name] = true
	}
}

func placeholdersIn(words []string) (names []string) {
	for _, word := range words {
		for _, match := range placeholder.FindAllStringSubmatch(word, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// splitWords expands quotes, ~ and variables. It matches no file names and runs
// nothing. Comments are safe only if YAML kept the text's lines.
func splitWords(text string, keptLines bool) ([]string, error) {
	var fields []string
	end := 0 // of the last word
	hidesWords := func(gap string) bool { return !keptLines && commentedFlag.MatchString(gap) }
	config := &expand.Config{Env: expand.FuncEnviron(os.Getenv), NoUnset: true}
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, fmt.Errorf("cannot split it as a shell would (%w); quote any word that holds ( ) | & ; < or >", err)
		}
		if hidesWords(text[end:word.Pos().Offset()]) {
			return nil, errJoinedComment
		}
		end = int(word.End().Offset())
		// YAML joins lines, which leaves the backslash that continued one before a space.
		if first, ok := word.Parts[0].(*syntax.Lit); ok {
			if first.Value = strings.TrimPrefix(first.Value, `\ `); first.Value == "" && len(word.Parts) == 1 {
				continue
			}
		}
		if err := checkWord(word); err != nil {
			return nil, err
		}
		more, err := expand.Fields(config, word)
		if unset := (expand.UnsetParameterError{}); errors.As(err, &unset) {
			return nil, unsetError(unset.Node.Param.Value)
		} else if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	if hidesWords(text[end:]) {
		return nil, errJoinedComment
	}
	return fields, nil
}

// checkWord refuses what a shell would turn into something that was not meant.
func checkWord(word *syntax.Word) (err error) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			err = errors.New("commands in $(…) or backticks are never run; write the value, or use a $VARIABLE")
		case *syntax.ParamExp:
			if node.Repl != nil || node.Exp != nil && node.Exp.Op != syntax.DefaultUnsetOrNull {
				err = errors.New("a variable is written $NAME, ${NAME} or ${NAME:-fallback}")
			}
		}
		return err == nil
	})
	for _, part := range word.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			if match := typography.FindStringSubmatch(literal.Value); match != nil {
				return fmt.Errorf("holds the typographic character %+q; retype it as a plain dash or quote", match[1])
			}
		}
	}
	if HasBraceList(*word) {
		return errors.New("a shell would split the word with {…,…} into several; put it in single quotes")
	}
	return err
}

// HasBraceList reports whether a shell would make several words of one, as of a{1,2}.
func HasBraceList(word syntax.Word) bool {
	return syntax.SplitBraces(&word) && slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		_, isList := part.(*syntax.BraceExp)
		return isList
	})
}

func unsetError(name string) error {
	return fmt.Errorf("the variable $%s is not set; export it before running llamasweep", name)
}

func expandHome(text string) string {
	if home, err := os.UserHomeDir(); err == nil && (text == "~" || strings.HasPrefix(text, "~/")) {
		return home + text[1:]
	}
	return text
}

// expandText expands ~, $NAME, ${NAME} and ${NAME:-fallback} in a value that is
// not split. $$ is a dollar sign.
func expandText(text string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(expandHome(text), func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		name, fallback, hasFallback := strings.Cut(strings.Trim(reference, "${}"), ":-")
		value, ok := os.LookupEnv(name)
		if hasFallback {
			return cmp.Or(value, fallback)
		} else if !ok {
			err = unsetError(name)
		}
		return value
	})
	return expanded, err
}

func resolvePath(text, dir string) (string, error) {
	path, err := expandText(strings.TrimSpace(text))
	switch {
	case err != nil:
		return "", err
	case path == "":
		return "", errors.New("the path is empty")
	case filepath.IsAbs(path):
		return path, nil
	}
	return filepath.Join(dir, path), nil
}

func (e *Env) decode(r *reader, node *yaml.Node, path string) {
	*e = Env{}
	for key, value := range r.mapping(node, path) {
		if !variableName.MatchString(key.Value) {
			name, _, _ := strings.Cut(key.Value, "=")
			r.fail(key.Line, "%s: write %q as \"NAME: value\", with only letters, digits and _ in the name", path, name)
			continue
		}
		text, _ := r.scalar(value, join(path, key.Value))
		text, err := expandText(text)
		r.check(value.Line, join(path, key.Value), err)
		r.notePlaceholders(text)
		(*e)[key.Value] = text
	}
}
