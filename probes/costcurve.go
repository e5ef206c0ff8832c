package probes

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"llamasweep/receipts"
)

// sample is two timed requests in a row, the second longer by whole batches. Whatever a
// request pays once is in both, so their difference is what batches cost inside a prompt.
type sample struct{ short, long receipts.Span }

// costCurve is what prefill costs along the text. A request takes an overhead and a time
// for each token, both of which rise in a straight line with the tokens before them.
type costCurve struct {
	overhead, token line // in ms
	// noise is twice the standard error of a prompt's cost, as a share of it. It is 0
	// while there are too few samples to tell.
	noise float64
}

type line struct{ start, slope float64 }

func (l line) at(height float64) float64 { return l.start + l.slope*height }

func middle(s receipts.Span) float64 { return float64(s.From) + float64(s.Tokens)/2 }

// fitCostCurve fits a curve to samples by least squares. It needs two at different heights.
func fitCostCurve(samples []sample) (c costCurve, ok bool) {
	if len(samples) < 2 {
		return c, false
	}
	const unit = 4096 // tokens; it keeps the columns of like size
	terms, times := mat.NewDense(2*len(samples), 4, nil), mat.NewVecDense(2*len(samples), nil)
	for i, s := range samples {
		weight := 1 / s.long.MS // errors grow with the time
		for j, span := range []receipts.Span{s.short, s.long} {
			tokens := weight * float64(span.Tokens) / unit
			terms.SetRow(2*i+j, []float64{weight, weight * float64(span.From) / unit, tokens, tokens * middle(span) / unit})
			times.SetVec(2*i+j, weight*span.MS)
		}
	}
	var fit mat.VecDense
	if fit.SolveVec(terms, times) != nil {
		return c, false
	}
	c.overhead = line{fit.AtVec(0), fit.AtVec(1) / unit}
	c.token = line{fit.AtVec(2) / unit, fit.AtVec(3) / unit / unit}
	if n := float64(len(samples)); n > 2 {
		var squares float64
		for _, s := range samples {
			squares += math.Pow(c.excess(s.long)*float64(s.long.Tokens)/s.long.MS, 2)
		}
		c.noise = 2 * math.Sqrt(squares/(n-2)/n)
	}
	return c, true
}

// tokensMS is the cost of the first tokens of the text by the line alone.
func (c costCurve) tokensMS(tokens int) float64 {
	return float64(tokens) * c.token.at(float64(tokens)/2)
}

// excess is how much longer than the line says each token of a span took.
func (c costCurve) excess(s receipts.Span) float64 {
	return (s.MS-c.overhead.at(float64(s.From)))/float64(s.Tokens) - c.token.at(middle(s))
}

// promptMS is the cost of the tokens of a prompt, without the request's overhead. The
// spans, which must not overlap, count as they were timed. Between two of them the cost
// follows the line, moved by the mean of their excesses, so a curve that bends is followed too.
func (c costCurve) promptMS(depth int, spans []receipts.Span) float64 {
	spans = slices.SortedFunc(slices.Values(spans), func(a, b receipts.Span) int { return a.From - b.From })
	ms, end, before := c.tokensMS(depth), 0, c.excess(spans[0])
	for _, s := range spans {
		excess := c.excess(s)
		ms += float64(s.From-end)*(before+excess)/2 + float64(s.Tokens)*excess
		end, before = s.From+s.Tokens, excess
	}
	return ms + float64(depth-end)*before
}
