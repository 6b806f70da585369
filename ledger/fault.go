package ledger

import (
	"errors"
	"io/fs"
	"syscall"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrNotFound reports a chain or blob that the ledger does not hold.
var ErrNotFound = errors.New("not in the ledger")

var errNewer = errors.New("a newer Docket wrote this ledger")

// A Fault is a failure of the storage itself.
type Fault struct {
	op  string
	err error
}

func fault(op string, err error) error {
	if err == nil {
		return nil
	}
	return &Fault{op, err}
}

func (f *Fault) Error() string { return f.op + ": " + f.err.Error() }
func (f *Fault) Unwrap() error { return f.err }

// Hint returns the next move.
func (f *Fault) Hint() string {
	code := 0
	if e, ok := errors.AsType[*sqlite.Error](f.err); ok {
		code = e.Code() & 0xff
	}
	switch {
	case errors.Is(f.err, errNewer):
		return "upgrade Docket, or set DOCKET_HOME to another folder; the ledger was not touched"
	case code == codes.SQLITE_FULL || errors.Is(f.err, syscall.ENOSPC):
		return "free some space on the disk that holds DOCKET_HOME, then try again; nothing recorded was lost"
	case code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN ||
		errors.Is(f.err, syscall.EROFS) || errors.Is(f.err, fs.ErrPermission):
		return "make DOCKET_HOME writable, or set it to a folder that is, then try again"
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB || code == codes.SQLITE_ERROR:
		return "the database is damaged: keep a copy of DOCKET_HOME, then restore a backup"
	}
	return "check that the disk that holds DOCKET_HOME is writable and has room, then run `docket doctor`"
}
