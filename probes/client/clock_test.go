package client

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts"
)

// arriving makes a reply whose tokens came at these times, with the server's claim
// of how long it decoded, if it makes one.
func arriving(times []time.Duration, claimed *time.Duration) *Reply {
	reply := &Reply{}
	reply.GeneratedTokens = len(times)
	for _, at := range times {
		reply.Pieces = append(reply.Pieces, Piece{At: at})
	}
	if claimed != nil {
		reply.PromptMS, reply.DecodeMS = new(1.0), new(Milliseconds(*claimed))
	}
	return reply
}

// paced gives the times of tokens that come in bursts, one for each step. The first
// comes alone, after half a second.
func paced(tokens, burst int, step time.Duration) []time.Duration {
	times := make([]time.Duration, tokens)
	for i := range times {
		times[i] = 500*time.Millisecond + time.Duration((i+burst-1)/burst)*step + time.Duration(i)*time.Microsecond
	}
	return times
}

func TestTimingsThatTheStreamContradicts(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		name    string
		times   []time.Duration
		drafted int
		claimed *time.Duration
		want    string
	}{
		{"honest", paced(65, 1, 20*ms), 0, new(1280 * ms), ""},
		{"a third too fast", paced(65, 1, 20*ms), 0, new(950 * ms), "its stream shows at least 1280"},
		{"longer than the request", paced(65, 1, 20*ms), 0, new(2500 * ms), "in a request of 1780 ms"},
		{"honest drafts", paced(129, 4, 40*ms), 96, new(1280 * ms), ""},
		{"drafts twice too fast", paced(129, 4, 40*ms), 96, new(640 * ms), "640 ms of decoding"},
		{"few tokens, ten times too fast", paced(5, 1, time.Second), 0, new(400 * ms), "400 ms of decoding"},
		{"buffered, with the server's timings", paced(65, 1, 0), 0, new(400 * ms), ""},
		{"buffered, on our clock", paced(65, 1, 0), 0, nil, "all at once"},
		{"buffered in blocks", paced(129, 25, 250*ms)[1:], 0, nil, "all at once"},
		{"long drafts, on our clock", paced(65, 16, 20*ms), 0, nil, ""},
	} {
		reply := arriving(test.times, test.claimed)
		reply.Draft = &receipts.Draft{Accepted: test.drafted}
		got := reply.mistiming(Options{Exact: true}, test.times[len(test.times)-1])
		if !strings.Contains(got, test.want) || IsMistimed(got) != (test.want != "") {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAPrefillThatItsBatchesContradict(t *testing.T) {
	for claimed, wrong := range map[float64]bool{2000: false, 200: true} {
		reply := &Reply{batchTimes: paced(11, 1, 200*time.Millisecond)}
		reply.PromptMS, reply.DecodeMS = &claimed, new(0.0)
		if got := reply.mistiming(Options{}, 3*time.Second); strings.Contains(got, "of prefill, but") != wrong {
			t.Errorf("%v ms: %q", claimed, got)
		}
	}
}

// The server's steps vary, it may draft, and the reader takes time for each frame
// and is now and then kept from running.
func TestABusyReaderNeverContradictsAnHonestServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	for range 5000 {
		tokens, depth := 2+random.IntN(300), random.IntN(2)*random.IntN(17)
		step := 50 * time.Microsecond << random.IntN(12)
		var times []time.Duration
		var made, read, runs time.Duration
		accepted := 0
		for burst := 0; len(times) < tokens; burst-- {
			if burst < 0 {
				made, burst = made+step/2+upTo(step), random.IntN(depth+1)
			} else if len(times) > 0 {
				accepted++
			}
			work := upTo(200 * time.Microsecond)
			read = max(read, made) + work
			if runs += work; runs > 8*time.Millisecond { // its time slice is over
				read, runs = read+upTo(300*time.Millisecond), 0
			}
			times = append(times, read)
		}
		reply := arriving(times, &made)
		reply.Draft = &receipts.Draft{Accepted: accepted}
		if got := reply.mistiming(Options{Exact: true}, read); got != "" {
			t.Fatalf("%d tokens, drafts of %d, steps of %v: %s", tokens, depth, step, got)
		}
	}
}
