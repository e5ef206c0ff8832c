package client

import (
	"encoding/json"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
)

func TestARefusalKeepsItsReasonAndLosesThePrompt(t *testing.T) {
	request, _ := json.Marshal(chatRequest{conversation: conversation{Messages: append(User("pin 4711"),
		Message("user", "Dear Dr. Müller,\nmy diagnosis is \"private\", and the available time is short.\n秘密"))}})
	for message, want := range map[string]string{
		`bad: {"content":"Dear Dr. Müller,\nmy diagnosis is \"private\", and th`:  `bad: {"content":"[prompt text]`,
		`'input': 'Dear Dr. M\xfcller,\\nmy diagnosis', 'msg': 'Field required'`:  `'input': '[prompt text]', 'msg': 'Field required'`,
		`cannot read "pin 4711" or "\u79d8\u5bc6" or 秘密`:                          `cannot read "[prompt text]" or "?" or ?`,
		`Failed to parse input at pos 9: your diagnosis`:                          `Failed to parse input`,
		`request (900 tokens) exceeds the available context size; see max_tokens`: `request (900 tokens) exceeds the available context size; see max_tokens`,
	} {
		if got := withoutPrompt(message, request); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestARealServerQuotesNoPrompt(t *testing.T) {
	c, err := Connect(t.Context(), Target{URL: enginetest.Start(t, enginetest.Newest, enginetest.Model(t, synth.Plain()))})
	if err != nil {
		t.Fatal(err)
	}
	_, err = c.Chat(t.Context(), Chat{Messages: []json.RawMessage{[]byte(`{"content": "my secret prompt text"}`)}, Options: Options{Generate: 1}})
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "Missing 'role'") {
		t.Errorf("got %v", err)
	}
}
