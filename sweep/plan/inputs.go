package plan

import (
	"io/fs"
	"os"
	"slices"

	"llamasweep/launcher"
	"llamasweep/receipts"
)

// Inputs remembers a plan's files as they were when hashed. An engine rebuilt
// during the night must not run under the id of the old one.
type Inputs struct {
	engines  map[string][]receipts.File
	coTenant []receipts.File
	planned  map[string]fs.FileInfo // by path; nil for what is no local file
}

// WatchInputs notes the state of the plan's files.
func (p *Plan) WatchInputs() Inputs {
	in := Inputs{coTenant: p.coTenantFiles, engines: map[string][]receipts.File{}, planned: map[string]fs.FileInfo{}}
	for _, engine := range p.Record.Engines {
		in.engines[engine.Name] = engine.Files
	}
	for _, command := range p.Commands {
		for _, file := range in.of(command) {
			if _, known := in.planned[file.Path]; !known {
				in.planned[file.Path], _ = os.Stat(file.Path)
			}
		}
	}
	return in
}

func (in Inputs) of(command *launcher.Command) []receipts.File {
	return slices.Concat(in.engines[command.Case.Engine], command.Model.Files, command.Case.Files, in.coTenant)
}

// Changed returns one of a case's files that is no longer as planned, or "".
func (in Inputs) Changed(command *launcher.Command) string {
	for _, file := range in.of(command) {
		then := in.planned[file.Path]
		now, err := os.Stat(file.Path)
		if then != nil && (err != nil || !os.SameFile(then, now) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime())) {
			return file.Path
		}
	}
	return ""
}
