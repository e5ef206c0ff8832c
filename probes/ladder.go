package probes

import (
	"context"
	"math"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/probes/states"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// tokenLadder brings a server to each depth of one text, and works out what a fresh
// prompt of that depth costs. docs/method.md gives the reasoning.
//
// It takes a sample at the start of the text, just below each depth, and in any long gap.
// It gets from one to the next by restoring another launch's state, or else by steps that
// it times too.
// A batch has a large fixed cost, so only requests of whole batches are timed.
//
// It stops reach tokens short of each depth, which leaves a hybrid model a checkpoint
// before the endings.
type tokenLadder struct {
	*Session
	planned   []int // the depths of the case, rising
	depths    []int // those that the launch will visit
	qualityTo int   // the deepest of them at which a probe judges quality
	reach     int
	stride    int
	// reuses is false if every request is to prefill its whole prompt, or must.
	reuses bool
	// tail is how many tokens at the end of every prompt the server runs as a batch of
	// their own, to put a checkpoint before them. splits counts all such breaks in a prompt.
	tail, splits int

	ascent
	before ascent // as it was before the last climb
	height int    // of the last climb
	cost   *receipts.Prefill
	// parts holds the time of a fresh prompt by its length, for each part of a batch with which a depth ends.
	parts map[int]float64
	// whole is the last fresh prompt that came before the samples.
	whole   receipts.Span
	saved   []*states.State // by this launch
	rewinds int
}

// ascent is how far a launch has come.
type ascent struct {
	// at is the height of the text that the server has. With exact, it holds nothing else.
	at    int
	exact bool
	// borrowed is set once a state has been restored.
	borrowed bool
	// estimated is the deepest depth whose cost is known.
	estimated int
	samples   []sample
	steps     []receipts.Span
	// sums are the costs that rest mostly on steps, and so can show samples to be wrong.
	sums []*receipts.Prefill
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

// sampleSizes returns the lengths of a sample's two requests, at a depth or at 0.
//
// A GPU works on one batch while the CPU prepares the next, which the first batch of a
// request cannot do, nor one that follows a checkpoint. So there the short request must have
// those batches too. On a CPU it need only hold the tail.
func (l *tokenLadder) sampleSizes(stride, depth int) (short, long int) {
	short, least := max(l.tail, 1), 512
	if receipts.Or(l.Settings.GPULayers, 1) != 0 {
		short, least = max(l.splits, 1)*stride, 1024
	}
	batches := max((max(least, depth/48)+stride/2)/stride, 1)
	return short, short + batches*stride
}

// sampleStart returns where the sample of a depth begins. It reports false for a depth so
// shallow that a fresh prompt costs no more than sampling it, or is largely its ending.
func (l *tokenLadder) sampleStart(stride, depth int) (int, bool) {
	short, long := l.sampleSizes(stride, depth)
	start := depth - l.reach - short - long
	_, first := l.sampleSizes(stride, 0)
	return start, start > first && l.reach <= depth/4
}

// stops lists, rising, the heights just below which a depth's samples are taken: the depth,
// and where no other depth lies near, its half and its quarter. A line through only the two
// ends of a prompt would miss a bend, and leave the noise unknown. A stop must cost little
// beside the prefill that a state saves.
func (l *tokenLadder) stops(stride, depth int) []int {
	below := 0
	if i, _ := slices.BinarySearch(l.planned, depth); i > 0 {
		below = l.planned[i-1]
	}
	stops := []int{depth}
	for _, stop := range []int{depth / 2, depth / 4} {
		short, long := l.sampleSizes(stride, stop)
		if _, ok := l.sampleStart(stride, stop); ok && l.sharing != nil && stop >= below*3/2 && stop >= 6*(short+long) {
			stops = slices.Insert(stops, 0, stop)
		}
	}
	return stops
}

func (l *tokenLadder) climb(ctx context.Context, depth int) error {
	if depth == l.height {
		l.ascent = l.before
	}
	l.exact = false // the questions came since
	l.before, l.height, l.cost = l.ascent, depth, nil
	if _, ok := l.sampleStart(l.stride, depth); !l.reuses || !ok {
		return nil
	}
	if len(l.samples) == 0 {
		if err := l.sampleFirstBatches(ctx); err != nil {
			return err
		}
	}
	for _, stop := range l.stops(l.stride, depth) {
		if err := l.sampleBelow(ctx, stop); err != nil {
			return err
		}
	}
	l.cost = l.estimate(depth)
	return nil
}

// sampleFirstBatches takes the timings that must begin with an empty cache.
func (l *tokenLadder) sampleFirstBatches(ctx context.Context) error {
	const negligible = 64 // of so many batches, how the last one is filled hardly counts
	l.parts = map[int]float64{}
	for _, depth := range l.depths {
		part := depth % l.stride
		if _, known := l.parts[part]; known || part == 0 || depth < l.height || depth > negligible*l.stride {
			continue
		}
		l.at = 0
		span, err := l.time(ctx, part)
		if err != nil {
			return err
		}
		if span != nil {
			l.parts[part] = span.MS
		}
	}
	l.at = 0
	return l.sample(ctx, 0)
}

// sampleBelow brings the server to the start of a stop's sample, and takes it. On its way
// it saves the states that the group lacks.
func (l *tokenLadder) sampleBelow(ctx context.Context, stop int) error {
	start, _ := l.sampleStart(l.stride, stop)
	if start <= l.at { // the last sample is near enough
		return l.walk(ctx, stop-l.reach)
	}
	if err := l.borrow(ctx, start); err != nil {
		return err
	}
	for _, height := range l.wantedHeights(start) {
		if err := l.walk(ctx, height); err != nil {
			return err
		}
		if err := l.lend(ctx); err != nil {
			return err
		}
	}
	if err := l.walk(ctx, start); err != nil {
		return err
	}
	if err := l.sample(ctx, stop); err != nil || !l.lends() || !l.cutsBack() {
		return err
	}
	return l.lend(ctx)
}

// sample times two requests from where the server stands. At the start of the text both are
// fresh, since some builds reuse nothing of a prompt that is shorter than a sliding window.
func (l *tokenLadder) sample(ctx context.Context, depth int) error {
	shortSize, longSize := l.sampleSizes(l.stride, depth)
	short, err := l.time(ctx, shortSize)
	if err != nil {
		return err
	}
	if depth == 0 {
		l.at = 0
	}
	long, err := l.time(ctx, longSize)
	if short != nil && long != nil {
		l.samples = append(l.samples, sample{*short, *long})
	}
	return err
}

// walk prefills up to a height: first whatever does not fill a batch, then the rest as one
// timed step, which ends in the same way as a sample.
func (l *tokenLadder) walk(ctx context.Context, height int) error {
	short, _ := l.sampleSizes(l.stride, 0)
	room, size := height-l.at-short, 0
	if !l.exact {
		room-- // only a request tells where the server stands
	}
	if room >= l.stride {
		size = short + room/l.stride*l.stride
	}
	if height-size > l.at {
		if _, err := l.extend(ctx, height-size); err != nil {
			return err
		}
	}
	if size == 0 {
		return nil
	}
	step, err := l.time(ctx, size)
	if step != nil {
		l.steps = append(l.steps, *step)
	}
	return err
}

// time prefills so many more tokens. It returns nil if the server did anything else.
func (l *tokenLadder) time(ctx context.Context, tokens int) (*receipts.Span, error) {
	from := l.at
	reply, err := l.extend(ctx, from+tokens)
	if err != nil || reply.Cached() != from || len(reply.Problems) > 0 || reply.Mistimed != "" || *reply.PromptMS <= 0 {
		return nil, err
	}
	return &receipts.Span{From: from, Tokens: tokens, MS: *reply.PromptMS, WallMS: reply.FirstTokenMS}, nil
}

// extend has the server hold exactly the text up to a height.
func (l *tokenLadder) extend(ctx context.Context, height int) (*client.Reply, error) {
	prompt, err := l.prompts.prefix(ctx, height)
	if err != nil {
		return nil, err
	}
	reply, err := l.send(ctx, prompt, l.at == 0)
	l.at, l.exact = height, true
	return reply, err
}

// estimate returns the cost of a fresh prompt of a depth, or nil if the timings do not give it.
func (l *tokenLadder) estimate(depth int) *receipts.Prefill {
	curve, ok := fitCostCurve(l.samples)
	if !ok || l.samples[0].short.From > 0 {
		return nil
	}
	last := l.samples[len(l.samples)-1].long
	if short, long := l.sampleSizes(l.stride, depth); last.From+last.Tokens < depth-l.reach-2*(short+long) {
		return nil
	}
	// A fresh prompt pays once for being a request, and for a last batch that is not full.
	once := curve.overhead.start
	if ms, ok := l.parts[depth%l.stride]; ok {
		once = ms - curve.tokensMS(depth%l.stride)
	} else if l.samples[0].short.Tokens == 1 {
		once = 0 // it is nearly all the batch of that one token, which a fresh prompt lacks
	}
	cost := &receipts.Prefill{Tokens: depth, Noise: curve.noise, StepTokens: last.Tokens, StepMS: last.MS, Steps: l.steps}
	var spans []receipts.Span
	for _, s := range l.samples {
		spans, cost.Samples = append(spans, s.long), append(cost.Samples, s.short, s.long)
	}
	sampled := once + curve.promptMS(depth, spans)
	if l.whole.Tokens > spans[0].Tokens && l.whole.Tokens <= spans[1].From { // the cost bends most near the start
		sampled = once + curve.promptMS(depth, append([]receipts.Span{l.whole}, spans[1:]...))
	}
	ms := sampled
	if len(l.steps) > 0 {
		ms = once + curve.promptMS(depth, append(spans, l.steps...))
	}
	if min(sampled, ms) <= 0 {
		return nil
	}
	cost.MS, cost.WallMS = &ms, ms+last.WallMS-last.MS // a prompt is sent and parsed once
	cost.Sampled, cost.Summed = l.borrowed, !l.borrowed
	stepped := 0
	for _, step := range l.steps {
		stepped += step.Tokens
	}
	if l.estimated = depth; !l.borrowed || stepped > depth/2 {
		cost.SampledMS, l.sums = &sampled, append(l.sums, cost)
	}
	return cost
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
		estimate := l.cost
		if l.cost = reply.FreshPrefill(); estimate != nil && estimate.Sampled {
			l.cost.SampledMS, l.cost.Noise = estimate.MS, estimate.Noise
		}
		if len(l.samples) == 0 && len(reply.Problems) == 0 {
			l.whole = receipts.Span{Tokens: l.height, MS: *reply.PromptMS}
		}
	}
	return reply, err
}
