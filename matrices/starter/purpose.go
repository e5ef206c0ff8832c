package starter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Purpose is what a server is for. It chooses the goal, and the axes that bear on it.
// Without one, the goal is the time of one long request.
type Purpose string

// The purposes.
const (
	Chat  Purpose = "chat"
	Agent Purpose = "agent"
	Batch Purpose = "batch"
)

// Set makes a Purpose the value of a flag, with String and Type.
func (p *Purpose) Set(text string) error {
	if *p = Purpose(text); *p != Chat && *p != Agent && *p != Batch {
		return fmt.Errorf("it takes %s, %s or %s", Chat, Agent, Batch)
	}
	return nil
}

func (p *Purpose) String() string { return string(*p) }

// Type names the flag's value in its help.
func (*Purpose) Type() string { return "WORK" }

// addPurpose sizes the goal so that it fits today's slots, in a context of so many tokens.
func (o *outline) addPurpose(context int) (err error) {
	slots := max(receipts.Or(o.asked.Slots, 1), 1)
	switch o.For {
	case Chat:
		context /= slots
		err = o.setConversation(context, min(context/4, 4<<10), min(context/32, 256), min(context/16, 512), 1)
		o.addCaching()
	case Agent:
		const streams = 2 // the agent, and a subagent or a request on the side
		context /= max(slots, streams)
		err = o.setConversation(context, min(context/4, 32<<10), min(context/16, 2<<10), min(context/32, 512), streams)
		if o.mayHave(settings.KVUnified) { // without it, a second slot would halve the context
			o.addCount(settings.Parallel, "slots, each of which keeps a chat", 1, streams)
			o.add(axis{name: settings.KVUnified.Flags[0], values: []string{"true"}, comment: "any slot can use the whole context"})
		}
		if quarter := int(o.Machine.RAMMiB/4) / 1024 * 1024; quarter >= 2**settings.CacheRAM.Default {
			o.addCaching(quarter)
		} else {
			o.addCaching()
		}
	case Batch:
		const slotTokens = 1 << 10 // holds a request of the load probe
		streams := max(min(context/slotTokens, 8), slots)
		o.goal, o.goalDepth = fmt.Sprintf("{maximize: throughput, streams: %d}", streams), min(context/streams, slotTokens)/2
		o.addCount(settings.Parallel, "slots, which divide the context", max(streams/4, 1), max(streams/2, 1), streams)
	}
	return err
}

// setConversation takes as many turns, up to four, as each chat's context holds.
func (o *outline) setConversation(context, start, turn, generate, streams int) error {
	talk := receipts.Conversation{Start: receipts.Tokens(start), Turn: receipts.Tokens(turn), Generate: receipts.Tokens(generate)}
	for talk.Turns = 4; talk.Tokens() >= context; talk.Turns-- {
		if talk.Turns == 1 {
			return fmt.Errorf("--for %s needs a longer context: each chat would have only %d tokens", o.For, context)
		}
	}
	o.goalDepth = start + talk.Turns*turn
	o.goal = fmt.Sprintf("{conversation: {start: %s, turn: %s, generate: %s, turns: %d, streams: %d}}",
		tokens(start)[0], tokens(turn)[0], tokens(generate)[0], talk.Turns, streams)
	return nil
}

// mayHave reports whether the engine has a setting, or was not asked.
func (o *outline) mayHave(s *settings.Setting) bool {
	return o.Search == nil || o.Search.Knows(s.Flags[0])
}

// addCount adds an axis of some values, and of the command's own.
func (o *outline) addCount(s *settings.Setting, comment string, values ...int) {
	if !o.mayHave(s) {
		return
	}
	a := axis{name: cmp.Or(s.Axis, s.Flags[0]), comment: comment}
	_, text := o.given(s.Is)
	if own, err := strconv.Atoi(text); err == nil && own >= s.Least {
		a.today, values = strconv.Itoa(own), append(values, own)
	}
	a.values = counts(values...)
	o.add(a)
}

// addCaching sets the command's ways of keeping prompts against the server's defaults, and
// against any larger host caches, in MiB. It adds no smaller ones: they would tie on the
// goal's few chats, and cost time in service.
func (o *outline) addCaching(larger ...int) {
	const checkpoints = 32 // the newest builds' default
	// Older builds and forks lack these flags, so they need the engine's word or the command's.
	if o.has(settings.CacheRAM) || o.Search != nil && len(larger) > 0 {
		o.addCount(settings.CacheRAM, "MiB of RAM for the chats that no slot holds", append(larger, *settings.CacheRAM.Default)...)
	}
	if o.has(settings.Checkpoints) {
		o.addCount(settings.Checkpoints, "with none, a hybrid model prefills every turn afresh", checkpoints)
	}
}

// writeGoal writes the goal of a purpose, which turns on its own probe.
func (o *outline) writeGoal(w *fileWriter) {
	w.line("", "")
	w.comment("Make these sizes those of your own work.")
	w.line("goal: "+o.goal, "")
	w.line("probes:", "")
	if o.For == Batch {
		w.line(fmt.Sprintf("  load: {prompt: %d, generate: %d}", o.goalDepth, o.goalDepth/4), "p99_ttft and p99_gap set ceilings")
	}
	if !slices.ContainsFunc(o.axes, func(a axis) bool { return slices.Contains(a.values, receipts.FitValue) }) { // which does so unasked
		w.line("  # speed: {depths: [90%]}", "also prove the memory with a full context")
	}
	if o.Search != nil {
		o.writeFidelity(w, fmt.Sprintf("depths: [%d], ", o.goalDepth))
	}
}
