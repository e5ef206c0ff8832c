package starter

import (
	"fmt"

	"llamasweep/matrices/pasted"
)

// ForModels writes a sweep that sets several models side by side, each fitted to the memory.
// Paths are the values of its model axis, and facts.Model holds what is true of all the models.
func ForModels(facts Facts, paths, engine []string) (File, error) {
	o := &outline{Facts: facts, command: pasted.Command{Program: engine}}
	w := &fileWriter{home: o.Home}
	context := o.fitContext(cpuContext)
	if o.Machine.HasGPU() {
		context = o.fitContext(usualContext)
	}
	o.offerContexts(context)
	if err := o.addPurpose(context); err != nil {
		return File{}, err
	}
	o.addPlacement()

	o.Model = Model{} // the heading describes no one model
	o.writeHeading(w)
	o.writeEngine(w)
	w.line("matrix:", "")
	w.line("  model:", "the largest that runs is the reference for quality")
	for _, path := range paths {
		w.line("    - "+w.text(path), "")
	}
	o.writeAxes(w)
	if o.For != "" {
		o.writeGoal(w)
	} else {
		w.line("", "")
		w.line("# goal: {maximize: quality, min_decode_tps: 20}", "pick the best that is fast enough")
		w.speedProbe("25%, 90%", "128")
	}
	depth := min(context/4, 2<<10)
	w.line(fmt.Sprintf("  fidelity: {depths: [%s], positions: %d}", tokens(depth)[0], depth/8), "add corpus to judge on text of your own")
	return File{Text: w.String(), Notes: o.Notes}, nil
}
