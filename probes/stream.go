package probes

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

// Step is what one frame of a stream amounts to.
type Step int

// The steps.
const (
	Idle     Step = iota // nothing new: the stall timeout runs on
	Advanced             // a token, or a prefilled batch
	Finished             // the answer is whole; frames may still follow
)

// FrameReader takes the JSON of one frame, valid only during the call, and the
// time since the request was sent.
type FrameReader func(data []byte, at time.Duration) (Step, error)

// Wire is how a stream arrived.
type Wire struct {
	// LongestSilence is the longest wait for a line, counted from sending the
	// request. A ping ends a silence.
	LongestSilence time.Duration

	requestBytes int
}

// Stream posts request as JSON and hands each frame of the answer to read. It
// fails on an error frame, on a stall, and if no frame was the Finished one.
func (c *Client) Stream(ctx context.Context, path string, request any, read FrameReader) (Wire, error) {
	var wire Wire
	err := c.exchange(ctx, path, request, func(body io.Reader, dog *watchdog) (err error) {
		wire.requestBytes = dog.bytes
		wire.LongestSilence, err = readStream(body, path, dog.start, func(data []byte, at time.Duration) (Step, error) {
			step, err := read(data, at)
			if step != Idle {
				dog.beats.Add(1)
			}
			return step, err
		})
		return err
	})
	return wire, err
}

// readStream parses server-sent events line by line. Libraries for the format
// drop the "error:" lines of older builds, and the pings that end a silence.
func readStream(body io.Reader, path string, start time.Time, read FrameReader) (silence time.Duration, err error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxFrame)
	var last time.Duration
	finished := false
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
		step, err := read(data, at)
		if err != nil {
			return silence, fmt.Errorf("frame %q: %w", excerpt(string(data)), err)
		}
		finished = finished || step == Finished
	}
	if err := lines.Err(); err != nil || finished {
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
