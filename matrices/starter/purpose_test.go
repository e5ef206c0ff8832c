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
