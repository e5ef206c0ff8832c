// Package results is the one derived view of a ledger: the current plan, where
// each case stands, its figures and the ranking. Load builds it and Add keeps it
// current. It is not safe for concurrent use.
package results

import (
	"slices"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/settings"
)

// Results is what a ledger says. Its fields are for reading.
type Results struct {
	// Dir is the results folder, to which the paths of logs are relative.
	Dir string
	// Plan is the latest plan, with the cases, engines and models of those that
	// other workers made from the same file, and of imports.
	Plan receipts.Plan
	// PlanHistory holds every plan that was ever recorded, the oldest first.
	PlanHistory []*receipts.Plan
	Workers     []*Worker
	// Machines has one entry for each kind of hardware, the oldest first.
	Machines []receipts.Machine
	// Launches are all there ever were, the oldest first.
	Launches    []*Launch
	Stages      []receipts.Stage
	Hooks       []Hook
	Corrections []Correction
	// PlannedStages counts the Stages that came before the latest plan.
	PlannedStages int

	runs        []*receipts.Run // the oldest first
	plans       []*plan         // each worker's latest and every import's, the oldest first
	joined      []*plan         // those that make up Plan, the latest first
	foreign     []*plan         // other machines' latest, made from other files
	definitions map[string]*receipts.Case
	rounds      map[string]int // by the id of each case in Plan
	cases       map[caseKey]*Case
	families    map[caseKey][]*Case // cases that were launched, by Family
	launches    map[string]*Launch
	superseded  map[string]bool
	free        map[string]receipts.Free // by kind of hardware
	proofs      map[caseKey][]*proof     // by Family; any row drops them
	unreadable  []*Launch                // see noteUnreadable
	peerCache   *peers
	// epoch counts the rows that can change where any case stands.
	epoch int
}

type caseKey struct{ id, kind string }

// Worker is the writer of one chain.
type Worker struct {
	Name string
	// Run is its latest invocation, and Last the time of its latest row.
	Run  *receipts.Run
	Last time.Time
	// Head and Doubt are those of its chain when it was loaded.
	Head  ledger.Head
	Doubt error
}

// Hook is a hook's row and who wrote it.
type Hook struct {
	receipts.Hook
	Worker string
}

// Correction is a correction and when it was made.
type Correction struct {
	receipts.Correction
	Time time.Time
}

// Launch is one start of a case's server.
type Launch struct {
	receipts.Launch
	Worker string
	Run    *receipts.Run
	Time   time.Time
	// Ready and End are nil if the launch did not get that far, or not yet.
	Ready *receipts.Ready
	End   *receipts.End
	// Measurements are all that it recorded. Case.Measurements has those that count.
	Measurements []*Measurement
	// Superseded is set by a correction, or once its machine has another GPU driver.
	Superseded bool

	of       *Case
	guards   receipts.Guards // as they were then
	deepest  int             // the deepest depth that its case then asked for
	logShows map[string]bool // see storedLogShows
}

// Imported reports whether the launch's figures were read from another tool's file.
func (l *Launch) Imported() bool { return isImport(l.Run) }

func isImport(run *receipts.Run) bool { return run.Command == "import" }

// Measurement is a measurement and the launch that took it.
type Measurement struct {
	*receipts.Measurement
	From *Launch
}

// New returns the results of an empty ledger.
func New() *Results {
	return &Results{
		definitions: map[string]*receipts.Case{},
		cases:       map[caseKey]*Case{},
		families:    map[caseKey][]*Case{},
		launches:    map[string]*Launch{},
		superseded:  map[string]bool{},
		free:        map[string]receipts.Free{},
		epoch:       1,
	}
}

// Load reads a results folder. If it holds no ledger, the error is
// ledger.ErrNoLedger.
func Load(dir string) (*Results, error) {
	chains, err := ledger.Read(dir)
	if err != nil {
		return nil, err
	}
	return From(dir, chains), nil
}

// From is Load for chains already read, such as by ledger.OpenWriter. Rows
// are taken in order of time, but never out of their chain's order.
func From(dir string, chains []ledger.Chain) *Results {
	r := New()
	r.Dir = dir
	for _, chain := range chains {
		worker := r.worker(chain.Worker)
		worker.Head, worker.Doubt = chain.Head, chain.Doubt
	}
	for rest := slices.Clone(chains); ; {
		var next *ledger.Chain
		for i := range rest {
			if c := &rest[i]; len(c.Rows) > 0 && (next == nil || c.Rows[0].Time.Before(next.Rows[0].Time)) {
				next = c
			}
		}
		if next == nil {
			return r
		}
		r.Add(next.Worker, next.Rows[0])
		next.Rows = next.Rows[1:]
	}
}

