package ledger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/sourcegraph/conc"

	"llamasweep/receipts"
)

// ErrLocked is returned when another process is writing to the same results.
var ErrLocked = errors.New("another llamasweep is writing to these results")

// Worker is who writes a chain.
type Worker struct {
	// Name names the chain's file. Characters that do not suit a file name
	// become hyphens.
	Name string
	// Shard lets workers of other names write to the folder at the same time.
	Shard bool
	// BootID tells a restarted machine from a killed process.
	Host, BootID string
}

// Writer appends to one chain. It is safe for concurrent use.
type Writer struct {
	dir, name string
	locks     []*flock.Flock

	mutex sync.Mutex
	file  chainFile
	size  int64
	head  Head

	// The head file is replaced in the background, since it may lag and costs a
	// second sync.
	heads     chan Head
	publisher conc.WaitGroup
	headErr   error
}

// chainFile is an *os.File opened for appending.
type chainFile interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
}

var unsuitable = regexp.MustCompile(`^\.|[^\w.-]`)

// OpenWriter locks a results folder, creating it if needed, and mends what a
// crash left of the worker's chain. It returns all the folder's chains as they
// then stand, and refuses a ledger that is broken.
func OpenWriter(dir string, worker Worker) (*Writer, []Chain, error) {
	w := &Writer{dir: dir, name: unsuitable.ReplaceAllString(worker.Name, "-")}
	var err error
	if w.locks, err = lock(dir, w.name, worker.Shard); err != nil {
		return nil, nil, err
	}
	chains, err := w.open(worker)
	if err != nil {
		w.Close()
		return nil, nil, err
	}
	return w, chains, nil
}

// Name is the worker's name in the ledger.
func (w *Writer) Name() string { return w.name }

