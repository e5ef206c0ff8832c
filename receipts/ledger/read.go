package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/sourcegraph/conc/iter"

	"llamasweep/receipts"
)

const (
	// maxLine bounds a record. The largest real one is a plan of 100,000 cases.
	maxLine = 64 << 20
	// blockSize is how much of a chain is decoded at once.
	blockSize = 2 << 20
)

// ErrNoLedger is returned for a folder in which nothing was ever recorded.
var ErrNoLedger = errors.New("no results")

// Chain is one worker's part of the ledger.
type Chain struct {
	Worker string
	Rows   []receipts.Row
	Head   Head // of Rows
	// Doubt is set when Rows are sound but the head file does not vouch for
	// their being all that there were.
	Doubt error

	size    int64  // bytes taken by Rows
	open    bool   // the last row lacks its newline
	torn    []byte // an unfinished last line
	claimed Head   // by the head file
	first   string // chain hash of the first row, which copies of a chain share
}

// Unfinished reports whether a last line was being written, or was torn by a crash.
func (c Chain) Unfinished() bool { return len(c.torn) > 0 }

// Read returns every chain of a results folder, in order of name. It fails on a
// record that breaks its chain, ignores an unfinished last line, and is safe
// during a run.
func Read(dir string) ([]Chain, error) {
	return readAll(dir, func(row receipts.Row) receipts.Row { return row })
}

// readAll is Read, storing what keep leaves of each row.
func readAll(dir string, keep func(receipts.Row) receipts.Row) ([]Chain, error) {
	workers, err := listWorkers(dir)
	if err != nil {
		return nil, err
	}
	chains := make([]Chain, len(workers))
	for i, worker := range workers {
		if chains[i], err = readChain(dir, worker, keep); err != nil {
			return nil, err
		}
	}
	return chains, nil
}

// listWorkers names the workers that left a chain or a head.
func listWorkers(dir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(dir, ledgerFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var workers []string
	for _, entry := range entries {
		// Hidden files are a head being replaced, or a file manager's.
		name, ext := entry.Name(), filepath.Ext(entry.Name())
		if (ext == chainExt || ext == headExt) && name[0] != '.' {
			workers = append(workers, strings.TrimSuffix(name, ext))
		}
	}
	if len(workers) == 0 {
		return nil, fmt.Errorf("%w in %s", ErrNoLedger, dir)
	}
	slices.Sort(workers)
	return slices.Compact(workers), nil
}

func readChain(dir, worker string, keep func(receipts.Row) receipts.Row) (Chain, error) {
	chain := Chain{Worker: worker, Head: emptyHead}
	// The head comes first: while a run appends, it then never leads the rows.
	chain.claimed, chain.Doubt = readHead(workerPath(dir, worker, headExt))
	path := workerPath(dir, worker, chainExt)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if chain.claimed.Count > 0 {
			chain.Doubt = fmt.Errorf("%s was removed: its head counts %d records", path, chain.claimed.Count)
		}
		return chain, nil
	} else if err != nil {
		return chain, err
	}
	defer file.Close()
	if err := chain.scan(file, keep); err != nil {
		return chain, fmt.Errorf("%s: record %d %w", path, chain.Head.Count+1, err)
	}
	if chain.claimed.Count > chain.Head.Count {
		chain.Doubt = fmt.Errorf("%s: record %d was cut off: the head counts %d records",
			path, chain.Head.Count+1, chain.claimed.Count)
	}
	return chain, nil
}

// decoded is a line as far as it can be checked without its neighbours.
type decoded struct {
	line
	value receipts.Row
	err   error
}

// scan adds the rows of a chain file. Its error completes "record N ...".
func (c *Chain) scan(file io.Reader, keep func(receipts.Row) receipts.Row) error {
	blocks := bufio.NewScanner(file)
	blocks.Buffer(make([]byte, blockSize), maxLine)
	blocks.Split(wholeLines)
	for blocks.Scan() {
		block, finished := bytes.CutSuffix(blocks.Bytes(), []byte("\n"))
		if !finished {
			if _, err := parseLine(block); err != nil {
				c.torn = bytes.Clone(block)
				break
			}
		}
		for _, d := range iter.Map(bytes.Split(block, []byte("\n")), decode) {
			if err := c.add(d, keep); err != nil {
				return err
			}
		}
		c.size += int64(len(blocks.Bytes()))
		c.open = !finished
	}
	if errors.Is(blocks.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("is longer than the limit of %d MiB", maxLine>>20)
	} else if blocks.Err() != nil {
		return fmt.Errorf("could not be read: %w", blocks.Err())
	}
	return nil
}

// wholeLines is a bufio.SplitFunc that yields all the finished lines at hand,
// and last an unfinished one.
func wholeLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if end == 0 && atEOF {
		end = len(data)
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

func decode(text *[]byte) (d decoded) {
	if d.line, d.err = parseLine(*text); d.err != nil {
		return d
	}
	err := json.Unmarshal(d.row, &d.value, rowEncoding)
	switch {
	case d.value.Format > receipts.Format:
		d.err = fmt.Errorf("has format %d and this release reads up to %d: upgrade llamasweep", d.value.Format, receipts.Format)
	case err != nil:
		d.err = fmt.Errorf("is not a llamasweep row: %w", err)
	case d.value.Format < 1:
		d.err = errors.New("is not a llamasweep row: it has no format")
	}
	return d
}

func (c *Chain) add(d decoded, keep func(receipts.Row) receipts.Row) error {
	if d.err != nil {
		return d.err
	}
	if err := d.follows(c.Head); err != nil {
		return err
	}
	if d.Count == c.claimed.Count && d.Hash != c.claimed.Hash {
		return errors.New("or one before it was rewritten: the head file has another hash for it")
	}
	if d.Count == 1 {
		c.first = d.Hash
	}
	c.Head = d.Head
	c.Rows = append(c.Rows, keep(d.value))
	return nil
}
