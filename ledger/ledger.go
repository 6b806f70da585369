// Package ledger stores chains of opaque events, and the blobs that they name,
// in SQLite. Any number of processes may use one ledger at once.
//
// What a commit acknowledges has been synced. Events and blobs are the only
// truth: the summaries table is a projection and may be dropped at any time.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"example.com/docket/migrations"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

const fileName = "ledger.db"

// MaxIdleReaders is how many goroutines can read at once without opening a connection each time.
const MaxIdleReaders = 8

// A Ledger is safe for concurrent use.
type Ledger struct {
	dir string
	db  *sql.DB

	mu     sync.Mutex // orders this process's writers; the lock file orders processes
	writer *writer
}

// Open opens the ledger in dir, and creates or migrates it if need be.
func Open(dir string) (*Ledger, error) {
	l, err := OpenExisting(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return l, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fault("create ledger", err)
	}
	if err := withWriteLock(dir, func() error { return create(dir) }); err != nil {
		return nil, fault("create ledger in "+dir, err)
	}
	return OpenExisting(dir)
}

// OpenExisting is like Open, but returns [fs.ErrNotExist] if there is no ledger.
func OpenExisting(dir string) (*Ledger, error) {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); err != nil {
		return nil, fault("open ledger", err)
	}
	db, err := connect(path)
	if err != nil {
		return nil, fault("open "+path, err)
	}
	db.SetMaxIdleConns(MaxIdleReaders)
	l := &Ledger{dir: dir, db: db}
	if err := l.upgrade(); err != nil {
		return nil, errors.Join(fault("open "+path, err), db.Close())
	}
	return l, nil
}

// Close releases the database.
func (l *Ledger) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropWriter()
	return l.db.Close()
}

// CloseBeforeExit is Close for a process that wrote a little and is about to exit.
// Closing would copy the write-ahead log into the database, at the price of more
// syncs than the commit took. While that log is short, it is left for the next
// process to read, as after a crash: all that was committed is durable in it.
func (l *Ledger) CloseBeforeExit() {
	const shortLogBytes = 256 << 10
	if log, err := os.Stat(filepath.Join(l.dir, fileName+"-wal")); err != nil || log.Size() > shortLogBytes {
		_ = l.Close()
	}
}

func connect(path string) (*sql.DB, error) {
	// As durable as fsync, without its wait for timestamps. Not every system has it.
	_, _ = sqlite.Fdatasync(true)
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"mode":    {"rw"},
		"_pragma": {"busy_timeout(30000)", "synchronous(FULL)", "fullfsync(1)", "journal_size_limit(16777216)"},
	}.Encode()}
	return sql.Open("sqlite", dsn.String())
}

// create builds the database aside and renames it, so that no process and no
// crash ever meets half a ledger.
func create(dir string) error {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	draft := path + ".new"
	for _, stale := range []string{draft + "-journal", draft + "-wal", path + "-wal", path + "-shm"} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := connect(draft)
	if err != nil {
		return err
	}
	if err = migrate(db); err == nil {
		_, err = db.Exec(summariesSchema + "PRAGMA journal_mode = WAL")
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return errors.Join(syncPath(dir), syncPath(filepath.Dir(dir)))
}

// upgrade brings an older schema up to date and restores a dropped projection.
func (l *Ledger) upgrade() error {
	var version int64
	var projected bool
	err := l.db.QueryRow(`SELECT max(version_id),
		EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'summaries') FROM goose_db_version`).Scan(&version, &projected)
	switch {
	case err != nil:
		return err
	case version > migrations.Latest:
		return fmt.Errorf("%w: its schema is version %d, and this one knows %d", errNewer, version, migrations.Latest)
	case version == migrations.Latest && projected:
		return nil
	}
	return withWriteLock(l.dir, func() error {
		if err := migrate(l.db); err != nil {
			return err
		}
		_, err := l.db.Exec(summariesSchema)
		return err
	})
}

// migrate must run under the write lock: goose does not order processes.
func migrate(db *sql.DB) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations.FS, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(context.Background())
	return err
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
