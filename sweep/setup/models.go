package setup

import (
	"context"
	"path/filepath"
	"slices"

	"llamasweep/matrices"
	"llamasweep/matrices/starter"
	"llamasweep/receipts/views/plaintext"
)

// StarterForModels writes a sweep for the models among some files and patterns. With
// several, it compares them.
func StarterForModels(ctx context.Context, given []string, request Request) (starter.File, error) {
	if len(given) == 0 {
		return StarterForModel(ctx, "", request)
	}
	var paths []string
	for _, path := range given {
		paths = append(paths, absolute(path))
	}
	paths, err := matrices.ModelFiles(paths...)
	if err != nil {
		return starter.File{}, err
	} else if len(paths) == 1 {
		return StarterForModel(ctx, paths[0], request)
	}
	facts := machineFacts(request)
	for i, path := range paths {
		var own starter.Facts
		if err := readModel(&own, path); err != nil {
			return starter.File{}, err
		}
		for _, note := range own.Notes {
			facts.Notes = append(facts.Notes, filepath.Base(path)+": "+note)
		}
		if i == 0 {
			facts.Model = own.Model
		}
		all := &facts.Model
		all.Experts, all.TrainContext = min(all.Experts, own.Model.Experts), min(all.TrainContext, own.Model.TrainContext)
	}
	program := engineProgram(request.Engine)
	facts.Notes = append(facts.Notes, missingProgram(program)...)
	return starter.ForModels(facts, asPattern(paths), program)
}

// asPattern returns a pattern in place of some paths, if it matches no other model. The
// cases are then named without their folder, and a file that is added later joins them.
func asPattern(paths []string) []string {
	pattern := plaintext.SharedStem(paths) + "*.gguf"
	if matched, _ := matrices.ModelFiles(pattern); slices.Equal(matched, slices.Sorted(slices.Values(paths))) {
		return []string{pattern}
	}
	return paths
}
