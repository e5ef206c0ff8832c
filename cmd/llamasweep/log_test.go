package main

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"llamasweep/receipts/views/plaintext"
)

func TestTheConsoleMakesSentencesOfFields(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(consoleWriter(plaintext.On(&out)))
	log.Info().Str("case", "0a1b").Str("label", "new kv=f16").Int("round", 2).Int("rounds", 3).Float64("seconds", 83.26).Msg("ok in {seconds}")
	log.Warn().Str("label", "old").Int("round", 1).Int("rounds", 1).Str("detail", "no {label}\x1b[2J").Msg("{detail}; the case stays open")
	log.Info().Int("depth", 1_000_000_000).Msg("at {depth}")
	for _, want := range []string{"INF new kv=f16, round 2: ok in 1m23.3s\n", "WRN old: no {label}", "; the case stays open\n", "INF at 1000000000\n"} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("got %q, want %q in it and no escape", out.String(), want)
		}
	}
}

func TestAFinishedCaseFitsTheTerminal(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(consoleWriter(plaintext.Screen{Writer: &out, Width: 80})).With().Timestamp().Logger()
	log.Info().Str("label", "main kv=f16").Float64("seconds", 7.2).Float64("prefill_tps", 5677.2).Float64("decode_tps", 35.12).Int("depth", 4096).
		Str("standing", "best so far: kv=q8_0, request 9.96 s (here 10.0)").Msg("ok in {seconds}")
	want := " INF main kv=f16: ok in 7.2s;\n" +
		"             prefill 5677, decode 35.1 tokens/s at depth 4096;\n" +
		"             best so far: kv=q8_0, request 9.96 s (here 10.0)\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got\n%s", &out)
	}
}
