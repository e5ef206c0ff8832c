package client

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts"
)

func parse(stream []byte, read func(*Reply, []byte, time.Duration) (step, error)) (*Reply, error) {
	reply := &Reply{}
	_, err := readStream(bytes.NewReader(stream), "/path", time.Now(), func(data []byte, at time.Duration) (step, error) {
		return read(reply, data, at)
	})
	return reply, err
}

const (
	tokenFrame = `data: {"content":"an \"error\"","tokens":[7],"stop":false}` + "\n\n"
	// ik_llama.cpp sends no cache_n and no stop_type.
	forkStream = ":\r\n\r\n" + tokenFrame + `data:{"stop":true,"tokens_evaluated":20,"stopped_limit":true,"timings":{"prompt_n":5,"prompt_ms":2,` +
		`"predicted_n":8,"predicted_ms":7,"draft_n":5,"draft_n_accepted":3,"draft_by_depth":` +
		`[{"depth":1,"draft_n":3,"draft_n_accepted":2},{"depth":2,"draft_n":2,"draft_n_accepted":1}]}}` + "\r\n\r\n"
	chatStream = `data: {"choices":[{"delta":{"role":"assistant","content":null}}],"error":null}
data: {"choices":[{"delta":{"reasoning":"hm"}}]}
data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{"}}]}}]}
data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"tool_calls"}]}
data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}
data: [DONE]
`
)

var brokenStreams = map[string]string{
	tokenFrame:                                                        "ended before its last frame",
	tokenFrame + "data: [DONE]\n":                                     "ended before its last frame",
	tokenFrame + `data: {"stop":tr`:                                   "a frame of 10 bytes",
	tokenFrame + `data: {"stop":true}`:                                "no timings",
	`error: {"code":400,"message":"too long"}`:                        "answered 400: too long",
	tokenFrame + `data: {"error":{"code":500,"message":"a\n  b"}}`:    "answered 500: a b",
	tokenFrame + `data: {"object":"error","message":"no","code":503}`: "answered 503: no",
	`data: {"error":"busy"}`:                                          "busy",
}

func TestBrokenStreamsSayWhy(t *testing.T) {
	for stream, want := range brokenStreams {
		if _, err := parse([]byte(stream), (*Reply).readCompletion); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", stream, err, want)
		}
	}
}

func TestForkStream(t *testing.T) {
	reply, err := parse([]byte(forkStream), (*Reply).readCompletion)
	want := &receipts.Draft{Tokens: 5, Accepted: 3, Steps: new(3), AcceptedAt: []int{2, 1}}
	if err != nil || reply.Cached() != 15 || !reply.Limited || len(reply.Problems) > 0 || !reflect.DeepEqual(reply.Draft, want) {
		t.Errorf("%+v, draft %+v, %v", reply, reply.Draft, err)
	}
}

func TestChatStream(t *testing.T) {
	reply, err := parse([]byte(chatStream), (*Reply).readChat)
	if err != nil || len(reply.Pieces) != 3 || reply.Text(Reasoning) != "hm" || !reflect.DeepEqual(reply.ToolCalls, []ToolCall{{"f", "{}"}}) ||
		reply.PromptTokens != 9 || reply.CachedTokens != nil || reply.Limited {
		t.Errorf("%+v, %v", reply, err)
	}
}

// gpt-oss begins with three tokens that a chat does not show.
func TestHiddenFirstTokensCountAsDecoding(t *testing.T) {
	const prefill, token = time.Second, 10 * time.Millisecond
	for opened, want := range map[time.Duration]float64{prefill: 1000, time.Millisecond: 1030} {
		reply := &Reply{}
		reply.GeneratedTokens = 32
		_, err := reply.readChat([]byte(`{"choices":[{"delta":{"role":"assistant"}}]}`), opened)
		for i := time.Duration(3); i < 32 && err == nil; i++ {
			_, err = reply.readChat([]byte(`{"choices":[{"delta":{"reasoning_content":"a"}}]}`), prefill+i*token)
		}
		newClient(Target{}).settle(reply, Options{Generate: 32, Exact: true}, 2*prefill)
		if err != nil || reply.FirstTokenMS != want || reply.LastTokenMS != 1310 {
			t.Errorf("opened at %v: tokens from %v to %v ms, %v", opened, reply.FirstTokenMS, reply.LastTokenMS, err)
		}
	}
}

func TestDeparturesAreProblems(t *testing.T) {
	for _, frame := range []string{
		`"truncated":true,"tokens_evaluated":9,"timings":{"prompt_n":9}`,
		`"tokens_evaluated":9,"timings":{"cache_n":2,"prompt_n":5}`,
		`"tokens_evaluated":9,"timings":{"prompt_n":12}`,
	} {
		if reply, err := parse([]byte(`data: {"stop":true,`+frame+"}"), (*Reply).readCompletion); err != nil || len(reply.Problems) != 1 {
			t.Errorf("%s: problems %q, %v", frame, reply.Problems, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte(forkStream))
	f.Add([]byte(chatStream))
	f.Add([]byte("llamacpp:spec_decode_num_drafts_total 2\nllamacpp:spec_decode_num_accepted_tokens_per_pos_total{position=\"1\"} 1\n"))
	for stream := range brokenStreams {
		f.Add([]byte(stream))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if reply, err := parse(stream, (*Reply).readCompletion); err == nil {
			if reply.PromptMS == nil || reply.DecodeMS == nil || reply.CachedTokens == nil {
				t.Errorf("a completion without timings passed: %+v", reply)
			}
			(&Client{}).settle(reply, Options{}, 0)
		}
		if reply, err := parse(stream, (*Reply).readChat); err == nil {
			(&Client{}).settle(reply, Options{}, 0)
		}
		if totals := parseDraftTotals(bytes.NewReader(stream)); totals != nil && len(totals.AcceptedAt) > longestDraft {
			t.Errorf("%d positions", len(totals.AcceptedAt))
		}
	})
}
