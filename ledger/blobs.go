package ledger

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"example.com/docket/ledger/chain"
)

const (
	blobPartBytes = 1 << 20
	// ownerMark parts a hash from the owner of a copy. It sorts before '~'.
	ownerMark = " "
	firstCopy = "SELECT bytes FROM blobs WHERE sha256 = (SELECT min(sha256) FROM blobs WHERE sha256 >= ?1 AND sha256 < ?1 || '~') ORDER BY part"
)

// ErrBlobDamaged reports content that does not have the hash that names it.
var ErrBlobDamaged = errors.New("content does not match its SHA-256")

// PutBlob stores content under its hash, unless the ledger has it already.
func (tx *Tx) PutBlob(hash chain.Hash, content io.Reader) error {
	return tx.putBlob(hash.String(), hash, content)
}

// PutOwnBlob stores a copy that nothing else shares, so that its owner can drop it
// without asking who else names the hash.
func (tx *Tx) PutOwnBlob(owner string, hash chain.Hash, content io.Reader) error {
	return tx.putBlob(hash.String()+ownerMark+owner, hash, content)
}

// DropOwnBlob deletes the owner's copy, and leaves any other.
func (tx *Tx) DropOwnBlob(owner string, hash chain.Hash) error {
	return tx.exec("DELETE FROM blobs WHERE sha256 = ?", hash.String()+ownerMark+owner)
}

func (tx *Tx) putBlob(name string, hash chain.Hash, content io.Reader) error {
	var stored bool
	if err := tx.scan("SELECT EXISTS (SELECT 1 FROM blobs WHERE sha256 = ?)", []any{name}, &stored); err != nil || stored {
		return err
	}
	sum := sha256.New()
	var buf bytes.Buffer
	for part := 0; part == 0 || buf.Len() == blobPartBytes; part++ {
		buf.Reset()
		if _, err := buf.ReadFrom(io.LimitReader(content, blobPartBytes)); err != nil {
			return fmt.Errorf("read blob %s: %w", name, err)
		}
		sum.Write(buf.Bytes())
		if err := tx.exec("INSERT INTO blobs (sha256, part, bytes) VALUES (?, ?, coalesce(?, x''))", name, part, buf.Bytes()); err != nil {
			return err
		}
	}
	if chain.Hash(sum.Sum(nil)) != hash {
		return fmt.Errorf("store blob %s: %w", name, ErrBlobDamaged)
	}
	return nil
}

// CopyBlob writes a blob to w and returns its size. It fails with ErrNotFound,
// or, once all is written, with ErrBlobDamaged.
func (l *Ledger) CopyBlob(w io.Writer, hash chain.Hash) (int64, error) {
	var size int64
	sum := sha256.New()
	verdict := ErrNotFound
	for part, err := range column[sql.RawBytes](l, firstCopy, hash.String()) {
		if err != nil {
			return size, err
		}
		verdict = ErrBlobDamaged
		sum.Write(part)
		n, err := w.Write(part)
		if size += int64(n); err != nil {
			return size, err
		}
	}
	if errors.Is(verdict, ErrNotFound) || chain.Hash(sum.Sum(nil)) != hash {
		return size, fmt.Errorf("blob %s: %w", hash, verdict)
	}
	return size, nil
}
