package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/terminal"
	"llamasweep/sweep/plan"
)

// plannedRows is how many cases of a plan the terminal's table shows.
const plannedRows = 40

// writePlanSummary counts the cases, and says how long they should take.
func writePlanSummary(s plaintext.Screen, preview plan.Preview, rounds int) {
	skipped, tooLarge := 0, 0
	for _, c := range preview.Cases {
		if c.Skip != "" {
			skipped++
		} else if c.Outcome == receipts.Pending && !c.Unbuilt && !c.Fits() {
			tooLarge++
		}
	}
	text := fmt.Sprintf("Cases: %d to measure, %d skipped. Rounds: %d.", len(preview.Cases)-skipped, skipped, rounds)
	if tooLarge > 0 {
		text += fmt.Sprintf(" By estimate, %d will not fit in the memory that is free now.", tooLarge)
	}
	if left := preview.SecondsLeft; left != nil && *left > 0 {
		text += fmt.Sprintf(" Expected time left: %s.", roughly(time.Duration(*left)*time.Second))
	}
	s.SayIn(plaintext.Strong, "%s", text)
}

// writePlanTable gives the first cases a row each, and then each engine's first case in full.
func writePlanTable(s plaintext.Screen, all []plan.Expectation) {
	var examples []plan.Expectation
	for _, c := range all {
		if c.Skip == "" && !c.Unbuilt && !slices.ContainsFunc(examples, func(other plan.Expectation) bool { return other.Engine == c.Engine }) {
			examples = append(examples, c)
		}
	}
	vram := &plaintext.Column{Heading: "VRAM MiB", Right: true, Yields: terminal.YieldFigure}
	took := &plaintext.Column{Heading: "a launch", Right: true, Yields: terminal.YieldDetail}
	notes := &plaintext.Column{Heading: "note", Prose: true, Yields: terminal.YieldNote}
	var cases []*receipts.Case
	for _, c := range all[:min(len(all), plannedRows)] {
		mib, seconds := "", ""
		if c.VRAMMiB != nil {
			mib = plaintext.Whole(*c.VRAMMiB)
		}
		if c.Seconds != nil {
			seconds = roughly(time.Duration(*c.Seconds) * time.Second)
		}
		cases, vram.Cells, took.Cells = append(cases, c.Case), append(vram.Cells, mib), append(took.Cells, seconds)
		notes.Add(prospect(c))
	}
	columns, common := terminal.CaseColumns(s, cases, slices.ContainsFunc(all, func(c plan.Expectation) bool { return c.Engine != all[0].Engine }))
	fmt.Fprintln(s)
	s.Table(append(columns, vram, took, notes)...)
	s.Say("%s", common)
	if len(all) > plannedRows {
		s.Say("There are %d more cases.", len(all)-plannedRows)
	}
	for _, c := range examples {
		fmt.Fprintln(s)
		writeCommands(s, c)
		s.Say("    %s", describeWork(c))
	}
	if len(all) > len(examples) {
		s.Paragraph(0, "--commands lists every case's command line, and --where picks among them.")
	}
}

// writePlanList gives every case in full.
func writePlanList(s plaintext.Screen, all []plan.Expectation) {
	fmt.Fprintln(s)
	for _, c := range all {
		writeCommands(s, c)
		tone, note := prospect(c)
		if c.Skip == "" && !c.Unbuilt {
			parts := []string{describeWork(c)}
			if c.VRAMMiB != nil {
				parts = append(parts, fmt.Sprintf("about %.0f MiB of VRAM", *c.VRAMMiB))
			}
			if c.Seconds != nil {
				parts = append(parts, "about "+roughly(time.Duration(*c.Seconds)*time.Second)+" a launch")
			}
			note = strings.TrimSuffix(strings.Join(append(parts, note), "; "), "; ")
		}
		s.SayIn(tone, "    %s", note)
	}
}

// expected is the case as it should be launched: with a number in the place of fit.
func expected(c plan.Expectation) *receipts.Case {
	if c.Expected != nil {
		return c.Expected
	}
	return c.Case
}

func writeCommands(s plaintext.Screen, of plan.Expectation) {
	s.SayIn(plaintext.Strong, "%s  %s", of.ID, strings.TrimSpace(of.Name+" "+of.Engine+" "+of.Axes.String()))
	if of.Skip != "" || of.Unbuilt {
		return
	}
	c := expected(of)
	if len(c.Argv) > 0 { // a server at a url has none
		writeCommand(s, c.Env, c.Argv)
	}
	if len(c.Pinned) > 0 {
		s.Say("    pinned by llamasweep: %s", strings.Join(c.Pinned, ", "))
	}
	for _, work := range c.Work {
		if work.Program != nil && !slices.Equal(work.Program, c.Argv) {
			writeCommand(s, c.Env, work.Program)
		}
	}
}

// writeCommand gives the command as it is measured, quoted for a shell. Where the screen may
// break lines, a flag and its value stay together.
func writeCommand(s plaintext.Screen, env map[string]string, argv []string) {
	parts := make([]string, 0, 64) // on the stack
	for _, name := range slices.Sorted(maps.Keys(env)) {
		parts = append(parts, name+"="+plaintext.Quote(env[name]))
	}
	for i, arg := range argv {
		if s.Width > 0 && i > 0 && settings.IsFlagName(argv[i-1]) && !settings.IsFlagName(arg) {
			parts[len(parts)-1] += " " + plaintext.Quote(arg)
		} else {
			parts = append(parts, plaintext.Quote(arg))
		}
	}
	s.Command("    ", parts)
}

func describeWork(c plan.Expectation) string {
	var parts []string
	for _, work := range expected(c).Work {
		if len(work.Depths) > 0 {
			parts = append(parts, fmt.Sprint(work.Probe, " at ", work.Depths))
		} else {
			parts = append(parts, work.Probe)
		}
	}
	return strings.Join(parts, "; ")
}

// prospect says where a case stands, or else whether it should fit. It may be "".
func prospect(c plan.Expectation) (tone plaintext.Tone, note string) {
	switch {
	case c.Skip != "":
		return plaintext.Idle, "skip: " + c.Skip
	case c.Unbuilt:
		return plaintext.Idle, c.Detail
	case c.Outcome != receipts.Pending:
		return ranking.OutcomeTone(c.Outcome), strings.TrimSuffix(string(c.Outcome)+": "+c.Detail, ": ")
	case c.Skipped:
		return plaintext.Warn, fmt.Sprintf("about %.0f MiB too large, so only --no-prune launches it", -c.SpareMiB)
	case !c.Fits():
		return plaintext.Warn, fmt.Sprintf("should not fit, by about %.0f MiB", -c.SpareMiB)
	case c.Expected != nil:
		value, _ := c.Expected.Axes.Get(c.Fit)
		return 0, fmt.Sprintf("fit should be %s, which launches will confirm or correct", value)
	case c.VRAMMiB != nil && !math.IsInf(c.SpareMiB, 1):
		return 0, "should fit"
	}
	return 0, ""
}
