package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// step is what one frame of a stream amounts to.
type step int

const (
	idle      step = iota // nothing new: the stall timeout runs on
	prefilled             // a batch of the prompt is done
	generated             // some output
	finished              // the answer is whole; frames may still follow
)

// frameReader takes the JSON of one frame, valid only during the call, and the
// time since the request was sent.
type frameReader func(data []byte, at time.Duration) (step, error)

// streamLimits is what is left of the most that a stream may hold. They are far
// above what any server sends for its request, and stop one that never ends.
type streamLimits struct{ batches, outputs int }

const (
	framesPerToken = 4
	envelopeFrames = 64 // those that open and close an answer
	bytesPerToken  = 4 << 10
)

// spend counts a frame, and reports whether the stream is still within its limits.
func (l *streamLimits) spend(s step) bool {
	switch s {
	case prefilled:
		l.batches--
	case generated, finished:
		l.outputs--
	}
	return l.batches >= 0 && l.outputs >= 0
}

// stream posts a request for at most so many tokens, and hands each frame of the
// answer to read. It fails on an error frame, on a stall, on more output than was
// asked for, and if no frame was the finished one. It notes in reply how the stream
// arrived.
func (c *Client) stream(ctx context.Context, path string, request any, tokens int, reply *Reply, read frameReader) error {
	tooLong := &ServerError{Path: path, Message: fmt.Sprintf("it went on far beyond the %d tokens that were asked for", tokens)}
	return c.exchange(ctx, path, request, func(body io.Reader, watch *watchdog) (err error) {
		// A prompt has fewer tokens, and so fewer batches, than its request has bytes.
		limits := streamLimits{batches: watch.bytes, outputs: framesPerToken*tokens + envelopeFrames}
		limited := &io.LimitedReader{R: body, N: maxResponse + int64(tokens)*bytesPerToken}
		within := true
		reply.requestBytes = watch.bytes
		reply.LongestSilence, err = readStream(limited, path, watch.start, func(data []byte, at time.Duration) (step, error) {
			s, err := read(data, at)
			if s != idle {
				watch.frames.Add(1)
			}
			if within = limits.spend(s); !within {
				return s, tooLong
			}
			return s, err
		})
		if !within || limited.N == 0 {
			return tooLong
		}
		return err
	})
}

// readStream parses server-sent events line by line. Libraries for the format
// drop the "error:" lines of older builds, and the pings that end a silence.
func readStream(body io.Reader, path string, start time.Time, read frameReader) (silence time.Duration, err error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxResponse)
	var last time.Duration
	whole := false
	for lines.Scan() {
		at := time.Since(start)
		silence, last = max(silence, at-last), at
		field, data, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		data = bytes.TrimSpace(data)
		if string(field) == "error" || string(field) == "data" && isErrorFrame(data) {
			return silence, serverError(path, 0, data)
		}
		if string(field) != "data" || len(data) == 0 {
			continue
		}
		if string(data) == "[DONE]" {
			break
		}
		s, err := read(data, at)
		if err != nil {
			return silence, fmt.Errorf("a frame of %d bytes: %w", len(data), err) // its text may repeat the prompt
		}
		whole = whole || s == finished
	}
	if err := lines.Err(); err != nil || whole {
		return silence, err
	}
	return silence, errors.New("the stream ended before its last frame")
}

func isErrorFrame(data []byte) bool {
	if !bytes.Contains(data, []byte(`"error"`)) {
		return false
	}
	var frame struct {
		Error  json.RawMessage `json:"error"`
		Object string          `json:"object"`
	}
	return json.Unmarshal(data, &frame) == nil && (present(frame.Error) || frame.Object == "error")
}
