package main

import (
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/receipts/views/plaintext"
)

var fieldReference = regexp.MustCompile(`\{\w+\}`)

// consoleWriter turns the log's JSON into lines for a person.
func consoleWriter(out io.Writer, color bool) io.Writer {
	return zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: !color, FormatPrepare: fillMessage}
}

// fillMessage makes a sentence of an event, and drops the fields. Each {name} in the
// message becomes the field of that name, and the case's label goes in front.
func fillMessage(event map[string]any) error {
	message := fmt.Sprint(event[zerolog.MessageFieldName])
	if rounds, ok := event["rounds"]; ok && fmt.Sprint(rounds) != "1" {
		message = "{label}, round {round}: " + message
	} else if event["label"] != nil {
		message = "{label}: " + message
	}
	event[zerolog.MessageFieldName] = plaintext.Printable(fieldReference.ReplaceAllStringFunc(message, func(reference string) string {
		name := reference[1 : len(reference)-1]
		value, ok := event[name]
		if !ok {
			return reference
		}
		text := fmt.Sprint(value)
		if d, err := time.ParseDuration(text + "s"); name == "seconds" && err == nil {
			return d.Round(100 * time.Millisecond).String()
		}
		return text
	}))
	for name := range event {
		if name != zerolog.MessageFieldName && name != zerolog.LevelFieldName && name != zerolog.TimestampFieldName {
			delete(event, name)
		}
	}
	return nil
}
