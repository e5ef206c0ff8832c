package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"llamasweep/receipts"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func put(t testing.TB, path string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, data, 0o644))
}

func get(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func open(t testing.TB, dir string, worker Worker) (*Writer, []Chain) {
	t.Helper()
	w, chains, err := OpenWriter(dir, worker)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w, chains
}

func begin(t testing.TB, w *Writer, launch string) {
	t.Helper()
	must(t, w.Append(receipts.Row{Launch: &receipts.Launch{ID: launch, Case: "case", Round: 1}}))
	put(t, filepath.Join(w.dir, receipts.LogPath(launch)), []byte("log of "+launch+"\n"))
	put(t, filepath.Join(w.dir, receipts.SamplesPath(launch)), []byte(`{"t":0}`+"\n"))
	must(t, w.Append(receipts.Row{Measurement: &receipts.Measurement{Launch: launch, Unit: receipts.Unit{Probe: "speed", Depth: 512, Repeat: 1}}}))
}

// record adds a run to a folder: one row, and three for each launch.
func record(t testing.TB, dir, worker, kind string, launches ...string) {
	t.Helper()
	w, _ := open(t, dir, Worker{Name: worker})
	must(t, w.Append(receipts.Row{Run: &receipts.Run{Command: "run", Machine: receipts.Machine{Host: worker, Kind: kind}}}))
	for _, launch := range launches {
		begin(t, w, launch)
		log, err1 := receipts.HashFile(dir, receipts.LogPath(launch))
		samples, err2 := receipts.HashFile(dir, receipts.SamplesPath(launch))
		must(t, errors.Join(err1, err2, w.Append(receipts.Row{End: &receipts.End{Launch: launch, Outcome: receipts.OK, Files: []receipts.File{log, samples}}})))
	}
	must(t, w.Close())
}

// folder makes results of seven records, and returns them and their chain's path.
func folder(t testing.TB) (dir, chain string) {
	dir = t.TempDir()
	record(t, dir, "box", "kind", "one", "two")
	return dir, workerPath(dir, "box", chainExt)
}

func count(t *testing.T, dir string) (records int) {
	t.Helper()
	audit, err := Verify(dir)
	must(t, err)
	for _, chain := range audit.Chains {
		records += chain.Head.Count
	}
	return records
}

// These are three consecutive entries of a chain that another program wrote.
func TestChainRuleMatchesAnOutsideChain(t *testing.T) {
	head := Head{3382, "c74455164af2905f99a75ce808c3416d5e3f6cd5ae46eb44dddf7f9bcb42269a"}.
		next("2b817706812732eb076250f9c679eb1f2ffcffd269f139bc5bdecaf2733af737").
		next("e2448342475fdd9a568abcabf5ba1a0027ecb4ce20f6165b1d79734c0c5a2746")
	if want := (Head{3384, "2f8befea87b23fea5aab578227bddd18bf0ef21dfd02fb87def8e80d5fa760f6"}); head != want {
		t.Errorf("got %v, want %v", head, want)
	}
}

func TestLineLayout(t *testing.T) {
	got, _ := appendLine(nil, emptyHead, []byte("{}"))
	rowHash := "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
	want := `{"seq":1,"row_hash":"` + rowHash + `","chain_hash":"` + receipts.Hash([]byte(strings.Repeat("0", 64)+"\n"+rowHash)) + `","row":{}}` + "\n"
	if string(got) != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestVerifyNamesTheRecordOfAnyChangedByte(t *testing.T) {
	dir, path := folder(t)
	data := get(t, path)
	for at := range data {
		if at%7 != 0 && data[at] != '\n' {
			continue
		}
		changed := bytes.Clone(data)
		changed[at] ^= 1
		put(t, path, changed)
		_, err := Verify(dir)
		wantError(t, err, fmt.Sprintf("record %d ", 1+bytes.Count(data[:at], []byte("\n"))))
	}
}

func TestVerifyNamesDamage(t *testing.T) {
	lines := func(edit func([][]byte) [][]byte) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			path := workerPath(dir, "box", chainExt)
			put(t, path, bytes.Join(edit(bytes.SplitAfter(get(t, path), []byte("\n"))), nil))
		}
	}
	remove := func(paths ...string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			for _, path := range paths {
				must(t, os.Remove(filepath.Join(dir, path)))
			}
		}
	}
	replace := func(path, content string) func(*testing.T, string) {
		return func(t *testing.T, dir string) { put(t, filepath.Join(dir, path), []byte(content)) }
	}
	for _, test := range []struct {
		want    string
		damage  func(*testing.T, string)
		refused bool // by a writer too
	}{
		{"record 3 was removed", lines(func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) }), true},
		{"record 2 was removed or reordered", lines(func(l [][]byte) [][]byte { l[1], l[2] = l[2], l[1]; return l }), true},
		{"record 4 was removed or reordered: record 3", lines(func(l [][]byte) [][]byte { return slices.Insert(l, 3, l[2]) }), true},
		{"record 6 was cut off", lines(func(l [][]byte) [][]byte { return l[:5] }), true},
		{"record 1 was cut off", lines(func([][]byte) [][]byte { return nil }), true},
		{"Windows line ending", lines(func(l [][]byte) [][]byte { l[0] = append(bytes.Clone(bytes.TrimSpace(l[0])), "\r\n"...); return l }), true},
		{"record 7 or one before it was rewritten", lines(func(l [][]byte) [][]byte {
			sixth, _ := parseLine(bytes.TrimSpace(l[5]))
			l[6], _ = appendLine(nil, sixth.Head, []byte(`{"format":1}`))
			return l
		}), true},
		{"box.head was removed", remove("receipts/box.head"), true},
		{"box.head was changed", replace("receipts/box.head", "{}"), true},
		{"box.jsonl was removed", remove("receipts/box.jsonl"), true},
		{"their whole chain, were removed", remove("receipts/box.jsonl", "receipts/box.head"), false},
		{"one.log was removed (it is named in record 4", remove("logs/one.log", "logs/two.log"), false},
		{"two.log was changed", replace("logs/two.log", "log of TWO\n"), false},
		{"one.log was changed", replace("logs/one.log", "log of one\nand more"), false},
		{"two.jsonl was cut off", replace("samples/two.jsonl", "{"), false},
	} {
		t.Run(test.want, func(t *testing.T) {
			dir, _ := folder(t)
			test.damage(t, dir)
			_, err := Verify(dir)
			wantError(t, err, test.want)
			if test.refused {
				_, _, err = OpenWriter(dir, Worker{Name: "box"})
				wantError(t, err, test.want)
			}
		})
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	line, _ := appendLine(nil, emptyHead, []byte(`{"format":2,"time":7}`))
	put(t, workerPath(dir, "box", chainExt), line)
	_, err := Read(dir)
	wantError(t, err, "upgrade llamasweep")
}

