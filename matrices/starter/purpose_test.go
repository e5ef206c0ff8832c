package starter

import (
	"strings"
	"testing"

	"llamasweep/matrices/pasted"
	"llamasweep/receipts"
)

func TestAPurposeSetsAGoalThatEveryCaseHasRoomFor(t *testing.T) {
	for purpose, want := range map[Purpose]string{
		Chat:  " --cache-ram=0,8192 --ctx-checkpoints=0,32 ",
		Agent: " parallel=1,2,4 --kv-unified=true --cache-ram=0,8192,32768 --ctx-checkpoints=0,32 ",
		Batch: " parallel=2,4,8 ",
	} {
		for _, context := range []int{8 << 10, 48 << 10, 256 << 10} {
			f := facts(8, 0)
			f.For = purpose
			file, err := ForCommand(f, pasted.Command{Args: strings.Fields("-np 4 -cram 0 --ctx-checkpoints 0")}, receipts.Settings{Context: &context, Slots: new(4)})
			s, axes := read(t, file, err)
			talk := s.Goal.Conversation
			onlyProvesFit := s.Probes.Speed != nil && s.Probes.Speed.Repeats == 1 && len(s.Probes.Speed.Depths) == 1
			if !strings.Contains(axes, want) || !onlyProvesFit || (talk == nil) != (purpose == Batch) || talk != nil && talk.Tokens() >= context/4 {
				t.Errorf("%s in %d: %s\n%s", purpose, context, axes, file.Text)
			}
		}
	}
}

func TestASearchForAnAgentTakesOnlyTheEnginesFlags(t *testing.T) {
	f, none := facts(8, 0), func(string) bool { return false }
	f.For, f.Search = Agent, &Search{TakesValue: none, Knows: none}
	file, err := ForModel(f, nil)
	if s, axes := read(t, file, err); s.Goal.Conversation.Streams != 2 || strings.Contains(axes, "--") || !strings.HasPrefix(axes, "context=131072 ") {
		t.Error(file.Text)
	}
}

func TestAShortContextGetsASmallerGoalOrARefusal(t *testing.T) {
	write := func(purpose Purpose, context, slots int) (File, error) {
		f := facts(8, 0)
		f.For = purpose
		return ForCommand(f, pasted.Command{}, receipts.Settings{Context: &context, Slots: &slots})
	}
	for _, context := range []int{1024, 1536, 2048, 4096} {
		file, err := write(Agent, context, 1)
		if s, _ := read(t, file, err); 2*s.Goal.Conversation.Tokens() >= context {
			t.Errorf("in %d:\n%s", context, file.Text)
		}
	}
	file, err := write(Batch, 2048, 4)
	if s, _ := read(t, file, err); s.Probes.Load.Prompt != 256 || s.Probes.Load.Generate != 64 {
		t.Error(file.Text)
	}
	if _, err := write(Agent, 512, 1); err == nil || !strings.Contains(err.Error(), "needs a longer context") {
		t.Errorf("got %v", err)
	}
}
