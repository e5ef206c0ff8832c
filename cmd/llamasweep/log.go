package main

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/receipts/views/plaintext"
)

var fieldReference = regexp.MustCompile(`\{\w+\}`)

// consoleWriter turns the log's JSON into lines for a person.
func consoleWriter(s plaintext.Screen) io.Writer {
	const indent = len("15:04:05 INF ")
	var lastLabel atomic.Value
	return zerolog.ConsoleWriter{
		Out: s, TimeFormat: time.TimeOnly, NoColor: !s.Color,
		FormatMessage: func(message any) string { return fmt.Sprint(message) }, // not in bold
		FormatPrepare: func(event map[string]any) error {
			if label := fmt.Sprint(event["label"]); lastLabel.Swap(label) == label && s.Width > 0 {
				delete(event, "label") // the line above has it
			}
			var lines []string
			for _, part := range clauses(event) {
				if last := len(lines) - 1; last >= 0 && len(s.Wrap(lines[last]+" "+part, indent)) == 1 {
					lines[last] += " " + part
				} else {
					lines = append(lines, s.Wrap(part, indent)...)
				}
			}
			maps.DeleteFunc(event, func(name string, _ any) bool {
				return name != zerolog.LevelFieldName && name != zerolog.TimestampFieldName
			})
			event[zerolog.MessageFieldName] = strings.Join(lines, "\n"+strings.Repeat(" ", indent))
			return nil
		},
	}
}

// clauses gives the parts of an event's sentence, between which its line is best broken: the
// case's label, the message, and for a finished case its speeds and its standing.
func clauses(event map[string]any) []string {
	parts := []string{fill(fmt.Sprint(event[zerolog.MessageFieldName]), event)}
	var speeds []string
	for _, name := range []string{"prefill", "decode"} {
		if speed, err := strconv.ParseFloat(fmt.Sprint(event[name+"_tps"]), 64); err == nil {
			speeds = append(speeds, name+" "+plaintext.Figure(speed))
		}
	}
	if len(speeds) > 0 {
		parts = append(parts, fmt.Sprintf("%s tokens/s at depth %v", strings.Join(speeds, ", "), event["depth"]))
	}
	if standing, ok := event["standing"].(string); ok {
		parts = append(parts, plaintext.Printable(standing))
	}
	for i := range len(parts) - 1 {
		parts[i] += ";"
	}
	var subject []string
	if event["label"] != nil {
		subject = append(subject, "{label}")
	}
	if rounds, ok := event["rounds"]; ok && fmt.Sprint(rounds) != "1" {
		subject = append(subject, "round {round}")
	}
	if subject == nil {
		return parts
	}
	return slices.Insert(parts, 0, fill(strings.Join(subject, ", ")+":", event))
}

// fill replaces each {name} in a message with the event's field of that name.
func fill(message string, event map[string]any) string {
	return plaintext.Printable(fieldReference.ReplaceAllStringFunc(message, func(reference string) string {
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
}
