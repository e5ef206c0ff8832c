package results

import (
	"path"
	"slices"

	"llamasweep/receipts"
)

// plan is a Plan row and the invocation that wrote it.
type plan struct {
	*receipts.Plan
	worker *Worker
	run    *receipts.Run
}

func (r *Results) addPlan(w *Worker, row *receipts.Plan) {
	if !isImport(w.Run) {
		r.plans = slices.DeleteFunc(r.plans, func(p *plan) bool { return p.worker == w && !isImport(p.run) })
	}
	r.plans, r.PlanHistory = append(r.plans, &plan{row, w, w.Run}), append(r.PlanHistory, row)
	for _, engine := range row.Engines {
		if !engine.FromSource { // any stages are those of an earlier engine of this name
			r.Stages = slices.DeleteFunc(r.Stages, func(s receipts.Stage) bool { return s.Engine == engine.Name })
		}
	}
	r.PlannedStages = len(r.Stages)
	r.join()
	r.epoch++
}

// join picks the plans that are current, and makes Plan of them.
func (r *Results) join() {
	r.joined, r.foreign = nil, nil
	var imports []*plan
	for _, p := range slices.Backward(r.plans) {
		switch {
		case isImport(p.run):
			imports = append(imports, p)
		case len(r.joined) == 0 || p.FileSHA256 == r.joined[0].FileSHA256 && !slices.ContainsFunc(r.joined, p.outdatedBy):
			r.joined = append(r.joined, p)
		case !slices.ContainsFunc(slices.Concat(r.joined, r.foreign), p.continuedBy):
			r.foreign = append(r.foreign, p)
		}
	}
	r.joined = append(r.joined, imports...)

	r.Plan = *r.joined[0].Plan
	r.Plan.Cases, r.Plan.Engines, r.Plan.Models = nil, nil, nil
	r.rounds = make(map[string]int, len(r.joined[0].Cases))
	for _, p := range r.joined {
		rounds := max(r.Plan.Rounds, 1)
		if isImport(p.run) {
			rounds = max(p.Rounds, 1)
		}
		for _, id := range p.Cases {
			if r.rounds[id] == 0 {
				r.rounds[id] = rounds
				r.Plan.Cases = append(r.Plan.Cases, id)
			}
		}
	}
	for _, p := range slices.Concat(r.joined, r.foreign) {
		r.Plan.Engines = union(r.Plan.Engines, p.Engines, sameEngine)
		r.Plan.Models = union(r.Plan.Models, p.Models, sameModel)
	}
}

// guards are today's for the case's hardware, which the file of other hardware does not set.
func (c *Case) guards() receipts.Guards {
	for _, plans := range [][]*plan{c.results.joined, c.results.foreign} {
		for _, p := range plans {
			if p.run.Machine.Kind == c.Kind {
				return p.Guards
			}
		}
	}
	return c.results.Plan.Guards
}

// plan returns the current plan that lists the case for its hardware, or else the joined one.
func (c *Case) plan() *receipts.Plan {
	for _, p := range slices.Concat(c.results.joined, c.results.foreign) {
		if p.run.Machine.Kind == c.Kind && c.Among(p.Cases) {
			return p.Plan
		}
	}
	return &c.results.Plan
}

// continuedBy reports whether a later plan goes on with this one's sweep on the
// same kind of hardware. Its host name may be new, as a container's or a cluster
// node's is. A plan that was merged in, or another shard of the same set, goes beside it.
func (p *plan) continuedBy(later *plan) bool {
	then, now := p.run, later.run
	sibling := then.Shard != now.Shard && path.Base(then.Shard) == path.Base(now.Shard)
	return then.Machine.Kind == now.Machine.Kind &&
		(then.Machine.Host == now.Machine.Host || !sibling && slices.Contains(now.Follows, p.worker.Name))
}

// outdatedBy reports whether the sweep went on with other engines or models
// behind the same file: they were rebuilt or replaced since.
func (p *plan) outdatedBy(later *plan) bool {
	same := slices.EqualFunc(p.Engines, later.Engines, sameEngine) && slices.EqualFunc(p.Models, later.Models, sameModel)
	return !same && p.continuedBy(later)
}

func sameEngine(a, b receipts.Engine) bool { return a.Name == b.Name && a.SHA256 == b.SHA256 }
func sameModel(a, b receipts.Model) bool   { return a.SHA256 == b.SHA256 }

func union[T any](have, more []T, same func(a, b T) bool) []T {
	for _, item := range more {
		if !slices.ContainsFunc(have, func(other T) bool { return same(item, other) }) {
			have = append(have, item)
		}
	}
	return have
}

// Case returns a case on one kind of hardware, whether or not it has run there
// or is still planned. It is nil if no Case row has that id. The pointer stays
// current as rows are added.
func (r *Results) Case(id, kind string) *Case {
	key := caseKey{id, kind}
	if r.cases[key] == nil && r.definitions[id] != nil {
		r.cases[key] = &Case{Case: r.definitions[id], Kind: kind, results: r}
	}
	return r.cases[key]
}

// On returns the plan's cases on one kind of hardware, in the plan's order.
func (r *Results) On(kind string) []*Case {
	cases := make([]*Case, 0, len(r.Plan.Cases))
	for _, id := range r.Plan.Cases {
		if c := r.Case(id, kind); c != nil {
			cases = append(cases, c)
		}
	}
	return WithFitted(cases, nil)
}

// Cases returns the plan's cases in its order, each once for every kind of
// hardware that ran it or is meant to. Then come those that other machines ran
// from their own copies of the file, where paths and builds usually differ.
func (r *Results) Cases() []*Case {
	owed := map[caseKey]bool{} // true: by a whole run; false: by one shard or another
	for _, p := range r.joined {
		for _, id := range p.Cases {
			key := caseKey{id, p.run.Machine.Kind}
			owed[key] = owed[key] || p.run.Shard == ""
		}
	}
	cases := make([]*Case, 0, len(r.Plan.Cases))
	for _, id := range r.Plan.Cases {
		if r.definitions[id] != nil {
			cases = r.appendKinds(cases, id, owed)
		}
	}
	for _, p := range r.foreign {
		for _, id := range p.Cases {
			key := caseKey{id, p.run.Machine.Kind}
			if c := r.cases[key]; r.rounds[id] == 0 && c != nil && c.tried() && !owed[key] {
				cases, owed[key] = append(cases, c), true
			}
		}
	}
	return WithFitted(cases, nil)
}

// appendKinds adds a case for each kind of hardware. One that shards of several
// kinds have planned and none has launched is added once.
func (r *Results) appendKinds(cases []*Case, id string, owed map[caseKey]bool) []*Case {
	before := len(cases)
	var shared *Case
	for _, machine := range r.Machines {
		key := caseKey{id, machine.Kind}
		whole, planned := owed[key]
		if c := r.cases[key]; whole || c != nil && c.tried() {
			cases = append(cases, r.Case(id, key.kind))
		} else if planned && (shared == nil || shared.Outcome() == receipts.Pending) {
			shared = r.Case(id, key.kind)
		}
	}
	if len(cases) == before && shared != nil {
		cases = append(cases, shared)
	}
	return cases
}

// Former returns the cases that were launched and are not among Cases: those of an
// earlier build or model, or that the sweep file has dropped. The oldest come first.
func (r *Results) Former() []*Case {
	seen := map[*Case]bool{}
	for _, c := range r.Cases() {
		seen[c] = true
	}
	var former []*Case
	for _, l := range r.Launches {
		if !seen[l.of] {
			seen[l.of], former = true, append(former, l.of)
		}
	}
	return former
}

// Filter picks cases, as --where does. A nil Filter picks all.
type Filter func(*Case) bool

// Where returns those of Cases that the filter picks.
func (r *Results) Where(filter Filter) []*Case {
	return slices.DeleteFunc(r.Cases(), func(c *Case) bool { return filter != nil && !filter(c) })
}