// lock takes the folder's lock, shared between shards, and a shard's own.
func lock(dir, name string, shard bool) ([]*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Join(dir, ledgerFolder), 0o755); err != nil {
		return nil, err
	}
	var held []*flock.Flock
	take := func(name string, try func(*flock.Flock) (bool, error)) error {
		// Network file systems lock only files that are open for writing.
		lock := flock.New(workerPath(dir, name, ".lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
		ok, err := try(lock)
		if ok {
			held = append(held, lock)
			return nil
		}
		unlock(held)
		if err != nil {
			return fmt.Errorf("locking %s: %w", dir, err)
		}
		return fmt.Errorf("%s is locked: %w; wait for it, or choose another folder with --out", dir, ErrLocked)
	}
	var err error
	if !shard {
		err = take("", (*flock.Flock).TryLock)
	} else if err = take("", (*flock.Flock).TryRLock); err == nil {
		err = take("."+name, (*flock.Flock).TryLock)
	}
	return held, err
}

func unlock(locks []*flock.Flock) {
	for _, lock := range locks {
		lock.Close()
	}
}

func (w *Writer) open(worker Worker) ([]Chain, error) {
	chains, err := Read(w.dir)
	if err != nil && !errors.Is(err, ErrNoLedger) {
		return nil, refusal(err)
	}
	i := slices.IndexFunc(chains, func(c Chain) bool { return c.Worker == w.name })
	if i < 0 {
		i = len(chains)
		chains = append(chains, Chain{Worker: w.name, Head: emptyHead})
	}
	own := &chains[i]
	var mends []receipts.Row
	if len(own.torn) > 0 && own.claimed.Count == own.Head.Count+1 {
		// A disk that loses synced bytes tears a line that the head has counted.
		// Going on is safe, as long as the loss stays on record.
		reason := fmt.Sprintf("record %d of %s was found torn, and set aside", own.claimed.Count, w.name)
		mends, own.Doubt = []receipts.Row{{Correction: &receipts.Correction{Reason: reason}}}, nil
	}
	if own.Doubt != nil {
		return nil, refusal(own.Doubt)
	}
	if err := w.continueChain(own); err != nil {
		return nil, err
	}
	mends = append(mends, closeOrphans(w.dir, own.Rows, worker)...)
	if err := w.Append(mends...); err != nil {
		return nil, err
	}
	own.Rows, own.Head = append(own.Rows, mends...), w.head
	return chains, nil
}

func refusal(err error) error {
	return fmt.Errorf("%w; nothing is added to such a ledger: restore it from a copy, or choose another folder with --out", err)
}

// continueChain opens the chain's file at the end of its last whole row.
func (w *Writer) continueChain(chain *Chain) error {
	headPath := workerPath(w.dir, w.name, headExt)
	if chain.claimed != chain.Head { // first, so that no chain is ever without a head
		if err := writeHead(headPath, chain.Head); err != nil {
			return err
		}
	}
	if len(chain.torn) > 0 {
		if err := appendFile(workerPath(w.dir, w.name, ".torn"), append(chain.torn, '\n')); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(workerPath(w.dir, w.name, chainExt), appendFlags, 0o644)
	if err != nil {
		return err
	}
	w.file, w.size, w.head = file, chain.size, chain.Head
	w.heads = make(chan Head, 1)
	w.publisher.Go(func() {
		for head := range w.heads {
			w.headErr = writeHead(headPath, head)
		}
	})
	if err := errors.Join(file.Truncate(w.size), syncFolder(filepath.Dir(headPath)), syncFolder(w.dir)); err != nil {
		return err
	}
	if chain.open {
		return w.write([]byte("\n"))
	}
	return nil
}

const appendFlags = os.O_WRONLY | os.O_APPEND | os.O_CREATE

func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, appendFlags, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// syncFolder makes new names in a folder durable. Some file systems cannot, and
// that is no reason to stop.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	_ = folder.Sync()
	return folder.Close()
}

// closeOrphans returns an End for each launch of a chain that has none.
func closeOrphans(dir string, rows []receipts.Row, now Worker) []receipts.Row {
	type orphan struct {
		launch  string
		machine receipts.Machine
	}
	var orphans []orphan
	var machine receipts.Machine
	for _, row := range rows {
		switch {
		case row.Run != nil:
			machine = row.Run.Machine
		case row.Launch != nil:
			orphans = append(orphans, orphan{row.Launch.ID, machine})
		case row.End != nil:
			orphans = slices.DeleteFunc(orphans, func(o orphan) bool { return o.launch == row.End.Launch })
		}
	}
	var ends []receipts.Row
	for _, o := range orphans {
		failure := &receipts.Failure{Detail: "llamasweep was killed during this launch", Again: true}
		if then := o.machine; then.Host == now.Host && then.BootID != "" && now.BootID != "" && then.BootID != now.BootID {
			failure.Cause, failure.Detail = receipts.MachineDown, "the machine went down during this launch"
		}
		end := &receipts.End{Launch: o.launch, Outcome: receipts.Interrupted, Failure: failure}
		for _, path := range []string{receipts.LogPath(o.launch), receipts.SamplesPath(o.launch)} {
			if file, err := receipts.HashFile(dir, path); err == nil { // it may never have been created
				end.Files = append(end.Files, file)
			}
		}
		ends = append(ends, receipts.Row{End: end})
	}
	return ends
}

// Append stores rows durably, with one sync for all of them. It sets their
// Format, and their Time if that is zero. After a failure, such as a full disk,
// the chain is as it was before.
func (w *Writer) Append(rows ...receipts.Row) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.file == nil {
		return fmt.Errorf("appending to the ledger: %w", fs.ErrClosed)
	}
	if len(rows) == 0 {
		return nil
	}
	var lines []byte
	head := w.head
	for i := range rows {
		rows[i].Format = receipts.Format
		if rows[i].Time.IsZero() {
			rows[i].Time = time.Now().UTC()
		}
		data, err := json.Marshal(&rows[i], rowEncoding)
		if err != nil {
			return fmt.Errorf("encoding a ledger row: %w", err)
		}
		before := len(lines)
		lines, head = appendLine(lines, head, data)
		if len(lines)-before > maxLine {
			return fmt.Errorf("a ledger row is longer than the limit of %d MiB", maxLine>>20)
		}
	}
	if err := w.write(lines); err != nil {
		return err
	}
	w.head = head
	select {
	case <-w.heads: // not yet written, and now out of date
	default:
	}
	w.heads <- head
	return nil
}

func (w *Writer) write(data []byte) error {
	_, err := w.file.Write(data)
	if err == nil {
		err = w.file.Sync()
	}
	if err == nil {
		w.size += int64(len(data))
		return nil
	}
	if w.file.Truncate(w.size) != nil {
		// Nothing may follow the torn line, which the next writer sets aside.
		w.file.Close()
		w.file = nil
	}
	return fmt.Errorf("appending to the ledger: %w", err)
}

// Close brings the head file up to date and releases the folder.
func (w *Writer) Close() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	var err error
	if w.file != nil {
		err, w.file = w.file.Close(), nil
	}
	if w.heads != nil {
		close(w.heads)
		w.publisher.Wait()
		w.heads = nil
	}
	unlock(w.locks)
	return errors.Join(err, w.headErr)
}
