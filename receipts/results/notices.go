package results

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
)

// Tally counts cases by outcome, as in "5 cases: 3 ok, 2 pending".
func Tally(cases []*Case) string {
	counts := map[receipts.Outcome]int{}
	for _, c := range cases {
		counts[c.Outcome()]++
	}
	var parts []string
	for _, outcome := range []receipts.Outcome{
		receipts.OK, receipts.OutOfMemory, receipts.Pruned, receipts.Guard, receipts.Crashed,
		receipts.Timeout, receipts.Invalid, receipts.Unsupported, receipts.Pending,
	} {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	return strings.TrimSuffix(plaintext.Plural(len(cases), "case")+": "+strings.Join(parts, ", "), ": ")
}

// Unfinished says in a sentence how many of some cases still lack measurements,
// or is "" if none does. After tune, which leaves most cases out by design, that is no fault.
func Unfinished(cases []*Case) string {
	unranked, lackRounds := 0, 0
	for _, c := range cases {
		if c.Outcome() != receipts.Pending {
			continue
		}
		if c.Sound() {
			lackRounds++
		} else {
			unranked++
		}
	}
	switch {
	case unranked > 0 && cases[0].results.LastTuned():
		return fmt.Sprintf("The search of tune left out %d of %s, which are not ranked.", unranked, plaintext.Plural(len(cases), "case"))
	case unranked > 0:
		return fmt.Sprintf("The sweep is unfinished. Not measured in full, and so not ranked: %d of %s.", unranked, plaintext.Plural(len(cases), "case"))
	case lackRounds > 0:
		return fmt.Sprintf("The sweep is unfinished. Rounds are pending for %d of %s.", lackRounds, plaintext.Plural(len(cases), "case"))
	}
	return ""
}

// LastTuned reports whether tune made the latest launch.
func (r *Results) LastTuned() bool {
	return len(r.Launches) > 0 && r.Launches[len(r.Launches)-1].Run.Command == "tune"
}

// Notices say in sentences what would mislead a reader of some cases who did not know it.
func (r *Results) Notices(cases []*Case) []string {
	var notices []string
	add := func(applies bool, notice string) {
		if applies {
			notices = append(notices, notice)
		}
	}
	add(slices.ContainsFunc(r.Plan.Models, func(m receipts.Model) bool { return m.Name == receipts.SyntheticModel }),
		"The model is a generated one with random weights. Its speeds mean nothing for a real model.")
	unfinished := Unfinished(cases)
	add(unfinished != "", unfinished)
	someEnded := slices.ContainsFunc(cases, func(c *Case) bool { return c.Outcome() != receipts.Pending })
	add(someEnded && !slices.ContainsFunc(cases, (*Case).Sound), "No case succeeded.")
	add(r.sharedHost(), "Workers shared a host: they ran at the same time on its processor and memory, and may have slowed each other.")
	add(slices.ContainsFunc(r.Workers, func(w *Worker) bool { return w.Doubt != nil }), "The ledger may be incomplete: run llamasweep verify.")
	return notices
}

// sharedHost reports whether launches of two workers overlapped on one host.
func (r *Results) sharedHost() bool {
	until := map[string]map[string]time.Time{} // by host and worker
	for _, l := range r.Launches {
		host := l.Run.Machine.Host
		for worker, end := range until[host] {
			if worker != l.Worker && end.After(l.Time) {
				return true
			}
		}
		if until[host] == nil {
			until[host] = map[string]time.Time{}
		}
		if l.End != nil {
			until[host][l.Worker] = l.Time.Add(receipts.Seconds(l.End.WallSeconds).Duration())
		}
	}
	return false
}

// MostFreeVRAM returns the most MiB that were free before any launch of some cases,
// and the size of their machine's GPUs. What was not measured may have been free.
func MostFreeVRAM(machine receipts.Machine, cases []*Case) (most, total float64) {
	for _, gpu := range machine.GPUs {
		total += receipts.Or(gpu.VRAMMiB, 0)
	}
	for _, c := range cases {
		for _, l := range c.Launches {
			free := 0.0
			for _, mib := range l.Free.VRAMMiB {
				free += receipts.Or(mib, total)
			}
			most = max(most, free)
		}
	}
	return most, total
}
