package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"example.com/docket/ledger/chain"
	"example.com/docket/migrations"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Ledger {
	t.Helper()
	l, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// extend appends a line after whatever the chain's head now is.
func extend(l *Ledger, run string) error {
	return l.Update(func(tx *Tx) error {
		c, err := l.Chain(tx, run)
		if errors.Is(err, ErrNotFound) {
			c, err = l.NewChain(run), nil
		}
		if err != nil {
			return err
		}
		var head chain.Head
		for range c.Lines(tx, 0) {
			head.Seq++
		}
		_, err = tx.Append(c, head, fmt.Appendf(nil, "%s %d", run, head.Seq+1))
		return err
	})
}

func lines(t *testing.T, l *Ledger, run string) (all []string) {
	t.Helper()
	c, err := l.Chain(l, run)
	check(t, err)
	for line, err := range c.Lines(l, 0) {
		check(t, err)
		all = append(all, string(line))
	}
	return all
}

const writerVariable, writes = "LEDGER_TEST_WRITER", 10

func TestProcessesShareAFirstStart(t *testing.T) {
	if dir := os.Getenv(writerVariable); dir != "" {
		l := open(t, dir)
		for range writes {
			check(t, extend(l, "shared"))
		}
		return
	}
	const processes = 12
	dir := filepath.Join(t.TempDir(), "a home? #1")
	var wg sync.WaitGroup
	for range processes {
		wg.Go(func() {
			cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), writerVariable+"="+dir)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	wg.Wait()
	if got := lines(t, open(t, dir), "shared"); len(got) != processes*writes {
		t.Fatalf("%d events, want %d", len(got), processes*writes)
	}
}

func TestEventsCannotChange(t *testing.T) {
	l := open(t, t.TempDir())
	check(t, errors.Join(extend(l, "a"), extend(l, "a")))
	for _, statement := range []string{
		"UPDATE events SET body = 'x'",
		"DELETE FROM events WHERE seq = 2",
		"INSERT OR REPLACE INTO events SELECT id, run, seq, 'x' FROM events WHERE seq = 2",
		"INSERT OR REPLACE INTO events VALUES ((9 << 32) + 1, 'a', 1, 'x')",
		"INSERT INTO events SELECT id + 2, run, 4, 'gap' FROM events WHERE seq = 2",
	} {
		if _, err := l.db.Exec(statement); err == nil {
			t.Errorf("allowed: %s", statement)
		}
	}
	c, err := l.Chain(l, "a")
	check(t, err)
	err = l.Update(func(tx *Tx) error {
		_, err := tx.Append(c, chain.Head{Seq: 1}, []byte("after a stale head"))
		return err
	})
	if got := lines(t, l, "a"); err == nil || strings.Join(got, ",") != "a 1,a 2" {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestBlobs(t *testing.T) {
	l := open(t, t.TempDir())
	for _, size := range []int{0, 1, blobPartBytes, 2*blobPartBytes + 1} {
		content := bytes.Repeat([]byte{byte(size)}, size)
		hash := chain.Sum(content)
		for range 2 {
			check(t, l.Update(func(tx *Tx) error { return tx.PutBlob(hash, bytes.NewReader(content)) }))
		}
		var back bytes.Buffer
		if _, err := l.CopyBlob(&back, hash); err != nil || !bytes.Equal(back.Bytes(), content) {
			t.Errorf("%d bytes came back as %d, %v", size, back.Len(), err)
		}
	}
	wrong := chain.Sum([]byte("one"))
	if err := l.Update(func(tx *Tx) error { return tx.PutBlob(wrong, strings.NewReader("other")) }); !errors.Is(err, ErrBlobDamaged) {
		t.Errorf("stored under the wrong hash: %v", err)
	}
	if _, err := l.CopyBlob(io.Discard, wrong); !errors.Is(err, ErrNotFound) {
		t.Errorf("a failed commit left its blob: %v", err)
	}
	_, err := l.db.Exec("DELETE FROM blobs WHERE part = 2")
	check(t, err)
	if _, err := l.CopyBlob(io.Discard, chain.Sum(bytes.Repeat([]byte{1}, 2*blobPartBytes+1))); !errors.Is(err, ErrBlobDamaged) {
		t.Errorf("a cut blob gave %v", err)
	}
}

func TestKeptHeadNoticesAnOlderLedger(t *testing.T) {
	dir, older := t.TempDir(), t.TempDir()
	l := open(t, dir)
	check(t, errors.Join(extend(l, "a"), l.CopyTo(older), extend(l, "a")))
	c, err := l.Chain(l, "a")
	check(t, errors.Join(err, l.CheckKeptHead(c), l.Close()))
	check(t, os.Rename(filepath.Join(older, fileName), filepath.Join(dir, fileName)))
	if damage, ok := errors.AsType[*chain.Error](open(t, dir).CheckKeptHead(c)); !ok || damage.Seq != 2 {
		t.Fatalf("got %v", damage)
	}
}

func TestNewerLedgerIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	_, err := l.db.Exec("DROP TABLE summaries; INSERT INTO goose_db_version (version_id, is_applied) VALUES (?, 1)", migrations.Latest+1)
	check(t, errors.Join(err, l.Close()))
	before, err := os.ReadFile(filepath.Join(dir, fileName))
	check(t, err)
	_, err = Open(dir)
	if after, _ := os.ReadFile(filepath.Join(dir, fileName)); !errors.Is(err, errNewer) || !bytes.Equal(before, after) {
		t.Fatalf("got %v; file unchanged: %v", err, bytes.Equal(before, after))
	}
}

func TestLatestIsTheLastMigration(t *testing.T) {
	if names, err := fs.Glob(migrations.FS, "*.sql"); err != nil || len(names) != migrations.Latest {
		t.Fatalf("%v, %v", names, err)
	}
}

func TestListIgnoresStaleAndDroppedSummaries(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	for _, run := range []string{"a", "b", "c"} {
		check(t, extend(l, run))
		c, err := l.Chain(l, run)
		check(t, errors.Join(err, l.Update(func(tx *Tx) error { return tx.PutSummary(c, Summary{Seq: 1, State: run, Body: []byte(run)}) })))
	}
	check(t, extend(l, "b"))
	list := func(l *Ledger, f Filter) (got string) {
		for row, err := range l.List(f) {
			check(t, err)
			got += fmt.Sprintf("%s=%s ", row.Chain.Run, row.Summary)
		}
		return got
	}
	if got := list(l, Filter{}) + list(l, Filter{State: "a"}); got != "c=c b= a=a b= a=a " {
		t.Errorf("got %q", got)
	}
	_, err := l.db.Exec("DROP TABLE summaries")
	check(t, err)
	if got := list(open(t, dir), Filter{State: "a"}); got != "c= b= a= " {
		t.Errorf("after the drop: %q", got)
	}
}
