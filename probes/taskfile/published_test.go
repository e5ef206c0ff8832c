package taskfile

import (
	"reflect"
	"strings"
	"testing"
)

func TestGSM8KIsGradedByItsFinalNumber(t *testing.T) {
	const line = `{"question": "A van holds 400 jars. How many do 3 hold?", "answer": "3 * 400 = <<3*400=1200>>1200\n#### 1,200"}`
	tasks, err := decode("sums", []byte(line), 0)
	if err != nil || !tasks[0].Checked() || strings.Contains(tasks[0].Messages[0]["content"].(string), "1200") {
		t.Fatalf("got %+v, %v", tasks, err)
	}
	for answer, want := range map[string]bool{
		"Answer: 1200": true, "They hold 1,200.": true, "**Answer:** $1,200.00 for 3 vans": true, "#### 1200": true,
		"**Answer**: 3 * 400 = 1200 (400 each)": true, `so \(\boxed{1{,}200}\) jars in 3 vans`: true, "#### Final Answer:\n\n1200 in 3 vans": true,
		"Answer: 400\nNo, wait.\nAnswer: 1200": true, "Between 1100-1200": true, "Answer: see below.\nIt is 1200": true,
		"3 * 400 = 1200, and twice that is 2400": false, "Answer: 400, not 1200": false, "Answer: -1200": false,
		"11,200": false, "1200.5": false, "I cannot say.": false,
	} {
		if tasks[0].Passes(answer, nil) != want {
			t.Errorf("%q: want %v", answer, want)
		}
	}
}

func TestMTBenchGivesATaskForEachTurn(t *testing.T) {
	want := []Task{{ID: "81/1", Messages: User("Name a port.")}, {ID: "81/2", Messages: User("Why?"), Earlier: []string{"Name a port."}}}
	for _, line := range []string{
		`{"question_id": 81, "category": "writing", "turns": ["Name a port.", "Why?"], "reference": ["Cork", ""]}`,
		`{"prompt_id": 81, "category": "writing", "prompt": ["Name a port.", "Why?"], "reference": []}`,
	} {
		if got, err := decode("turns", []byte(line+line), 1); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestTheirKeysMeanNothingBesideAPrompt(t *testing.T) {
	got, err := decode("own", []byte(`{"prompt": "a", "question_id": 4, "question": {}, "answer": "#### 1", "turns": 2}`), 0)
	if want := []Task{{ID: "task-1", Messages: User("a")}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
