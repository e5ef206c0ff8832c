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

// tokens spells a count with k where that is exact.
func tokens(n int) string {
	if n >= 1024 && n%512 == 0 {
		return strconv.FormatFloat(float64(n)/1024, 'f', -1, 64) + "k"
	}
	return strconv.Itoa(n)
}

func figure(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 0:
		return "-" + figure(-value)
	}
	return plaintext.Number(&value)
}

// exact is figure for what may be a count.
func exact(value float64) string {
	if value == math.Trunc(value) {
		return whole(value)
	}
	return figure(value)
}

func whole(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) }

func count(n int) cell { return number(new(float64(n)), whole) }

// depth is a cell that stays blank for a probe without depths.
func depth(n int) cell {
	return number(receipts.Known(float64(n), n > 0), func(float64) string { return tokens(n) })
}

func percent(share float64) string { return whole(100*share) + "%" }

// change spells a ratio as a signed percentage, or from twice on as a multiple.
func change(ratio float64) string {
	if ratio >= 2 {
		return fmt.Sprintf("%.1f×", ratio)
	}
	if math.Abs(ratio-1) < 0.0995 {
		return fmt.Sprintf("%+.1f%%", 100*(ratio-1))
	}
	return fmt.Sprintf("%+.0f%%", 100*(ratio-1))
}

func size(mib float64) string {
	if mib < 1000 {
		return figure(mib) + " MiB"
	}
	return figure(mib/1024) + " GiB"
}

// plural counts a noun.
func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return strconv.Itoa(n) + " " + noun + "s"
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
			card += " " + whole(*gpu.VRAMMiB/1024) + " GiB"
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
		host += fmt.Sprintf(", %s, %s GiB RAM", plural(m.Cores, "core"), whole(m.RAMMiB/1024))
	}
	return join("; ", gpus(m), host)
}

// looks give an outcome's class, and its short form where it needs one.
var looks = map[receipts.Outcome]struct{ class, short string }{
	receipts.OK:          {class: "good"},
	receipts.OutOfMemory: {"bad", "OOM"},
	receipts.Crashed:     {class: "bad"},
	receipts.Guard:       {class: "warn"},
	receipts.Timeout:     {class: "warn"},
	receipts.Invalid:     {class: "warn"},
	receipts.Unsupported: {"idle", "n/a"},
}

func outcomeCell(outcome receipts.Outcome) cell {
	return cell{Text: string(outcome), Class: cmp.Or(looks[outcome].class, "idle")}
}
