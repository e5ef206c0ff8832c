package probes

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

// sample is two timed requests at one place in the text, the second longer by whole batches. Whatever a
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
	c.noise = c.scatter(samples[1:])
	return c, true
}

// scatter gives the noise from how far samples lie off a line of their own. The one at the
// start of the text must not be among them: the cost bends there, which is no noise.
func (c costCurve) scatter(samples []sample) float64 {
	n := float64(len(samples))
	if n < 3 {
		return 0
	}
	var heights, costs []float64
	for _, s := range samples {
		cost := c.token.at(middle(s.long)) + c.excess(s.long)
		heights, costs = append(heights, middle(s.long)), append(costs, cost)
	}
	start, slope := stat.LinearRegression(heights, costs, nil, false)
	var squares float64
	for i, height := range heights {
		squares += math.Pow(costs[i]-line{start, slope}.at(height), 2)
	}
	return 2 * math.Sqrt(squares/(n-2)/n) / stat.Mean(costs, nil)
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
