package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/ledger/chain"
)

// A lost tail of the write-ahead log, or a restored older database, leaves a
// shorter chain that still verifies. So each chain's head is also kept in a
// file, written after every commit and therefore never ahead of the truth.

// HeadsDir is the folder, beside the database, that holds a head for each chain.
const HeadsDir = "heads"

// headFormat has a fixed width, so that one small write replaces a head whole.
const headFormat = "%010d %s\n"

func (c *Chain) keepHead(head chain.Head, sync bool) error {
	dir := filepath.Join(c.dir, HeadsDir)
	if c.headFile == nil {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		f, err := os.OpenFile(filepath.Join(dir, c.Run), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		c.headFile = f
	}
	if _, err := c.headFile.WriteAt(fmt.Appendf(nil, headFormat, head.Seq, head.Hash), 0); err != nil || !sync {
		return err
	}
	return c.headFile.Sync()
}

// KeptHead returns the head kept outside the database, or the zero Head if
// there is none. Read it before the events: they must then reach it.
func (l *Ledger) KeptHead(run string) (chain.Head, error) {
	var head chain.Head
	path := filepath.Join(l.dir, HeadsDir, run)
	text, err := os.ReadFile(path)
	// A power loss can leave a new file empty or zeroed.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.Trim(text, "\x00")) == 0 {
		return head, nil
	}
	var hash []byte
	if err == nil {
		_, err = fmt.Sscanf(string(text), "%d %s\n", &head.Seq, &hash)
	}
	if err == nil {
		err = head.Hash.UnmarshalText(hash)
	}
	return head, fault("read "+path, err)
}

// Lost reports whether dir has kept heads, but no database.
func Lost(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, fileName))
	heads, _ := os.ReadDir(filepath.Join(dir, HeadsDir))
	return errors.Is(err, fs.ErrNotExist) && len(heads) > 0
}

// KeptRuns lists the runs that have a kept head.
func (l *Ledger) KeptRuns() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(l.dir, HeadsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault("list kept heads", err)
	}
	runs := make([]string, len(entries))
	for i, entry := range entries {
		runs[i] = entry.Name()
	}
	return runs, nil
}

// CheckKeptHead returns a [*chain.Error] if the database no longer holds the
// event that was kept as the chain's head.
func (l *Ledger) CheckKeptHead(c *Chain) error {
	// The file is rewritten in place, so a read that races a commit can tear. Two
	// equal reads cannot both be torn.
	kept, err := l.KeptHead(c.Run)
	for previous := (chain.Head{}); kept != previous; {
		previous = kept
		kept, err = l.KeptHead(c.Run)
	}
	if err != nil || kept.Seq == 0 {
		return err
	}
	var line []byte
	err = scanOne(l, "SELECT body FROM events WHERE id = ?", []any{c.id(kept.Seq)}, &line)
	switch {
	case errors.Is(err, ErrNotFound):
		return &chain.Error{Seq: kept.Seq, Reason: "it was recorded, but the ledger ends before it: the tail was lost, or an older ledger was restored"}
	case err == nil && chain.Sum(line) != kept.Hash:
		return &chain.Error{Seq: kept.Seq, Reason: "does not match the head that was kept outside the ledger"}
	}
	return err
}
