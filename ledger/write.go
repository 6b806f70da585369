package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"example.com/docket/ledger/chain"
)

// writer is the connection that this process commits through.
type writer struct {
	lock *os.File
	conn *sql.Conn
	// statements are prepared on first use, by their text.
	statements map[string]*sql.Stmt
}

// A Tx is one atomic, durable write. While it is open, no other writer runs.
type Tx struct {
	w *writer
	// heads are the new heads of the chains that it appended to.
	heads map[*Chain]chain.Head
	// syncHeads makes those heads survive a power loss too.
	syncHeads bool
}

// Update commits what fn wrote, or nothing if fn fails. After an error from the
// commit itself the write may or may not have happened: read to find out.
func (l *Ledger) Update(fn func(*Tx) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.openWriter(); err != nil {
		return fault("write to the ledger", err)
	}
	w := l.writer
	// Waiting in the kernel is fair and prompt, unlike SQLite's busy handler.
	if err := flock(w.lock, syscall.LOCK_EX); err != nil {
		return fault("lock the ledger", err)
	}
	defer flock(w.lock, syscall.LOCK_UN) //nolint:errcheck // cannot fail on a lock that we hold

	tx := &Tx{w: w, heads: map[*Chain]chain.Head{}}
	if err := tx.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := fn(tx)
	if err == nil {
		err = tx.exec("COMMIT")
	}
	if err != nil {
		_ = tx.exec("ROLLBACK") // SQLite may have rolled back already
		return err
	}
	// A crash here leaves a head that lags the ledger, which is harmless.
	for c, head := range tx.heads {
		if err := c.keepHead(head, tx.syncHeads); err != nil {
			return fault("keep the head of "+c.Run, err)
		}
	}
	return nil
}

// Append adds line to c after head, and returns the new head. It fails if head
// is no longer the last event.
func (tx *Tx) Append(c *Chain, head chain.Head, line []byte) (chain.Head, error) {
	if c.number == 0 {
		if err := tx.scan("SELECT (coalesce(max(id), 0) >> 32) + 1 FROM events", nil, &c.number); err != nil {
			return head, err
		}
	}
	next := chain.Head{Seq: head.Seq + 1, Hash: chain.Sum(line)}
	err := tx.exec("INSERT INTO events (id, run, seq, body) VALUES (?, ?, ?, ?)", c.id(next.Seq), c.Run, next.Seq, string(line))
	if err != nil {
		return head, fmt.Errorf("append event %d: %w", next.Seq, err)
	}
	tx.heads[c] = next
	return next, nil
}

// AddLeaf appends an entry to the log of runs. A run enters it when it opens or
// stops, which is also when its kept head is synced.
func (tx *Tx) AddLeaf(body []byte) error {
	tx.syncHeads = true
	return tx.exec("INSERT INTO leaves (id, body) SELECT coalesce(max(id) + 1, 0), ? FROM leaves", string(body))
}

func (tx *Tx) prepared(query string) (*sql.Stmt, error) {
	stmt := tx.w.statements[query]
	if stmt != nil {
		return stmt, nil
	}
	stmt, err := tx.w.conn.PrepareContext(context.Background(), query)
	if err == nil {
		tx.w.statements[query] = stmt
	}
	return stmt, err
}

func (tx *Tx) exec(query string, args ...any) error {
	stmt, err := tx.prepared(query)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return fault("write to the ledger", err)
}

func (tx *Tx) query(query string, args ...any) (*sql.Rows, error) {
	stmt, err := tx.prepared(query)
	if err != nil {
		return nil, err
	}
	return stmt.Query(args...)
}

func (tx *Tx) scan(query string, args []any, into ...any) error {
	return scanOne(tx, query, args, into...)
}

func (l *Ledger) openWriter() error {
	if l.writer != nil {
		return nil
	}
	lock, err := openWriteLock(l.dir)
	if err != nil {
		return err
	}
	conn, err := l.db.Conn(context.Background())
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	l.writer = &writer{lock: lock, conn: conn, statements: map[string]*sql.Stmt{}}
	return nil
}

func (l *Ledger) dropWriter() {
	if w := l.writer; w != nil {
		for _, stmt := range w.statements {
			_ = stmt.Close()
		}
		_, _ = w.conn.Close(), w.lock.Close()
		l.writer = nil
	}
}

func openWriteLock(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, "ledger.lock"), os.O_RDWR|os.O_CREATE, 0o600)
}

func withWriteLock(dir string, fn func() error) error {
	lock, err := openWriteLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := flock(lock, syscall.LOCK_EX); err != nil {
		return err
	}
	return fn()
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
