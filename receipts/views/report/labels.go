package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
)

// exact is plaintext.Figure for what may be a count.
func exact(value float64) string {
	if value == math.Trunc(value) {
		return plaintext.Whole(value)
	}
	return plaintext.Figure(value)
}

func count(n int) cell { return number(new(float64(n)), plaintext.Whole) }

// depth is a cell that stays blank for a probe without depths.
func depth(n int) cell {
	return number(receipts.Known(float64(n), n > 0), func(float64) string { return plaintext.Tokens(n) })
}

func size(mib float64) string {
	if mib < 1000 {
		return plaintext.Figure(mib) + " MiB"
	}
	return plaintext.Figure(mib/1024) + " GiB"
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

func gpus(m receipts.Machine) string {
	var cards []string
	for _, gpu := range m.GPUs {
		card := gpu.Name
		if gpu.VRAMMiB != nil {
			card += " " + plaintext.Whole(*gpu.VRAMMiB/1024) + " GiB"
		}
		cards = append(cards, card)
	}
	if n := len(cards); n > 1 && len(slices.Compact(slices.Clone(cards))) == 1 {
		return strconv.Itoa(n) + " × " + cards[0]
	}
	return strings.Join(cards, " + ")
}

func hardware(m receipts.Machine) string {
	host := m.CPU
	if m.Cores > 0 {
		host += fmt.Sprintf(", %s, %s GiB RAM", plaintext.Plural(m.Cores, "core"), plaintext.Whole(m.RAMMiB/1024))
	}
	return join("; ", gpus(m), host)
}

// outcomeStyles give an outcome's class, and its short form where it needs one.
var outcomeStyles = map[receipts.Outcome]struct{ class, short string }{
	receipts.OK:          {class: "good"},
	receipts.OutOfMemory: {"bad", "OOM"},
	receipts.Crashed:     {class: "bad"},
	receipts.Guard:       {class: "warn"},
	receipts.Timeout:     {class: "warn"},
	receipts.Invalid:     {class: "warn"},
	receipts.Unsupported: {"idle", "n/a"},
}

func outcomeCell(outcome receipts.Outcome) cell {
	return cell{Text: string(outcome), Class: cmp.Or(outcomeStyles[outcome].class, "idle")}
}
