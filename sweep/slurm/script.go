// Package slurm hands a sweep's shards to Slurm as a job array, and asks Slurm
// how they are doing. Slurm does all the scheduling.
package slurm

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"llamasweep/matrices"
	"llamasweep/receipts/views/plaintext"
)

// Array is a sweep to submit.
type Array struct {
	// Dir is the absolute path of the results folder, which all nodes must share.
	Dir     string
	Workers int
	Options matrices.Slurm
	// Command is what each worker runs, but for its --shard.
	Command []string
}

// jobName ties jobs to a results folder, so that no record of them need be kept.
func jobName(dir string) string {
	return fmt.Sprintf("llamasweep-%.4x", sha256.Sum256([]byte(dir)))
}

// Script returns the batch script.
func (a Array) Script() (string, error) {
	var options []string
	for _, option := range [][2]string{
		{"partition", a.Options.Partition}, {"gres", a.Options.Gres}, {"time", a.Options.Time}, {"constraint", a.Options.Constraint},
	} {
		if option[1] != "" {
			options = append(options, "--"+option[0]+"="+option[1])
		}
	}
	options = append(append([]string{"--requeue", "--open-mode=append"}, options...), a.Options.Options...)
	// These come last, so that the user's options cannot replace them.
	options = append(options, "--job-name="+jobName(a.Dir), fmt.Sprintf("--array=1-%d", a.Workers))

	var script strings.Builder
	script.WriteString("#!/bin/sh")
	for _, option := range options {
		if strings.ContainsFunc(option, unicode.IsControl) {
			return "", fmt.Errorf("slurm: %q holds a line break or another control character; remove it", option)
		}
		if strings.HasPrefix(option, "-") {
			script.WriteString("\n#SBATCH")
		}
		script.WriteString(" " + directiveWord(option))
	}
	script.WriteString("\nexec")
	for _, word := range a.Command {
		script.WriteString(" " + plaintext.Quote(word))
	}
	fmt.Fprintf(&script, " --shard \"$SLURM_ARRAY_TASK_ID/%d\"\n", a.Workers)
	return script.String(), nil
}

// directiveWord quotes text by the rules of #SBATCH lines, which are not a shell's.
func directiveWord(text string) string {
	if !strings.ContainsAny(text, ` "'#\`) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