// Add takes in a worker's next row, whether or not it was written to a ledger.
// It keeps the row's record, which the caller must then leave unchanged.
func (r *Results) Add(worker string, row receipts.Row) {
	w := r.worker(worker)
	if row.Time.IsZero() {
		row.Time = time.Now().UTC()
	}
	w.Last, r.proofs, r.peerCache = row.Time, nil, nil
	switch {
	case row.Measurement != nil:
		if l := r.launches[row.Measurement.Launch]; l != nil {
			l.addMeasurement(row.Measurement)
		}
	case row.Launch != nil:
		r.addLaunch(w, row.Launch, row.Time)
	case row.Ready != nil:
		if l := r.launches[row.Ready.Launch]; l != nil {
			l.Ready = row.Ready
			l.of.fitWork()
		}
	case row.End != nil:
		if l := r.launches[row.End.Launch]; l != nil {
			l.End, l.of.derived.epoch = row.End, 0
			r.noteUnreadable(l)
		}
	case row.Run != nil:
		r.addRun(w, row.Run)
	case row.Case != nil:
		r.addCase(row.Case)
	case row.Plan != nil:
		r.addPlan(w, row.Plan)
	case row.Correction != nil:
		r.addCorrection(Correction{*row.Correction, row.Time})
	case row.Fit != nil:
		r.addFit(w, row.Fit)
	case row.Estimate != nil:
		if c := r.Case(row.Estimate.Case, w.Run.Machine.Kind); c != nil {
			c.Estimate, c.derived.epoch = row.Estimate, 0
		}
	case row.Stage != nil:
		r.Stages = append(r.Stages, *row.Stage)
	case row.Hook != nil:
		r.Hooks = append(r.Hooks, Hook{*row.Hook, worker})
	}
}

func (r *Results) worker(name string) *Worker {
	for _, w := range r.Workers {
		if w.Name == name {
			return w
		}
	}
	w := &Worker{Name: name, Run: &receipts.Run{}}
	r.Workers = append(r.Workers, w)
	return w
}

func (r *Results) addRun(w *Worker, run *receipts.Run) {
	w.Run, r.runs = run, append(r.runs, run)
	if run.NewDriver {
		r.setDriver(run.Machine)
	}
	if r.Machine(run.Machine.Kind) == nil {
		r.Machines = append(r.Machines, run.Machine)
	}
}

// Machine returns the first machine seen of a kind of hardware, or nil.
func (r *Results) Machine(kind string) *receipts.Machine {
	if i := slices.IndexFunc(r.Machines, func(m receipts.Machine) bool { return m.Kind == kind }); i >= 0 {
		return &r.Machines[i]
	}
	return nil
}

func (r *Results) addCase(c *receipts.Case) {
	own := *c
	settings.UnlabelZeros(&own) // stored rows may have that label
	if old := r.definitions[c.ID]; old != nil {
		*old = own // every kind of hardware shares it
		for _, machine := range r.Machines {
			if on := r.cases[caseKey{c.ID, machine.Kind}]; on != nil {
				on.fitWork()
			}
		}
		r.epoch++
		return
	}
	r.definitions[c.ID] = &own
}

func (r *Results) addLaunch(w *Worker, row *receipts.Launch, at time.Time) {
	c := r.Case(row.Case, w.Run.Machine.Kind)
	if c == nil {
		// Its Case row is in the chain of a worker whose clock is ahead.
		r.addCase(&receipts.Case{ID: row.Case})
		c = r.Case(row.Case, w.Run.Machine.Kind)
	}
	l := &Launch{
		Launch: *row, Worker: w.Name, Run: w.Run, Time: at, Superseded: r.superseded[row.ID],
		of: c, guards: c.guards(), deepest: c.Deepest(),
	}
	if len(c.Launches) == 0 {
		family := caseKey{c.Family, c.Kind}
		r.families[family] = append(r.families[family], c)
	}
	r.SetFree(c.Kind, row.Free)
	r.launches[l.ID] = l
	r.Launches = append(r.Launches, l)
	c.Launches = append(c.Launches, l)
	c.derived.epoch = 0
}

func (r *Results) addCorrection(correction Correction) {
	r.Corrections = append(r.Corrections, correction)
	touched := map[*Case]bool{}
	for _, id := range correction.Launches {
		r.superseded[id] = true
		if l := r.launches[id]; l != nil {
			l.Superseded, touched[l.of] = true, true
		}
	}
	recount(touched)
}