func TestFilesOutsideTheFolderAreRefused(t *testing.T) {
	dir := t.TempDir()
	w, _ := open(t, dir, Worker{Name: "box"})
	must(t, w.Append(receipts.Row{End: &receipts.End{Launch: "one", Files: []receipts.File{{Path: "../other"}}}}))
	_, err := Verify(dir)
	wantError(t, err, "is no place for a file")
}

// A crash can leave any prefix of the last line, with a head that lags.
func TestWriterResumesAfterATornLine(t *testing.T) {
	for _, lost := range []int{1, 2, 40, 300} {
		dir, path := folder(t)
		head := get(t, workerPath(dir, "box", headExt))
		record(t, dir, "box", "kind")
		data := get(t, path)
		put(t, path, data[:len(data)-lost])
		put(t, workerPath(dir, "box", headExt), head)
		kept := 7
		if lost == 1 { // just the newline
			kept = 8
		}
		if got := count(t, dir); got != kept {
			t.Fatalf("%d bytes lost: read %d records, want %d", lost, got, kept)
		}
		record(t, dir, "box", "kind", "three")
		if got := count(t, dir); got != kept+4 {
			t.Errorf("%d bytes lost: resumed to %d records, want %d", lost, got, kept+4)
		}
		if lost > 1 && !bytes.HasPrefix(get(t, workerPath(dir, "box", ".torn")), []byte(`{"seq":8,`)) {
			t.Errorf("%d bytes lost: the torn line was not set aside", lost)
		}
	}
}

