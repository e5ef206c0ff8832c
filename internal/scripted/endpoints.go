package scripted

import "time"

// An endpoint words the frames of one path.
type endpoint interface {
	token(g *generation, i int) object
	last(g *generation) object
}

type (
	native      struct{}
	completions struct{}
	chat        struct{}
	responses   struct{}
)

func (native) token(g *generation, i int) object {
	return object{"content": g.text(i), "tokens": g.output[i : i+1], "stop": false, "tokens_predicted": i + 1}
}

func (native) last(g *generation) object {
	return object{
		"content": "", "stop": true, "model": g.script.Alias, "truncated": false, "stop_type": g.finish("eos", "limit"),
		"tokens_predicted": len(g.output), "tokens_evaluated": len(g.prompt), "timings": g.timings(),
	}
}

func (completions) token(g *generation, i int) object {
	choice := object{"text": g.text(i)}
	if g.Probs > 0 {
		choice["logprobs"] = object{"content": g.distribution(g.output[i])}
	}
	return object{"model": g.script.Alias, "choices": []object{choice}}
}

func (completions) last(g *generation) object {
	return object{
		"model": g.script.Alias, "timings": g.timings(),
		"choices": []object{{"text": "", "finish_reason": g.finish("stop", "length")}},
		"usage": object{
			"prompt_tokens": len(g.prompt), "completion_tokens": len(g.output),
			"prompt_tokens_details": object{"cached_tokens": g.cached},
		},
	}
}

func (chat) token(g *generation, i int) object {
	delta := object{"content": g.text(i)}
	switch {
	case i < g.thought:
		delta = object{"reasoning_content": g.text(i)}
	case g.call != "":
		function := object{"arguments": g.text(i)}
		if i == g.thought {
			function["name"] = g.call
		}
		delta = object{"tool_calls": []object{{"index": 0, "function": function}}}
	}
	return object{"model": g.script.Alias, "choices": []object{{"delta": delta}}}
}

func (chat) last(g *generation) object {
	g.limited = g.limited && !g.script.Fork
	return completions{}.last(g)
}

func (responses) token(g *generation, i int) object {
	return object{"type": "response.output_text.delta", "delta": g.text(i)}
}

func (responses) last(g *generation) object {
	usage := object{"input_tokens": len(g.prompt), "output_tokens": len(g.output)}
	return object{"type": "response.completed", "response": object{"model": g.script.Alias, "usage": usage}}
}

func (g *generation) text(i int) string {
	if g.output[i] == endToken {
		return ""
	}
	return piece(g.output[i])
}

// finish picks the word for how the output ended.
func (g *generation) finish(stopped, limited string) string {
	if g.limited {
		return limited
	}
	return stopped
}

func (g *generation) timings() object {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	timings := object{
		"cache_n": g.cached, "prompt_n": len(g.prompt) - g.cached, "prompt_ms": ms(g.prefillTime()),
		"predicted_n": len(g.output), "predicted_ms": ms(g.tokenTime()) * float64(len(g.output)-1),
	}
	if g.drafts.tokens > 0 {
		timings["draft_n"], timings["draft_n_accepted"] = g.drafts.tokens, g.drafts.accepted
	}
	return timings
}
