// Package ledger stores a results folder's rows. Each worker appends to a chain of
// its own: a file of lines, each of which carries a hash of all the rows up to it.
// A head file beside the chain holds its count and last hash, so that a removed
// tail shows too.
package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"llamasweep/receipts"
)

// The layout of a results folder.
const (
	ledgerFolder = "receipts"
	chainExt     = ".jsonl"
	headExt      = ".head"
)

func workerPath(dir, worker, ext string) string {
	return filepath.Join(dir, ledgerFolder, worker+ext)
}

// Head is where a chain ends. Whoever publishes it commits to every row.
type Head struct {
	Count int    `json:"count"`
	Hash  string `json:"chain_hash"`
}

var emptyHead = Head{Hash: strings.Repeat("0", hashLength)}

const hashLength = 2 * sha256.Size

// next returns the head after one more row.
func (h Head) next(rowHash string) Head {
	return Head{h.Count + 1, receipts.Hash([]byte(h.Hash + "\n" + rowHash))}
}

func readHead(path string) (Head, error) {
	var head Head
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return head, fmt.Errorf("%s was removed, so a cut-off tail would not show", path)
	} else if err != nil {
		return head, err
	}
	if json.Unmarshal(data, &head) != nil || head.Count < 0 || len(head.Hash) != hashLength {
		return Head{}, fmt.Errorf("%s was changed: it holds no count and hash", path)
	}
	return head, nil
}

func writeHead(path string, head Head) error {
	data, _ := json.Marshal(head) // a number and a string always encode
	return renameio.WriteFile(path, append(data, '\n'), 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// appendLine adds to out the line that stores row after head.
func appendLine(out []byte, head Head, row []byte) ([]byte, Head) {
	rowHash := receipts.Hash(row)
	head = head.next(rowHash)
	return fmt.Appendf(out, `{"seq":%d,"row_hash":"%s","chain_hash":"%s","row":%s}`+"\n",
		head.Count, rowHash, head.Hash, row), head
}

// line is a ledger line taken apart. Head is what the line claims.
type line struct {
	Head
	rowHash string
	row     []byte
}

// parseLine accepts only the exact bytes that appendLine writes, without the
// newline, and checks the row against its hash.
func parseLine(text []byte) (line, error) {
	rest, ok1 := bytes.CutPrefix(text, []byte(`{"seq":`))
	seq, rest, ok2 := bytes.Cut(rest, []byte(`,"row_hash":"`))
	rowHash, rest, ok3 := bytes.Cut(rest, []byte(`","chain_hash":"`))
	chainHash, rest, ok4 := bytes.Cut(rest, []byte(`","row":`))
	row, ok5 := bytes.CutSuffix(rest, []byte(`}`))
	count, err := strconv.Atoi(string(seq))
	switch {
	case bytes.HasSuffix(text, []byte("\r")):
		return line{}, errors.New("was changed: it has a Windows line ending")
	case !ok1 || !ok2 || !ok3 || !ok4 || !ok5 || err != nil || strconv.Itoa(count) != string(seq):
		return line{}, errors.New("was changed: it is not a ledger line")
	case receipts.Hash(row) != string(rowHash):
		return line{}, errors.New("was changed: its row does not match its row_hash")
	}
	return line{Head{count, string(chainHash)}, string(rowHash), row}, nil
}

// follows checks that the line is the one that comes after head.
func (l line) follows(head Head) error {
	switch want := head.next(l.rowHash); {
	case l.Head == want:
		return nil
	case l.Count != want.Count && l.Hash != want.Hash:
		return fmt.Errorf("was removed or reordered: record %d stands in its place", l.Count)
	default:
		return errors.New("was changed: it does not continue the chain")
	}
}
