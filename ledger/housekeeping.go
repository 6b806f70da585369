package ledger

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"example.com/docket/ledger/chain"
)

// Prune deletes a whole chain. Its leaves stay, and so do its blobs until they are swept.
func (tx *Tx) Prune(c *Chain) error {
	// What is pruned must not linger in free pages.
	if err := tx.exec("PRAGMA secure_delete = ON"); err != nil {
		return err
	}
	return errors.Join(
		tx.exec("INSERT INTO pruned (run) VALUES (?)", c.Run),
		tx.exec("DELETE FROM events WHERE id > ? AND id <= ?", c.id(0), c.id(maxSeq)),
		tx.exec("DELETE FROM summaries WHERE chain = ?", c.number),
	)
}

// WasPruned reports whether a chain was deleted. The record of who did it, and
// whether they might, is on the installation's chain.
func (l *Ledger) WasPruned(run string) (pruned bool, err error) {
	err = scanOne(l, "SELECT EXISTS (SELECT 1 FROM pruned WHERE run = ?)", []any{run}, &pruned)
	return pruned, err
}

// DropKeptHead forgets the head of a chain that was pruned.
func (l *Ledger) DropKeptHead(run string) error {
	if err := os.Remove(filepath.Join(l.dir, HeadsDir, run)); !errors.Is(err, fs.ErrNotExist) {
		return fault("drop the kept head", err)
	}
	return nil
}

// AllLines yields every event of every chain.
func (tx *Tx) AllLines() iter.Seq2[[]byte, error] {
	return column[[]byte](tx, "SELECT CAST(body AS BLOB) FROM events")
}

// SweepBlobs deletes the blobs that are not named, and counts them. Naming and
// sweeping must share a transaction, or a blob could gain a name between them.
func (tx *Tx) SweepBlobs(named map[chain.Hash]bool) (int, error) {
	var unnamed []string
	for name, err := range column[[]byte](tx, "SELECT sha256 FROM blobs WHERE part = 0") {
		var hash chain.Hash
		if err != nil {
			return 0, err
		}
		if digits, _, _ := bytes.Cut(name, []byte(ownerMark)); hash.UnmarshalText(digits) == nil && !named[hash] {
			unnamed = append(unnamed, string(name))
		}
	}
	for _, name := range unnamed {
		if err := tx.exec("DELETE FROM blobs WHERE sha256 = ?", name); err != nil {
			return 0, err
		}
	}
	return len(unnamed), nil
}

// CopyTo writes one consistent snapshot of the ledger into dir, while others write.
func (l *Ledger) CopyTo(dir string) error {
	path := filepath.Join(dir, fileName)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return fault("copy the ledger", err)
	}
	if _, err := l.db.Exec("VACUUM INTO ?", path); err != nil {
		return fault("copy the ledger", err)
	}
	db, err := connect(path)
	if err == nil {
		_, err = db.Exec("PRAGMA journal_mode = WAL")
		err = errors.Join(err, db.Close(), syncPath(path), syncPath(dir))
	}
	return fault("copy the ledger", err)
}

// Check returns what is wrong with the database's pages and guards.
func (l *Ledger) Check() (problems []string, err error) {
	for line, err := range column[string](l, `
		SELECT quick_check FROM pragma_quick_check WHERE quick_check != 'ok'
		UNION ALL
		SELECT 'the trigger ' || value || ' is missing'
		FROM json_each('["events_never_change", "events_never_go", "events_only_follow"]')
		WHERE value NOT IN (SELECT name FROM sqlite_schema WHERE type = 'trigger')`) {
		if err != nil {
			return nil, err
		}
		problems = append(problems, line)
	}
	return problems, nil
}

// Sizes measures the database, and the blobs within it, in bytes.
func (l *Ledger) Sizes() (database, blobs int64, err error) {
	err = scanOne(l, `SELECT page_count * page_size, (SELECT coalesce(sum(length(bytes)), 0) FROM blobs)
		FROM pragma_page_count, pragma_page_size`, nil, &database, &blobs)
	return database, blobs, err
}