func TestTornLineThatTheHeadCountedStaysOnRecord(t *testing.T) {
	dir, path := folder(t)
	data := get(t, path)
	put(t, path, data[:len(data)-30])
	_, err := Verify(dir)
	wantError(t, err, "record 7 was cut off")
	_, chains := open(t, dir, Worker{Name: "box"})
	rows := chains[0].Rows
	if len(rows) != 8 || !strings.Contains(rows[6].Correction.Reason, "record 7") || rows[7].End.Outcome != receipts.Interrupted {
		t.Errorf("got rows %+v", rows)
	}
	count(t, dir)
}

func TestCutOffLaunchIsClosed(t *testing.T) {
	for _, test := range []struct {
		next Worker
		want receipts.Cause
	}{
		{Worker{Host: "box", BootID: "first"}, ""},
		{Worker{Host: "box", BootID: "second"}, receipts.MachineDown},
		{Worker{Host: "box"}, ""},
		{Worker{Host: "another", BootID: "second"}, ""},
	} {
		dir := t.TempDir()
		w, _ := open(t, dir, Worker{Name: "w"})
		must(t, w.Append(receipts.Row{Run: &receipts.Run{Machine: receipts.Machine{Host: "box", BootID: "first"}}}))
		begin(t, w, "one")
		must(t, w.Close())
		test.next.Name = "w"
		for range 2 { // closed once only
			w, chains := open(t, dir, test.next)
			rows := chains[0].Rows
			if end := rows[len(rows)-1].End; len(rows) != 4 || end.Outcome != receipts.Interrupted || end.Failure.Cause != test.want || len(end.Files) != 2 {
				t.Fatalf("%+v: %d rows, ending in %+v", test.next, len(rows), end)
			}
			must(t, w.Close())
		}
		put(t, filepath.Join(dir, receipts.LogPath("one")), []byte("log of one\nthe server's last words\n"))
		count(t, dir)
		put(t, filepath.Join(dir, receipts.LogPath("one")), []byte("log of two\n"))
		_, err := Verify(dir)
		wantError(t, err, "one.log was changed")
	}
}

func TestLocks(t *testing.T) {
	plain, other := Worker{Name: "a"}, Worker{Name: "b"}
	shard1, shard2 := Worker{Name: "s1", Shard: true}, Worker{Name: "s2", Shard: true}
	for _, test := range []struct {
		first, second Worker
		refused       bool
	}{{plain, plain, true}, {plain, other, true}, {plain, shard1, true}, {shard1, plain, true}, {shard1, shard1, true}, {shard1, shard2, false}} {
		dir := t.TempDir()
		first, _ := open(t, dir, test.first)
		second, _, err := OpenWriter(dir, test.second)
		if errors.Is(err, ErrLocked) != test.refused {
			t.Fatalf("%+v: %v", test, err)
		} else if err == nil {
			must(t, second.Close())
		}
		must(t, first.Close())
		open(t, dir, test.second)
	}
}

// fullDisk writes half of what it is given.
type fullDisk struct {
	chainFile
	stuck bool // it cannot truncate either
}

func (f fullDisk) Write(data []byte) (int, error) {
	n, _ := f.chainFile.Write(data[:len(data)/2])
	return n, syscall.ENOSPC
}

func (f fullDisk) Truncate(size int64) error {
	if f.stuck {
		return syscall.ENOSPC
	}
	return f.chainFile.Truncate(size)
}

