package probes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sourcegraph/conc/pool"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

const maxStreams = 256

// load sends bursts of streams that start together, each with its own prompt.
type load struct {
	streams                   []int
	prompt, generate, repeats int
}

func newLoad(w receipts.Workload) (Probe, error) {
	p := w.Probes.Load
	if p == nil {
		return nil, nil
	}
	streams := distinct(p.Streams)
	if len(streams) > 0 && (streams[0] < 1 || streams[len(streams)-1] > maxStreams) {
		return nil, fmt.Errorf("streams must each be from 1 to %d", maxStreams)
	}
	return load{streams, cmp.Or(int(p.Prompt), 512), cmp.Or(int(p.Generate), 128), cmp.Or(p.Repeats, 3)}, nil
}

func (p load) Work(_ []int, asked receipts.Settings) receipts.Work {
	work := receipts.Work{Method: fmt.Sprint(p.prompt, p.generate), Repeats: p.repeats}
	streams := p.streams
	if len(streams) == 0 {
		const automatic = 4 // slots that llama-server makes when left to choose
		streams = []int{receipts.Or(asked.Slots, 0)}
		if streams[0] < 1 {
			streams[0] = automatic
		}
	}
	for _, n := range streams {
		work.Items = append(work.Items, strconv.Itoa(n))
	}
	return work
}

func (p load) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	streams, _ := strconv.Atoi(unit.Item) // Work wrote it
	size := s.room(p.prompt, p.generate+receipts.ChatOverhead+s.takenByOthers(streams))
	passages, err := s.passages(ctx, slices.Repeat([]int{size}, streams))
	if err != nil {
		return receipts.Measurement{}, err
	}
	options := client.Options{Generate: p.generate, Exact: true, Sampling: s.Sampling}
	send := func() (receipts.Measurement, error) {
		chats := make([]client.Chat, streams)
		for i, passage := range passages {
			seed := uint64(unit.Repeat*maxStreams + i)
			prompt := s.label(unit.Item, seed, s.Attempt, options.ASCII) + passage + "\n\n" + corpus.Question(seed)
			chats[i] = s.chatOf(prompt, options)
			chats[i].AnySlot = true
		}
		m, _, err := burst(ctx, s, chats, 0)
		return m, err
	}
	m, err := send()
	if client.Garbled(err) {
		options.ASCII = true
		m, err = send()
	}
	if size < p.prompt {
		m.Flags = append(m.Flags, receipts.FlagShortened)
	}
	return m, err
}

// takenByOthers returns the tokens of a slot's context that the other streams need,
// where the slots share one cache and each reports the whole of it.
func (s *Session) takenByOthers(streams int) int {
	if s.SlotContext == nil || s.Settings.Context == nil {
		return 0
	}
	running := max(min(streams, receipts.Or(s.Slots, 1)), 1)
	return max(*s.SlotContext-*s.Settings.Context/running, 0)
}

// burst sends chats side by side, each a little apart from the one before.
func burst(ctx context.Context, s *Session, chats []client.Chat, apart time.Duration) (receipts.Measurement, []*client.Reply, error) {
	replies := make([]*client.Reply, len(chats))
	streams := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	start := time.Now()
	for i, chat := range chats {
		streams.Go(func(ctx context.Context) (err error) {
			time.Sleep(time.Duration(i) * apart)
			replies[i], err = s.Chat(ctx, chat)
			return err
		})
	}
	var m receipts.Measurement
	if err := streams.Wait(); err != nil {
		return m, nil, err
	}
	m.Load = &receipts.Load{WallMS: client.Milliseconds(time.Since(start))}
	var buffered []string
	for _, reply := range replies {
		m.Load.Streams = append(m.Load.Streams, reply.Request)
		m.Problems, m.Flags = append(m.Problems, reply.Problems...), append(m.Flags, reply.Flags...)
		for _, gap := range reply.Gaps() {
			m.Load.GapsMS = append(m.Load.GapsMS, float32(client.Milliseconds(gap)))
		}
		if reason := reply.Buffered(); reason != "" {
			buffered = append(buffered, reason)
		}
	}
	// All figures here are on our clock. Among many streams, a few may find our reader busy.
	if 2*len(buffered) > len(replies) {
		m.Problems = append(m.Problems, buffered[0])
	}
	m.Problems, m.Flags = distinct(m.Problems), distinct(m.Flags)
	return m, replies, nil
}

func distinct[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
