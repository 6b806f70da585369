package ledger

import (
	"database/sql"
	"iter"
	"math"
)

// A summary counts only while its seq is that of its chain's last event, so a
// stale or missing row can change no answer.
const summariesSchema = `CREATE TABLE IF NOT EXISTS summaries (
	chain INTEGER PRIMARY KEY,
	seq   INTEGER NOT NULL,
	name  TEXT    NOT NULL,
	state TEXT    NOT NULL,
	body  BLOB    NOT NULL
);`

// A Summary is a cached fold of a chain, with the fields that listings filter on.
type Summary struct {
	Seq         int64
	Name, State string
	Body        []byte
}

// PutSummary caches the fold of c.
func (tx *Tx) PutSummary(c *Chain, s Summary) error {
	return tx.exec("INSERT OR REPLACE INTO summaries (chain, seq, name, state, body) VALUES (?, ?, ?, ?, ?)",
		c.number, s.Seq, s.Name, s.State, s.Body)
}

// DropSummaries empties the projection.
func (tx *Tx) DropSummaries() error {
	return tx.exec("DROP TABLE IF EXISTS summaries; " + summariesSchema)
}

// A Filter narrows a listing. Empty fields match everything.
type Filter struct {
	Name, State string
	// Before skips this chain and every newer one.
	Before *Chain
}

// A Listed is one chain in a listing.
type Listed struct {
	Chain *Chain
	// Summary is nil if none is current. The filter has then not been applied.
	Summary []byte
}

// List yields chains, newest first. Its cost is that of the rows that it visits,
// whatever the size of the ledger.
func (l *Ledger) List(f Filter) iter.Seq2[Listed, error] {
	before := int64(math.MaxInt64)
	if f.Before != nil {
		before = f.Before.id(0)
	}
	scan := func(rows *sql.Rows, row *Listed) error {
		row.Chain = l.NewChain("")
		return rows.Scan(&row.Chain.number, &row.Chain.Run, &row.Summary)
	}
	return each(l, scan, `
		WITH RECURSIVE tips (id) AS (
			SELECT max(id) FROM events WHERE id < ?1
			UNION ALL
			SELECT (SELECT max(id) FROM events WHERE id < tips.id >> 32 << 32) FROM tips WHERE id IS NOT NULL
		)
		SELECT e.id >> 32, e.run, s.body
		FROM tips CROSS JOIN events e ON e.id = tips.id
		LEFT JOIN summaries s ON s.chain = e.id >> 32 AND s.seq = e.seq
		WHERE s.body IS NULL OR ?2 IN ('', s.name) AND ?3 IN ('', s.state)`, before, f.Name, f.State)
}
