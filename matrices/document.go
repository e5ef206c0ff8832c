package matrices

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Aliases may make a file this much larger and deeper, and no more.
const (
	maxExpandedBytes = 4 * MaxFileBytes
	maxNesting       = 32
)

// document parses data into a tree without aliases, merge keys or repeated keys.
// It returns nil if the file cannot be read any further.
func (r *reader) document(data []byte) *yaml.Node {
	// A file copied from a web page has no-break spaces, and may have kept its fence.
	data = fence.ReplaceAll(bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" ")), nil)
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			r.fail(0, "the file is empty; a sweep needs at least \"model: FILE.gguf\"")
			return nil
		case errors.Is(err, io.EOF):
			if r.bytesLeft = maxExpandedBytes; !r.expandsWithinLimits(root, 0) {
				return nil
			}
			return r.flatten(root)
		case err != nil:
			r.syntaxError(err)
			return nil
		case isNull(next.Content[0]):
		case root != nil:
			r.fail(next.Line, "a second YAML document starts here; a file holds one sweep")
			return nil
		default:
			root = next.Content[0]
		}
	}
}

var (
	fence       = regexp.MustCompile("(?m)^```\\w*")
	syntaxPlace = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// syntaxAdvice pairs a part of the YAML library's message with its usual cause.
var syntaxAdvice = [][2]string{
	{"escape", "write text with backslashes in 'single quotes'"},
	{"hexdecimal", "write text with backslashes in 'single quotes'"},
	{"cannot start any token", "indent with spaces, not tabs, and quote a value that starts with %, @ or `"},
	{"tab character", "indent with spaces, not tabs"},
	{"mapping values are not allowed", "check the indentation, and quote a value that holds \": \""},
	{"expected ',' or", "close the bracket, and quote values that hold [ ] { } or a comma"},
	{"did not find expected", "check the indentation below this line, and quote the whole of a value that starts with a quote or a bracket"},
	{"could not find expected ':'", "write \"key: value\", with a space after the colon"},
	{"UTF-8", "save the file as UTF-8"},
	{"control characters", "save the file as plain UTF-8 text"},
}

func (r *reader) syntaxError(err error) {
	cause, line := err.Error(), 0
	if place := syntaxPlace.FindStringSubmatch(cause); place != nil {
		line, _ = strconv.Atoi(place[1]) // 0 when the library names none
		cause = cause[len(place[0]):]
	}
	for _, advice := range syntaxAdvice {
		if strings.Contains(cause, advice[0]) {
			cause += "; " + advice[1]
			break
		}
	}
	r.fail(line, "not valid YAML: %s", cause)
}

// expandsWithinLimits measures the tree as it will be once aliases are followed.
func (r *reader) expandsWithinLimits(node *yaml.Node, depth int) bool {
	r.bytesLeft -= 2 + len(node.Value)
	switch {
	case r.bytesLeft < 0:
		r.fail(node.Line, "aliases expand the file beyond the limit of %d MiB", maxExpandedBytes>>20)
		return false
	case depth > maxNesting:
		r.fail(node.Line, "nested beyond the limit of %d levels, or an alias refers to itself", maxNesting)
		return false
	case node.Kind == yaml.AliasNode:
		return r.expandsWithinLimits(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if !r.expandsWithinLimits(child, depth+1) {
			return false
		}
	}
	return true
}

// flatten resolves aliases and merge keys in place.
func (r *reader) flatten(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias // anchors come first, so it is already flat
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		r.fail(node.Line, "YAML reads a leading ! as a tag; put the value in quotes")
	}
	for i, child := range node.Content {
		node.Content[i] = r.flatten(child)
	}
	if node.Kind == yaml.MappingNode {
		r.merge(node)
	}
	return node
}

// merge replaces each << with the pairs that it names. A mapping's own keys win.
func (r *reader) merge(mapping *yaml.Node) {
	first := map[string]*yaml.Node{}
	for key := range pairs(mapping) {
		if earlier := first[key.Value]; earlier != nil {
			r.fail(key.Line, "%q is already set on line %d", key.Value, earlier.Line)
			continue
		}
		first[key.Value] = key
	}
	var content []*yaml.Node
	for key, value := range pairs(mapping) {
		if key.Tag != "!!merge" {
			content = append(content, key, value)
			continue
		}
		for _, source := range items(value) {
			for key, value := range r.mapping(source, "<<") {
				if first[key.Value] == nil {
					first[key.Value] = key
					content = append(content, key, value)
				}
			}
		}
	}
	mapping.Content = content
}

func pairs(mapping *yaml.Node) func(yield func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// items treats a single value as a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case isNull(node):
		return nil
	}
	return []*yaml.Node{node}
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }
