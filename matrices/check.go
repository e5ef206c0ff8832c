package matrices

import (
	"cmp"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
)

// defaultDepths are those of a probe that names none, when speed names none either.
var defaultDepths = []receipts.Depth{{Tokens: 8192}, {Share: 0.25}, {Share: 0.5}, {Share: 0.9}}

// probe is what planning needs of a probe's settings.
type probe struct {
	name      string
	whereText string
	where     *Selector
	depths    []receipts.Depth // none if the probe has no depth
	generate  int
}

// gatherProbes lists the probes that are on. A field named Depths is resolved
// per case, leaving room for the field named Generate.
func (r *reader) gatherProbes(s *Sweep) {
	probes := reflect.ValueOf(&s.Probes).Elem()
	if probes.IsZero() {
		if r.lines["probes.speed"] > 0 {
			r.fail(r.lines["probes"], "probes: every probe is off, so there is nothing to measure")
		}
		r.decode(constant("speed: on"), probes, "probes")
	}
	inherited := defaultDepths
	if speed := s.Probes.Speed; speed != nil && len(speed.Depths) > 0 {
		inherited = speed.Depths
	}
	// Memory grows with depth, and fit leaves none to spare, so such a goal's prompts cannot prove it.
	if s.hasFit() && goals.Of(s.Goal).NoDepth && r.lines["probes.speed"] == 0 {
		r.decode(constant("{depths: [90%], generate: 16, repeats: 1}"), reflect.ValueOf(&s.Probes.Speed).Elem(), "probes.speed")
	}
	fields, _ := fieldsOf(probes.Type())
	for _, f := range fields {
		settings := reflect.Indirect(probes.FieldByIndex(f.Index))
		if !settings.IsValid() {
			continue
		}
		p := probe{name: f.key, whereText: settings.FieldByName("Where").String()}
		if generate := settings.FieldByName("Generate"); generate.IsValid() {
			p.generate = int(generate.Int())
		}
		if depths := settings.FieldByName("Depths"); depths.IsValid() {
			if depths.Len() == 0 {
				depths.Set(reflect.ValueOf(inherited))
			}
			p.depths = depths.Interface().([]receipts.Depth)
		}
		// The goal is judged at its depth, so its probe is always measured there.
		if depth := goals.Depth(s.Goal); depth > 0 && p.name == goals.Of(s.Goal).Probe {
			p.depths = append(slices.Clone(p.depths), receipts.Depth{Tokens: depth})
		}
		s.probes = append(s.probes, p)
	}
}

// Serverless reports whether the sweep does nothing but run a command in place of a
// server. It then needs neither a model nor an engine.
func (s *Sweep) Serverless() bool {
	command := s.Probes.Command
	return command != nil && !command.Server && s.Probes == receipts.Probes{Command: command}
}

// CommandAxes names the axes of the user's own that fill the command probe's placeholders.
func (s *Sweep) CommandAxes() []string {
	if s.Probes.Command == nil {
		return nil
	}
	return slices.DeleteFunc(placeholdersIn(s.Probes.Command.Run), func(name string) bool { return namedAxes[name] != nil })
}

// Decision is what will become of a point.
type Decision struct {
	// Excluded points are no part of the sweep, and are not listed.
	Excluded bool
	// Skip is why the point is listed but will not run.
	Skip string
	// Probes are those that apply, in the order of receipts.Probes.
	Probes []ProbeDepths
	// Dropped are the depths that leave no room to generate, and other depths
	// that could not be resolved, in words.
	Dropped []string
}

// ProbeDepths is a probe's key and its rising, distinct depths in tokens.
type ProbeDepths struct {
	Probe  string
	Depths []int // none if the probe has no depth
	// Generate is the room that each depth leaves for the answer, in tokens.
	Generate int
}

// Check judges a point by the settings on its command line and by its model's
// header, which is zero if unknown.
func (s *Sweep) Check(p Point, asked receipts.Settings, model receipts.Model) Decision {
	context := slotContext(asked, model)
	if context > 0 && receipts.Or(asked.Context, 0) == 0 { // expressions see the context that will be used
		total := model.TrainContext
		asked.Context = &total
	}
	if p.block.entry == nil {
		for _, exclude := range s.excludes {
			if exclude.needsSettings(p.block.axes) && exclude.matchPoint(p, asked) {
				return Decision{Excluded: true}
			}
		}
	}
	if skip := cmp.Or(s.contextSkip(p, context, model), settingsSkip(p, asked), s.expertsSkip(p, asked, model)); skip != "" {
		return Decision{Skip: skip}
	}
	var d Decision
	for _, probe := range s.probes {
		if probe.where != nil && !probe.where.matchPoint(p, asked) {
			continue
		}
		if talk := s.Goal.Conversation; talk != nil && probe.name == goals.Of(s.Goal).Probe && context > 0 && talk.Tokens() >= context {
			d.Dropped = append(d.Dropped, fmt.Sprintf("the goal's conversation needs %d tokens, and a slot's context is %d", talk.Tokens(), context))
			continue
		}
		if depths := probe.resolve(context, &d.Dropped); len(depths) > 0 || len(probe.depths) == 0 {
			d.Probes = append(d.Probes, ProbeDepths{probe.name, depths, probe.generate})
		}
	}
	if len(d.Probes) == 0 {
		d.Skip = cmp.Or(strings.Join(d.Dropped, "; "), "no probe's where matches this case")
	}
	return d
}

// slotContext returns the tokens that one request can use, or 0 if unknown.
func slotContext(asked receipts.Settings, model receipts.Model) int {
	return cmp.Or(receipts.Or(asked.SlotContext, 0), cmp.Or(receipts.Or(asked.Context, 0), model.TrainContext)/max(receipts.Or(asked.Slots, 0), 1))
}

// contextSkip reports a context that servers would cap, unless a flag stretches
// the model's.
func (s *Sweep) contextSkip(p Point, context int, model receipts.Model) string {
	if model.TrainContext == 0 || context <= model.TrainContext {
		return ""
	}
	if Stretches(append(s.argsOf(p), p.Axes.String())) {
		return ""
	}
	return fmt.Sprintf("context %d is above the model's %d, and the server would cap it", context, model.TrainContext)
}

// argsOf returns the words that a point gets besides those of its axes.
func (s *Sweep) argsOf(p Point) []string {
	return slices.Concat(p.Engine.Command, s.Args, p.Engine.Args, p.Bundle)
}

// Stretches reports whether arguments extend the context that a model was trained for.
func Stretches(args []string) bool {
	return slices.ContainsFunc(args, func(word string) bool {
		return strings.Contains(word, ".context_length=") || strings.Contains(word, "--rope-scal") || strings.Contains(word, "--rope-freq-scale")
	})
}

func settingsSkip(p Point, asked receipts.Settings) string {
	ubatch, batch, context := receipts.Or(asked.Ubatch, 0), receipts.Or(asked.Batch, 0), receipts.Or(asked.Context, 0)
	switch {
	case batch > 0 && ubatch > batch:
		return fmt.Sprintf("ubatch %d is above batch %d, and the server would lower it", ubatch, batch)
	case context > 0 && ubatch > context && p.block.axes.index("ubatch") >= 0:
		return fmt.Sprintf("ubatch %d is above context %d, and the server would lower it", ubatch, context)
	case asked.FlashAttn == "off" && !slices.Contains([]string{"", "f16", "bf16", "f32"}, asked.VType):
		return fmt.Sprintf("a quantized V cache (%s) needs flash attention, which is off", asked.VType)
	}
	return ""
}

// resolve returns the probe's depths in tokens, and adds those it drops to dropped.
func (p probe) resolve(context int, dropped *[]string) []int {
	depths := make([]int, 0, len(p.depths))
	for _, depth := range p.depths {
		tokens := int(depth.Tokens)
		if depth.Share > 0 {
			tokens = roundDepth(int(float64(depth.Share)*float64(context)), context)
		}
		switch {
		case tokens == 0:
			*dropped = append(*dropped, fmt.Sprintf("%s depth %.4g%% needs a context to take it from", p.name, depth.Share*100))
		case context > 0 && tokens >= context && p.generate == 0: // the probe has its own default
			*dropped = append(*dropped, fmt.Sprintf("%s depth %d leaves no room for an answer in a context of %d", p.name, tokens, context))
		case context > 0 && tokens+p.generate >= context:
			*dropped = append(*dropped, fmt.Sprintf("%s depth %d leaves no room to generate %d tokens in a context of %d", p.name, tokens, p.generate, context))
		default:
			depths = append(depths, tokens)
		}
	}
	slices.Sort(depths)
	return slices.Compact(depths)
}

// roundDepth rounds tokens down to a multiple of the largest power of two within a
// sixteenth of the context, so that steps between depths tend to be whole batches
// whatever the ubatch. Less than one such multiple rounds down to a power of two.
func roundDepth(tokens, context int) int {
	if tokens == 0 {
		return 0
	}
	grid := 1 << (bits.Len(uint(min(max(context/16, 1), tokens))) - 1)
	return tokens / grid * grid
}
