package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts/stats"
	"llamasweep/receipts/views/plaintext"
)

// mean is the geometric mean of a figure over the trials.
func mean(trials []*trial, figure func(*trial) float64) float64 {
	var values []float64
	for _, t := range trials {
		values = append(values, figure(t))
	}
	return stat.GeometricMean(values, nil)
}

// writeTimes prints the seconds for the whole matrix, and for each case that the other
// programs ran.
func (b *bench) writeTimes(trials []*trial) {
	header, sampled := []string{"cases", ">llamasweep"}, b.spread(b.peerCases)
	var peers []string
	if len(sampled) > 0 {
		for _, peer := range b.peers() {
			header, peers = append(header, ">"+peer.name), append(peers, peer.name)
		}
	}
	row := func(title string, ours float64, theirs func(peer string) float64) []string {
		cells := []string{title, fmt.Sprintf("%.1f", ours)}
		for _, peer := range peers {
			cells = append(cells, fmt.Sprintf("%.1f (%.2fx)", theirs(peer), theirs(peer)/ours))
		}
		return cells
	}
	peerSeconds := func(peer string, p point) float64 {
		return mean(trials, func(t *trial) float64 { return t.peers[peer][p] })
	}
	all := len(b.cases())
	perCase := func(peer string) (seconds float64) {
		for _, p := range sampled {
			seconds += peerSeconds(peer, p) / float64(len(sampled))
		}
		return seconds
	}
	rows := [][]string{
		row(fmt.Sprint("all ", all), mean(trials, func(t *trial) float64 { return t.sweep.seconds }), func(peer string) float64 { return float64(all) * perCase(peer) }),
		row("each after the first", mean(trials, func(t *trial) float64 { return stat.Mean(t.sweep.laterSeconds, nil) }), perCase),
	}
	for _, p := range sampled {
		ours := mean(trials, func(t *trial) float64 { return t.sweep.caseSeconds[p] })
		rows = append(rows, row(p.String(), ours, func(peer string) float64 { return peerSeconds(peer, p) }))
	}
	fmt.Printf("\nSeconds to the same table. The other programs' first two rows are scaled from the %d cases below them.\n", len(sampled))
	plaintext.WriteTable(os.Stdout, header, rows)
	fmt.Printf("The engine took %.1f%% of llamasweep's time.\n", 100*mean(trials, func(t *trial) float64 { return t.sweep.engineSeconds / t.sweep.seconds }))
}

// writeAgreement prints how much faster the sweep's figures are than those of fresh prompts.
func (b *bench) writeAgreement(trials []*trial) {
	var rows [][]string
	var sampledPrefill, borrowedDecode []float64 // one for each launch, whose depths err together
	for _, p := range b.spread(b.freshCases) {
		for _, t := range trials {
			if ours, fresh := t.sweep.firstRepeat(p, slices.Max(b.depths)), t.fresh.firstRepeat(p, slices.Max(b.depths)); ours.Method == "sampled" {
				sampledPrefill, borrowedDecode = append(sampledPrefill, ours.PrefillTPS/fresh.PrefillTPS), append(borrowedDecode, ours.DecodeTPS/fresh.DecodeTPS)
			}
		}
		for _, depth := range b.depths {
			var prefill, decode []float64
			var methods []string
			same := 0
			for _, t := range trials {
				ours, fresh := t.sweep.firstRepeat(p, depth), t.fresh.firstRepeat(p, depth)
				prefill, decode = append(prefill, ours.PrefillTPS/fresh.PrefillTPS), append(decode, ours.DecodeTPS/fresh.DecodeTPS)
				methods = append(methods, ours.Method)
				if ours.Output == fresh.Output {
					same++
				}
			}
			slices.Sort(methods)
			rows = append(rows, []string{
				p.String(), fmt.Sprint(depth), strings.Join(slices.Compact(methods), ", "),
				gapOf(prefill).String(), gapOf(prefill).verdict(), gapOf(decode).String(), fmt.Sprintf("%d of %d", same, len(trials)),
			})
		}
	}
	if n := len(sampledPrefill); n > 0 {
		rows = append(rows, []string{
			fmt.Sprint("all ", n, " that borrowed"), fmt.Sprint(slices.Max(b.depths)), "sampled",
			gapOf(sampledPrefill).String(), gapOf(sampledPrefill).verdict(), gapOf(borrowedDecode).String(), "",
		})
	}
	if len(rows) > 0 {
		fmt.Println("\nThe sweep's speeds against those of fresh prompts in another launch, with the 95% interval over the trials")
		plaintext.WriteTable(os.Stdout, []string{"case", ">depth", "method", ">prefill", "within 3%", ">decode", ">same output"}, rows)
	}
}

// firstRepeat returns a row that every case which ended ok has.
func (r *sweepRun) firstRepeat(p point, depth int) exportRow {
	return r.rows[slices.IndexFunc(r.rows, func(row exportRow) bool { return row.Axes == p && row.Depth == depth && row.Repeat == 1 })]
}

// gap is how far a ratio lies from 1, and the half-width of its 95% interval, as shares.
// The margin of a single ratio is infinite.
type gap struct{ mean, margin float64 }

func gapOf(ratios []float64) gap {
	mean := stat.GeometricMean(ratios, nil)
	return gap{mean - 1, mean * stats.Precision(ratios)}
}

func (g gap) String() string {
	if math.IsInf(g.margin, 1) {
		return fmt.Sprintf("%+.1f%%", 100*g.mean)
	}
	return fmt.Sprintf("%+.1f%% ± %.1f", 100*g.mean, 100*g.margin)
}

func (g gap) verdict() string {
	const limit = 0.03
	switch size := math.Abs(g.mean); {
	case size+g.margin <= limit:
		return "yes"
	case size-g.margin > limit:
		return "no"
	}
	return "too few trials"
}
