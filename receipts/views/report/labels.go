package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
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

// toneClasses name each tone's class in the style sheet.
var toneClasses = map[plaintext.Tone]string{plaintext.Good: "good", plaintext.Bad: "bad", plaintext.Warn: "warn", plaintext.Idle: "idle"}

// shortOutcomes are for the outcomes whose names do not fit in a tile.
var shortOutcomes = map[receipts.Outcome]string{receipts.OutOfMemory: "OOM", receipts.Unsupported: "n/a"}

func outcomeCell(outcome receipts.Outcome) cell {
	return cell{Text: string(outcome), Class: toneClasses[ranking.OutcomeTone(outcome)]}
}
