package secrets

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/receipts"
)

const generated = "q7Lm02Xv9Zt4Kc81"

// marked reads a text whose secrets stand between « and ».
func marked(text string) (plain, redacted string) {
	for i, part := range strings.Split(strings.ReplaceAll(text, "»", "«"), "«") {
		if plain += part; i%2 == 1 {
			part = receipts.Redacted
		}
		redacted += part
	}
	return plain, redacted
}

func TestValues(t *testing.T) {
	for want, pairs := range map[certainty][]string{
		certain: {
			"--api-key 1", "--api_key a,b", "-hft x", "--token x", "HF_TOKEN x", "env.HF_TOKEN x", "ACCESSTOKEN x", "GH_PAT x", "PGPASSWORD /x",
			"LLAMAKEY " + generated, "HF_AUTH " + generated, "--wandb-key " + generated, "BOT_TOKEN_2 " + generated,
		},
		possible: {"DB_PASS hunter2", "LLAMAKEY sesame", "MY_AUTH me-and-you", "ROUTING_KEY blue", "env.ROUTING_KEY blue"},
		ordinary: {
			"MAX_TOKENS 4096", "TOKENIZERS_PARALLELISM false", "GGML_PER_TOKEN fast", "EOS_TOKEN stop", "TOKEN_BUDGET 40960", "CACHE_BYPASS x",
			"SSH_KEY ~/.ssh/id", "GOOGLE_APPLICATION_CREDENTIALS /etc/g.json", "HF_TOKEN_PATH /t", "SSH_AUTH_SOCK /tmp/s", "USE_AUTH none", "ASK_PASSWORD 0",
			"--api-key-file keys", "--cache-key " + generated, "--eos-token x", "--max-tokens 9", "LIB_PATH x", "END_TOKEN <|im_end|>",
			"--override-kv tokenizer.ggml.add_bos_token=bool:false", "--override-kv tokenizer.ggml.eos_token_id=int:151645",
			"--override-kv tokenizer.ggml.add_sep_token=bool:true,general.some_key=str:a", "-ot token_embd.weight=CPU",
			"-m /models/hf_" + generated + generated + "/m.gguf", "-v image:tag@sha256:0123abcd", "-hf org/sk-a-long-name-of-a-model-GGUF:Q4_0",
			`--chat-template-kwargs {"bos_token":"<s>","stop_token":"end"}`,
		},
	} {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, " ")
			shown, counted := Known{}.Value(name, value), WithoutCredentials(name, value)
			if (shown == value) != (want == ordinary) || (counted == value) != (want != certain) {
				t.Errorf("%s is shown as %s, and counts as %s", pair, shown, counted)
			}
		}
	}
}

func TestText(t *testing.T) {
	for _, text := range []string{
		"+ export HF_TOKEN=«hf_abc»", "+ DB_PASSWORD='«two words»' run", "A=1 MY_KEY=«abc»; next", "+ srv --api-key «a,b» -c 4096",
		"['--api-key', '«abc»', '-c']", `{"api_key": "«abc»", "n": 1}`, `-d "{\"password\":\"«abc»\"}"`, "X-Api-Key: «abc»",
		"curl -H 'Authorization: Bearer «abc»'", "Authorization: Basic «YTpi»", "curl -u me:«abc» host", "Cookie: «a=b; c=d»",
		"https://me:«p@ss»@host/m", "https://host/m?token=«abc»&n=1", "HTTPS_PROXY=me:«abc»@10.0.0.1:3128",
		"using «hf_" + generated + generated + "» now", "https://hooks.slack.com/services/«T0/B0/" + generated + "»",
		"HF_TOKEN=$TOKEN run --api-key \"${KEY}\" -H \"Authorization: Bearer $KEY\"", "HF_TOKEN= run", "--api-key --next",
		"print_info: EOS token = 151645 '<|im_end|>'", "kv 9: tokenizer.ggml.add_bos_token bool = false", "print_info: max token length = 256",
		"Using metadata override ( bool) 'tokenizer.ggml.add_bos_token' = true", "unknown key: general.name", `{"token": "hello"}`, "n_tokens = 40960",
	} {
		plain, want := marked(text)
		if got := (Known{}).Text(plain); got != want || (Known{}).Text(got) != got {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestKnownValuesLeaveOrdinaryOnesAlone(t *testing.T) {
	known := In([]string{"--api-key", "test,4096"}, []string{"DB_PASSWORD=llamacpp", "MY_AUTH=" + generated})
	for _, text := range []string{
		"key «test» is not the latest", "n_ctx = 4096", "/srv/llamacpp/test/m.gguf and llamacpp-7b.gguf", "x«llamacpp»", "http://host/«llamacpp»",
		"/tmp/«" + generated + "»/m",
	} {
		if plain, want := marked(text); known.Text(plain) != want {
			t.Errorf("got  %s\nwant %s", known.Text(plain), want)
		}
	}
	if got := known.Value("--tags", "test"); got != "test" {
		t.Errorf("a short key changed another flag's value to %s", got)
	}
	if got := InWords("--api-key", "a,bcd"); !slices.Equal(got, []string{"a,bcd", "bcd", "a"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add(`İ --api-key='a' TOKEN= "secret": x://a:b@c`)
	f.Fuzz(func(t *testing.T, text string) {
		known := Known{generated}.Learn(text)
		if got := known.Text(text + generated + text); strings.Contains(got, generated) {
			t.Errorf("got %q", got)
		}
	})
}
