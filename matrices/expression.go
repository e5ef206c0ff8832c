package matrices

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

const maxExpressionBytes = 2000

// kind is a set of the types that a name's values have.
type kind uint8

const (
	numberKind kind = 1 << iota
	textKind
	switchKind
)

// expressionNames holds the names that an expression may use.
type expressionNames struct {
	kinds   map[string]kind
	axes    map[string][]string
	engines []string
}

var outcomes = []string{"pending", "ok", "out_of_memory", "guard", "crashed", "timeout", "invalid", "unsupported", "pruned"}

func newExpressionNames() *expressionNames {
	e := &expressionNames{
		kinds: map[string]kind{"engine": textKind, "name": textKind, "case": textKind, "outcome": textKind, "baseline": switchKind},
		axes:  map[string][]string{},
	}
	for name, s := range askedValues {
		e.kinds[name] = s.kind
	}
	return e
}

// add makes an axis known by a name without dashes: --cache-reuse is cache_reuse.
func (e *expressionNames) add(axis, value string) {
	name := strings.ReplaceAll(strings.TrimLeft(axis, "-"), "-", "_")
	if !slices.Contains(e.axes[name], axis) {
		e.axes[name] = append(e.axes[name], axis)
	}
	switch {
	case value == receipts.FitValue && takesFit(axis): // it will be a number
	case value == "true" || value == "false":
		e.kinds[name] |= switchKind
	case math.IsNaN(numberOf(value)):
		e.kinds[name] |= textKind
	default:
		e.kinds[name] |= numberKind
	}
}

// quotedOrTokens matches strings too, so that a k inside one is left alone.
var quotedOrTokens = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\b\d+(?:\.\d+)?[kK]\b`)

func (e *expressionNames) compile(text string) (*Selector, error) {
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", maxExpressionBytes)
	}
	source := quotedOrTokens.ReplaceAllStringFunc(text, func(match string) string {
		if tokens, err := parseTokens(match); err == nil {
			return strconv.Itoa(tokens)
		}
		return match
	})
	_, err := parser.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("cannot read %q: %s; it should look like: context > 64k && kv == \"f16\"", text, message(err))
	}
	b := &binder{expressionNames: e, bound: map[ast.Node]int{}}
	program, err := expr.Compile(source, expr.Env(&arguments{}), expr.AsBool(), expr.DisableAllBuiltins(), expr.Patch(b))
	b.checkNames()
	if len(b.mistakes) > 0 {
		return nil, fmt.Errorf("in %q: %s", text, strings.Join(b.mistakes, "; "))
	} else if err != nil {
		return nil, fmt.Errorf("in %q: %s", text, strings.NewReplacer("float64", "number", "string", "text").Replace(message(err)))
	}
	return &Selector{program, b.inputs}, nil
}

// message leaves out the library's drawing of the source.
func message(err error) string {
	if located := (*file.Error)(nil); errors.As(err, &located) {
		return located.Message
	}
	return err.Error()
}

// binder replaces each name in an expression with its place in arguments. It
// visits children before their parent.
type binder struct {
	*expressionNames
	inputs   []input
	bound    map[ast.Node]int // the input that a replaced node reads
	mistakes []string
}

// Visit implements ast.Visitor.
func (b *binder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		b.inputs = append(b.inputs, input{})
		b.bind(node, len(b.inputs)-1, n.Value, numberKind)
	case *ast.MemberNode: // env.NAME
		if property, ok := n.Property.(*ast.StringNode); ok {
			if i, ok := b.bound[n.Node]; ok {
				b.bind(node, i, b.inputs[i].name+"."+property.Value, numberKind)
			}
		}
	case *ast.BinaryNode:
		b.compare(&n.Left, n.Operator, n.Right)
		b.compare(&n.Right, n.Operator, n.Left)
	}
}

// bind makes node read input i: as the wanted kind, if the name has such values.
func (b *binder) bind(node *ast.Node, i int, name string, wanted kind) {
	if kinds := b.kinds[name]; kinds&wanted == 0 {
		wanted = kinds & -kinds // the first kind in the set
	}
	b.inputs[i] = input{name, b.axes[name], wanted}
	field := map[kind]string{0: "Number", numberKind: "Number", textKind: "Text", switchKind: "Switch"}[wanted]
	ast.Patch(node, &ast.MemberNode{Node: &ast.IdentifierNode{Value: field}, Property: &ast.IntegerNode{Value: i}})
	b.bound[*node] = i
}

// compare lets a name with mixed values, such as 20 and all, take the kind of
// what it is compared with, and catches a value that can never match.
func (b *binder) compare(side *ast.Node, operator string, other ast.Node) {
	i, ok := b.bound[*side]
	if !ok {
		return
	}
	name, literals := b.inputs[i].name, []ast.Node{other}
	if list, ok := other.(*ast.ArrayNode); ok {
		literals = list.Nodes
	}
	for _, literal := range literals {
		switch literal := literal.(type) {
		case *ast.BoolNode:
			b.bind(side, i, name, switchKind)
		case *ast.StringNode:
			b.bind(side, i, name, textKind)
			if slices.Contains([]string{"==", "!=", "in"}, operator) && literal.Value != "" {
				b.checkValue(name, literal.Value)
			}
		}
	}
}

func (b *binder) checkValue(name, value string) {
	valid := map[string][]string{"engine": b.engines, "outcome": outcomes}[name]
	switch usual, err := checkAxis(name, value); {
	case len(valid) > 0 && !slices.Contains(valid, value):
		b.mistakes = append(b.mistakes, fmt.Sprintf("no %s is called %q%s", name, value, Suggest(value, valid)))
	case err != nil:
		b.mistakes = append(b.mistakes, err.Error())
	case usual != value:
		b.mistakes = append(b.mistakes, fmt.Sprintf("%s is never %q; write %q", name, value, usual))
	}
}

func (b *binder) checkNames() {
	for _, in := range b.inputs {
		if in.kind != 0 {
			continue
		}
		advice := Suggest(in.name, slices.Sorted(maps.Keys(b.kinds)))
		if usual := settings.AxisNicknamed(in.name); usual != "" {
			advice = Suggest(usual, []string{usual})
		} else if !strings.HasSuffix(advice, "?") || slices.Contains(slices.Concat(settings.KVTypes, outcomes, b.engines), in.name) {
			advice = fmt.Sprintf("; if it is a value, quote it: %q", in.name)
		}
		b.mistakes = append(b.mistakes, fmt.Sprintf("unknown name %s%s", in.name, advice))
	}
}
