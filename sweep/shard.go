package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/sweep/plan"
)

// MaxShards is far above any real cluster's share of one sweep.
const MaxShards = 10_000

// Shard is one of Count shares of a sweep, counted from 1. Zero is the whole.
// It is a flag's value, written I/N.
type Shard struct{ Index, Count int }

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Set parses I/N.
func (s *Shard) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	s.Index, _ = strconv.Atoi(index) // what is no number is out of range
	s.Count, _ = strconv.Atoi(count)
	if s.Index < 1 || s.Index > s.Count || s.Count > MaxShards {
		return fmt.Errorf("write I/N, such as 1/2, with I from 1 to N and N at most %d", MaxShards)
	}
	return nil
}

// Type names the value in help texts.
func (Shard) Type() string { return "I/N" }

// pick returns the ids of the shard's cases, in the plan's order. It looks at the
// plan alone, so workers that share no folder still agree. Cases with equal axes,
// which compare pairs across engines, stay together.
func (s Shard) pick(p *plan.Plan) []string {
	if s.Count == 0 {
		return p.Record.Cases
	}
	groups := map[string]int{}
	var costs []float64
	groupOf := make([]int, len(p.Commands))
	for i, command := range p.Commands {
		key := results.AxesKey(command.Case.Axes)
		if _, known := groups[key]; !known {
			groups[key], costs = len(costs), append(costs, 0)
		}
		if groupOf[i] = groups[key]; command.Case.Skip == "" {
			costs[groupOf[i]] += cost(&command.Case, *command.Model)
		}
	}
	owners := assignLongestFirst(costs, s.Count)
	var ids []string
	for i, id := range p.Record.Cases {
		if owners[groupOf[i]] == s.Index-1 {
			ids = append(ids, id)
		}
	}
	return ids
}

// cost is a rough time in seconds for one launch of a case, on a machine that
// keeps its experts in RAM. It needs no results, so every worker computes the
// same; only its ratios between cases mean much.
func cost(c *receipts.Case, model receipts.Model) float64 {
	const loadBytesPerSecond, decodeTPS, answer = 1000 << 20, 30, 128
	seconds := 2 + float64(model.Bytes())/loadBytesPerSecond
	prefillTPS := 15 * math.Sqrt(float64(max(*settings.Ubatch.NumberIn(&c.Asked), 1)))
	for _, work := range c.Work {
		seconds += float64(work.UnitsPerRepeat()*work.Repeats) * answer / decodeTPS
	}
	return seconds + float64(results.Deepest(c.Work...))/prefillTPS
}

// assignLongestFirst returns the worker of each job. In order of falling cost, each job
// goes to the worker with the least so far.
func assignLongestFirst(costs []float64, workers int) (owners []int) {
	order := make([]int, len(costs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[b], costs[a]) })
	loads, owners := make([]float64, workers), make([]int, len(costs))
	for _, job := range order {
		owners[job] = slices.Index(loads, slices.Min(loads))
		loads[owners[job]] += costs[job]
	}
	return owners
}
