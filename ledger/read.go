package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
)

// A Reader is a Ledger, or a Tx, which also sees its own writes.
type Reader interface {
	query(query string, args ...any) (*sql.Rows, error)
}

func (l *Ledger) query(query string, args ...any) (*sql.Rows, error) {
	return l.db.Query(query, args...)
}

// A Chain is a handle on the events of one run.
type Chain struct {
	Run string

	dir      string
	number   int64 // zero until the first event is stored
	headFile *os.File
}

const maxSeq = 1<<32 - 1

func (c *Chain) id(seq int64) int64 { return c.number<<32 | seq }

// NewChain returns a handle for a run that has no events yet.
func (l *Ledger) NewChain(run string) *Chain { return &Chain{Run: run, dir: l.dir} }

// Chain returns a handle on an existing run, or ErrNotFound.
func (l *Ledger) Chain(r Reader, run string) (*Chain, error) {
	c := l.NewChain(run)
	if err := scanOne(r, "SELECT id >> 32 FROM events WHERE run = ? AND seq = 1", []any{run}, &c.number); err != nil {
		return nil, fmt.Errorf("run %s: %w", run, err)
	}
	return c, nil
}

// Close releases the file that holds the chain's kept head.
func (c *Chain) Close() error {
	f := c.headFile
	if f == nil {
		return nil
	}
	c.headFile = nil
	return f.Close()
}

// Lines yields the chain's lines after seq, in order, from one snapshot. The
// caller may keep them.
func (c *Chain) Lines(r Reader, after int64) iter.Seq2[[]byte, error] {
	return c.LinesUpTo(r, after, maxSeq)
}

// LinesUpTo is like Lines, but ends with the event last.
func (c *Chain) LinesUpTo(r Reader, after, last int64) iter.Seq2[[]byte, error] {
	return column[[]byte](r, "SELECT CAST(body AS BLOB) FROM events WHERE id > ? AND id <= ? ORDER BY id",
		c.id(min(after, maxSeq)), c.id(min(last, maxSeq)))
}

// Last returns the chain's last line.
func (c *Chain) Last(r Reader) (line []byte, err error) {
	err = scanOne(r, "SELECT body FROM events WHERE id > ? AND id <= ? ORDER BY id DESC LIMIT 1",
		[]any{c.id(0), c.id(maxSeq)}, &line)
	return line, err
}

// RunsWithPrefix yields the ids that start with prefix, in sorted order.
func (l *Ledger) RunsWithPrefix(prefix string) iter.Seq2[string, error] {
	return column[string](l, "SELECT run FROM events WHERE seq = 1 AND run >= ? AND run < ? ORDER BY run", prefix, prefix+"\U0010FFFF")
}

// Leaves yields the log of runs, from the leaf with the given index.
func (l *Ledger) Leaves(from int64) iter.Seq2[[]byte, error] {
	return column[[]byte](l, "SELECT body FROM leaves WHERE id >= ? ORDER BY id", from)
}

// each yields what scan makes of each row.
func each[T any](r Reader, scan func(*sql.Rows, *T) error, query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var value T
		rows, err := r.query(query, args...)
		if err == nil {
			defer rows.Close()
			for err == nil && rows.Next() {
				if err = scan(rows, &value); err == nil && !yield(value, nil) {
					return
				}
			}
			err = errors.Join(err, rows.Err())
		}
		if err != nil {
			yield(value, fault("read the ledger", err))
		}
	}
}

func column[T any](r Reader, query string, args ...any) iter.Seq2[T, error] {
	return each(r, func(rows *sql.Rows, value *T) error { return rows.Scan(value) }, query, args...)
}

// scanOne reads the first row, or returns ErrNotFound.
func scanOne(r Reader, query string, args []any, into ...any) error {
	for _, err := range each(r, func(rows *sql.Rows, _ *struct{}) error { return rows.Scan(into...) }, query, args...) {
		return err
	}
	return ErrNotFound
}
