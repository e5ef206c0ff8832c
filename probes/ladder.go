package probes

import (
	"context"
	"math"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// maxSumError is the largest estimated error of a summed prefill. A depth with
// more is prefilled afresh.
const maxSumError = 0.03

// tokenLadder prefills one text once, and sums its steps to the cost of a fresh
// prompt of each depth. docs/method.md gives the reasoning.
//
// A batch has a large fixed cost, so the steps must add up to the very batches
// that a fresh prompt runs. The trunk therefore rises only in whole batches, and
// the rest of a depth is a branch, which the next step discards.
//
// Every step stops reach tokens short of its nominal height. That keeps the steps
// whole, and leaves a hybrid model a checkpoint before the endings.
type tokenLadder struct {
	*Session
	depths []int
	reach  int
	stride int // the trunk's heights are multiples of it
	// reuses is false if every request is to prefill its whole prompt, or must.
	reuses bool
	// tail is how many tokens at the end of every prompt the server runs as a batch
	// of their own, to put a checkpoint before them. With recurrent, it cannot go
	// back by less than that.
	tail      int
	recurrent bool

	trunk, before rung // before is the trunk before the last climb
	height        int  // of the last climb
	cost          *receipts.Prefill
	rewinds       int
}

// rung is a nominal height, with the cost of a fresh prompt of its tokens.
type rung struct {
	height int
	ms     float64
	// doubt is the estimated error of ms, as a number of tokens.
	doubt int
	// seams adds up the heights at which one step ended and the next began.
	seams int
	step  *client.Reply // the request that got there
}

// stride is the length after which the pattern of a server's batches repeats.
func stride(asked receipts.Settings) int {
	batch := max(*settings.Batch.NumberIn(&asked), 1)
	if size := ubatch(asked); batch%size == 0 {
		return size
	}
	return batch
}

func ubatch(asked receipts.Settings) int {
	return max(min(*settings.Ubatch.NumberIn(&asked), receipts.Or(asked.Batch, math.MaxInt)), 1)
}

func (l *tokenLadder) prefill() *receipts.Prefill { return l.cost }

func (l *tokenLadder) offset(ctx context.Context, section int) (int, error) {
	return l.prompts.offset(ctx, section)
}

func (*tokenLadder) surelyWithin(tokens int) int { return tokens }

func (l *tokenLadder) endingLength(ctx context.Context, ending string) (int, error) {
	tokens, err := l.prompts.ending(ctx, ending)
	return len(tokens) + 1, err // the marks that begin endings may differ by a token
}

func (l *tokenLadder) climb(ctx context.Context, depth int) (err error) {
	if depth == l.height {
		l.trunk = l.before
	}
	l.before, l.height, l.cost = l.trunk, depth, nil
	if !l.reuses || !l.summable(rung{height: depth}) {
		return nil
	}
	// A resumed launch passes the trunk's rungs for the depths that it skips.
	for _, passed := range l.depths[:slices.Index(l.depths, depth)+1] {
		const shortest = 256 // tokens; servers put no checkpoint in a much shorter prompt
		if height := passed / l.stride * l.stride; height > l.trunk.height && height-l.reach >= shortest {
			next, err := l.rise(ctx, height)
			if err != nil {
				return err
			}
			l.trunk = next
		}
	}
	top := l.trunk
	if rest := depth - top.height; rest > 0 {
		if top, err = l.rise(ctx, depth); err != nil {
			return err
		}
		if rest <= l.tail { // a fresh prompt's last batch would have taken these in
			top.doubt += l.stride
		}
	}
	if l.summable(top) {
		l.cost = l.sum(top)
	}
	return nil
}

// summable reports whether a rung gives the cost of its height closely enough.
// Its missing tokens are charged at the mean rate. Their own lies between nothing
// (all cost is per batch) and twice that (all cost is attention).
func (l *tokenLadder) summable(r rung) bool {
	share := float64(r.doubt+l.reach*2/3) / float64(r.height)
	if r.seams > 0 {
		share += seamErrorMS(l.Settings, r.seams) / r.ms
	}
	return share <= maxSumError
}

// seamErrorMS estimates how much too slow a sum is on a GPU. The likely cause is
// that a batch's attention mask, of ubatch × height cells, is built while the GPU
// works on the batch before, which a new request cannot do. The constants are a
// fit to b7700 on an H200, with no experts on the CPU and with 60% or more of them.
// A share in between was not measured, and is taken to be as bad as none.
func seamErrorMS(asked receipts.Settings, seams int) float64 {
	const fixedMS, cellMS, offloadedCellMS, offloaded = 10, 2e-6, 3e-7, 0.6
	layers := receipts.Or(asked.GPULayers, 0) // negative if the engine chose, and did not say
	if layers == 0 {
		return 0
	}
	cells := float64(ubatch(asked)) * float64(seams)
	if float64(receipts.Or(asked.CPUMoE, 0))/float64(layers) >= offloaded {
		return fixedMS + offloadedCellMS*cells
	}
	return fixedMS + cellMS*cells
}

func (l *tokenLadder) sum(top rung) *receipts.Prefill {
	step := top.step
	ms := top.ms * float64(top.height) / float64(top.height-l.reach)
	return &receipts.Prefill{
		Summed: true, Tokens: top.height, MS: &ms,
		WallMS:     ms + step.FirstTokenMS - *step.PromptMS, // a prompt is sent and parsed once
		StepTokens: step.PromptTokens - step.Cached(), StepMS: *step.PromptMS,
	}
}

// rise prefills from the trunk up to a height.
func (l *tokenLadder) rise(ctx context.Context, height int) (rung, error) {
	prompt, err := l.prompts.prefix(ctx, height-l.reach)
	if err != nil {
		return rung{}, err
	}
	var base rung
	kept := 0
	if l.trunk.height > 0 {
		if base, kept, err = l.rewind(ctx, prompt); err != nil {
			return rung{}, err
		}
	}
	step, err := l.send(ctx, prompt, l.trunk.height == 0)
	if err != nil {
		return rung{}, err
	}
	if step.Cached() == 0 {
		base, kept = rung{}, 0
	}
	next := rung{height: height, ms: base.ms + *step.PromptMS, doubt: base.doubt, seams: base.seams + base.height, step: step}
	if off := step.Cached() - kept; off != 0 {
		next.doubt += max(off, -off) + l.stride
	}
	if len(step.Problems) > 0 || step.Mistimed != "" || next.ms <= 0 {
		next.doubt += height
	}
	return next, nil
}

// rewind drops what the server holds beyond the trunk, by sending the trunk with
// a wrong last token. It returns how many tokens the next step should reuse, and
// their cost.
//
// A fresh prompt pays once for being a request, and for its tail if it has one.
// This request does little else, so its time is the part of the trunk's cost to
// take back. The next step runs the trunk's tail again, inside its first batch.
func (l *tokenLadder) rewind(ctx context.Context, text []int) (base rung, kept int, err error) {
	base, end := l.trunk, l.trunk.height-l.reach
	if l.tail == 0 {
		overhead, err := l.overhead(ctx, l.diverge(text, end, end+1))
		base.ms -= overhead
		return base, end, err
	}
	at := end - l.tail
	if l.recurrent {
		at = end - 1 // it goes back to the checkpoint that lies before a token, not at it
	}
	var reply *client.Reply
	for range 2 { // if the trunk's checkpoint has gone, the first request makes it anew
		if reply, err = l.send(ctx, l.diverge(text, at, end), false); err != nil {
			return base, 0, err
		}
		if reply.Cached() >= end-l.tail {
			break
		}
	}
	base.ms -= *reply.PromptMS
	if reply.Cached() < end-l.tail { // the step will not begin where a batch did
		base.doubt += l.stride
	}
	return base, reply.Cached(), nil
}

// overhead times a prompt of which one token is new, less the work on that token,
// which is one step of decoding. It grows with the whole prompt, cached or not.
func (l *tokenLadder) overhead(ctx context.Context, prompt []int) (ms float64, err error) {
	reply, err := l.Complete(ctx, client.Completion{Prompt: prompt, Force: &l.prompts.odd[0], Options: client.Options{Generate: 2}})
	if err != nil || reply.Cached() != len(prompt)-1 || reply.GeneratedTokens != 2 {
		return 0, err
	}
	return max(*reply.PromptMS-*reply.DecodeMS, 0), nil
}

// diverge returns the first length tokens of text with another token at one
// place, and never the same one twice running.
func (l *tokenLadder) diverge(text []int, at, length int) []int {
	prompt := slices.Clone(text[:length])
	for prompt[at] == text[at] {
		l.rewinds++
		prompt[at] = l.prompts.odd[l.rewinds%len(l.prompts.odd)]
	}
	return prompt
}

// send prefills a prompt and generates the one token that a server insists on.
func (l *tokenLadder) send(ctx context.Context, prompt []int, fresh bool) (*client.Reply, error) {
	return l.Complete(ctx, client.Completion{
		Prompt: prompt, Fresh: fresh, Force: &l.prompts.odd[0],
		Options: client.Options{Generate: 1, OnPrefilled: l.prefilled},
	})
}

func (l *tokenLadder) prefilled(done int) {
	if l.height > 0 {
		l.recorder.Progress(PhasePrefill, l.height, done, l.height)
	}
}

func (l *tokenLadder) ask(ctx context.Context, ending string, options client.Options, fresh bool) (*client.Reply, error) {
	prompt, err := l.prompts.prompt(ctx, l.height, ending)
	if err != nil {
		return nil, err
	}
	options.OnPrefilled = l.prefilled
	request := client.Completion{Prompt: prompt, Options: options, Fresh: fresh}
	if !options.Exact {
		request.Preserved = thinkingTokens
	}
	if fresh && l.Replays() {
		// b6441 does not draft for a request that forbids reuse, so leave it
		// nothing to reuse instead.
		if _, err := l.send(ctx, l.diverge(prompt, 0, 1), true); err != nil {
			return nil, err
		}
		request.Fresh = false
	}
	reply, err := l.Complete(ctx, request)
	if err == nil && fresh && !request.Fresh && reply.Cached() > 0 { // a host cache brought it back
		request.Fresh = true
		reply, err = l.Complete(ctx, request)
	}
	if err == nil && reply.Mistimed == "" && (fresh || reply.Cached() == 0) {
		l.cost = reply.FreshPrefill()
	}
	return reply, err
}
