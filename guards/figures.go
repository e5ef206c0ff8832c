package guards

import (
	"math"

	"llamasweep/receipts"
)

// A figure that may be unknown is a *float64, here as in receipts. sum, highest
// and lowest pass over an unknown operand; minus does not.

const mib = 1 << 20

func sum(a, b *float64) *float64     { return merge(a, b, func(x, y float64) float64 { return x + y }) }
func highest(a, b *float64) *float64 { return merge(a, b, math.Max) }
func lowest(a, b *float64) *float64  { return merge(a, b, math.Min) }

func merge(a, b *float64, both func(x, y float64) float64) *float64 {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(both(*a, *b))
}

// orZero returns zero for an unknown figure.
func orZero(a *float64) *float64 { return new(receipts.Or(a, 0)) }

func minus(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}

func divide(a *float64, divisor float64) *float64 {
	if a == nil {
		return nil
	}
	return new(*a / divisor)
}

func above(a *float64, limit float64) bool { return a != nil && *a > limit }

// rounded keeps one decimal, and never less than zero.
func rounded(a *float64) *float64 {
	if a == nil {
		return nil
	}
	return new(max(0, math.Round(*a*10)/10))
}
