package main

import (
	"bufio"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/receipts/views/plaintext"
)

// buffered returns the screen of a command that may print much, and the buffer to flush.
func buffered(cmd *cobra.Command) (plaintext.Screen, *bufio.Writer) {
	screen := plaintext.On(cmd.OutOrStdout())
	buffer := bufio.NewWriterSize(screen.Writer, 1<<16)
	screen.Writer = buffer
	return screen, buffer
}

// writeNote says on stderr what is worth knowing and is no error. An empty note says nothing.
func writeNote(cmd *cobra.Command, note string) {
	screen := plaintext.On(cmd.ErrOrStderr())
	if strings.HasPrefix(note, "warning: ") {
		screen.SayIn(plaintext.Warn, "%s", note)
	} else if note != "" {
		screen.Say("note: %s", note)
	}
}

func writeError(err error) {
	screen := plaintext.On(os.Stderr)
	for line := range strings.SplitSeq("llamasweep: "+err.Error(), "\n") {
		screen.SayIn(plaintext.Bad, "%s", line)
	}
}