func TestFullDiskLeavesAResumableChain(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		dir, _ := folder(t)
		w, _ := open(t, dir, Worker{Name: "box"})
		file := w.file
		w.file = fullDisk{file, stuck}
		if err := w.Append(receipts.Row{Hook: &receipts.Hook{Name: "lost"}}); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
		want := 7
		if !stuck {
			w.file, want = file, 8
		}
		if err := w.Append(receipts.Row{Hook: &receipts.Hook{Name: "after"}}); (err != nil) != stuck {
			t.Fatalf("stuck %v: the next append gave %v", stuck, err)
		}
		must(t, w.Close())
		record(t, dir, "box", "kind")
		if got := count(t, dir); got != want+1 {
			t.Errorf("stuck %v: %d records, want %d", stuck, got, want+1)
		}
	}
}

func TestVerifyDuringARun(t *testing.T) {
	dir, _ := folder(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 15 {
			record(t, dir, "box", "kind", fmt.Sprint("a", i), fmt.Sprint("b", i))
		}
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		if _, err := Verify(dir); err != nil {
			t.Error(err)
		}
	}
}

func TestLongRowsAndManyBlocks(t *testing.T) {
	dir := t.TempDir()
	w, _ := open(t, dir, Worker{Name: "box"})
	for _, size := range []int{blockSize / 3, blockSize / 3, blockSize / 2, 2 * blockSize, 10} {
		must(t, w.Append(receipts.Row{Hook: &receipts.Hook{Name: strings.Repeat("x", size)}}))
	}
	wantError(t, w.Append(receipts.Row{Hook: &receipts.Hook{Name: strings.Repeat("x", maxLine)}}), "limit of 64 MiB")
	if got := count(t, dir); got != 5 {
		t.Errorf("%d records, want 5", got)
	}
}

// Whatever the reader accepts must be exactly the bytes that a writer would write.
func FuzzChain(f *testing.F) {
	_, path := folder(f)
	f.Add(get(f, path), []byte(`{"format":1,"case":{"axes":{"a":1,"b":"c"}}}`))
	f.Add([]byte(`{"seq":1,"row_hash":"`), []byte(`{"format":1,"measurement":{"request":{"draft":{"accepted_at":[1]}}}}`))
	f.Fuzz(func(t *testing.T, data, row []byte) {
		// Hashes are beyond a fuzzer, so its row is also tried inside a sound line.
		wrapped, _ := appendLine(nil, emptyHead, row)
		for _, data := range [][]byte{data, wrapped} {
			chain := Chain{Head: emptyHead}
			if chain.scan(bytes.NewReader(data), func(row receipts.Row) receipts.Row { return row }) != nil {
				continue
			}
			var rebuilt []byte
			head := emptyHead
			for text := range bytes.Lines(data[:chain.size]) {
				line, _ := parseLine(bytes.TrimSuffix(text, []byte("\n")))
				rebuilt, head = appendLine(rebuilt, head, line.row)
			}
			if head != chain.Head || !bytes.HasPrefix(rebuilt, data[:chain.size]) || int(chain.size)+len(chain.torn) != len(data) {
				t.Fatalf("accepted %q as %d rows", data, len(chain.Rows))
			}
		}
	})
}

// BenchmarkAppend sets an append against the bare write and sync that it needs.
func BenchmarkAppend(b *testing.B) {
	row := receipts.Row{Measurement: &receipts.Measurement{Launch: "one", Request: &receipts.Request{PromptSHA256: emptyHead.Hash}, Prefill: &receipts.Prefill{}}}
	b.Run("ledger", func(b *testing.B) {
		w, _ := open(b, b.TempDir(), Worker{Name: "box"})
		for b.Loop() {
			must(b, w.Append(row))
		}
	})
	b.Run("bare", func(b *testing.B) {
		file, err := os.OpenFile(filepath.Join(b.TempDir(), "bare"), appendFlags, 0o644)
		must(b, err)
		defer file.Close()
		for line := make([]byte, 600); b.Loop(); {
			_, err := file.Write(line)
			must(b, errors.Join(err, file.Sync()))
		}
	})
}
