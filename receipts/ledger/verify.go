package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"llamasweep/receipts"
)

// Audit is what Verify found to be intact.
type Audit struct {
	// Chains keep only the Run, Launch, End and Stage records of their rows.
	Chains []Chain
	// Files are the logs, samples and artifacts that the chains vouch for.
	Files []receipts.File
}

// claim is a record's word on a file.
type claim struct {
	receipts.File
	worker string
	record int
	// mayGrow is set for the files of an interrupted launch, whose server may
	// have had a last word after they were hashed.
	mayGrow bool
}

// Verify checks every chain of a results folder, its head, and the files that it
// names. The error names the first record or file that was changed, removed,
// reordered or cut off. It is safe during a run.
func Verify(dir string) (Audit, error) {
	// Listed first: a series is created after its Launch row, so a run in
	// progress cannot add one that the chains then lack.
	series, _ := os.ReadDir(filepath.Join(dir, receipts.SamplesFolder))
	return audit(dir, series)
}

// audit is Verify, given the series that the chains must account for.
func audit(dir string, series []fs.DirEntry) (Audit, error) {
	chains, err := readAll(dir, func(row receipts.Row) receipts.Row {
		return receipts.Row{Run: row.Run, Launch: row.Launch, End: row.End, Stage: row.Stage}
	})
	if err != nil && (len(series) == 0 || !errors.Is(err, ErrNoLedger)) {
		return Audit{}, err
	}
	for _, chain := range chains {
		if chain.Doubt != nil {
			return Audit{}, chain.Doubt
		}
	}
	if err := checkLaunched(dir, chains, series); err != nil {
		return Audit{}, err
	}
	intact, claims := Audit{Chains: chains}, claimsOf(chains)
	for i, err := range iter.Map(claims, func(c *claim) error { return c.check(dir) }) {
		if c := claims[i]; err != nil {
			return Audit{}, fmt.Errorf("%s %w (it is named in record %d of %s)",
				filepath.Join(dir, c.Path), err, c.record, c.worker+chainExt)
		}
		intact.Files = append(intact.Files, claims[i].File)
	}
	return intact, nil
}

// checkLaunched finds a chain that was removed with its head, by the series that
// its launches left behind.
func checkLaunched(dir string, chains []Chain, series []fs.DirEntry) error {
	launched := map[string]bool{}
	for _, chain := range chains {
		for _, row := range chain.Rows {
			if row.Launch != nil {
				launched[row.Launch.ID] = true
			}
		}
	}
	for _, entry := range series {
		if id, ok := strings.CutSuffix(entry.Name(), ".jsonl"); ok && !launched[id] && !strings.HasPrefix(id, ".") {
			return fmt.Errorf("%s belongs to a launch that no chain holds: its records, or their whole chain, were removed",
				filepath.Join(dir, receipts.SamplesPath(id)))
		}
	}
	return nil
}

// claimsOf returns the last word on each file of the results folder. Absolute
// paths name files elsewhere, such as a patch, and are left out.
func claimsOf(chains []Chain) []claim {
	var claims []claim
	places := map[string]int{}
	for _, chain := range chains {
		for i, row := range chain.Rows {
			var files []receipts.File
			if row.End != nil {
				files = row.End.Files
			} else if row.Stage != nil {
				files = row.Stage.Files
			}
			for _, file := range files {
				c := claim{file, chain.Worker, i + 1, row.End != nil && row.End.Outcome == receipts.Interrupted}
				if place, ok := places[file.Path]; ok {
					claims[place] = c
				} else if !filepath.IsAbs(file.Path) {
					places[file.Path] = len(claims)
					claims = append(claims, c)
				}
			}
		}
	}
	return claims
}

// check compares the file with the claim. Its error follows the file's name.
func (c claim) check(dir string) error {
	if !filepath.IsLocal(c.Path) || strings.HasPrefix(filepath.Clean(c.Path), ledgerFolder+"/") {
		return errors.New("is no place for a file of these results")
	}
	limit := c.Bytes + 1
	if c.mayGrow {
		limit = c.Bytes
	}
	found, err := receipts.HashPrefix(dir, c.Path, limit)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("was removed")
	case err != nil:
		return fmt.Errorf("could not be read: %w", err)
	case found.Bytes < c.Bytes:
		return fmt.Errorf("was cut off or changed: it has %d of %d bytes", found.Bytes, c.Bytes)
	case found != c.File:
		return errors.New("was changed")
	}
	return nil
}
