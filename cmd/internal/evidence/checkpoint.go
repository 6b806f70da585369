package evidence

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/engine/runner"
	"example.com/docket/export"
	"example.com/docket/export/keys"
	"example.com/docket/ledger"
	"example.com/docket/ledger/merkle"
)

// An installation keeps the last checkpoint that it signed, so that it never
// signs two that contradict each other.
type kept struct {
	path string
	last *merkle.Checkpoint
}

func keptPath(h *runner.Home) string { return filepath.Join(h.Dir, "checkpoint") }

// keptCheckpoint must come before the log is read, which can then only be longer.
func keptCheckpoint(h *runner.Home) (kept, error) {
	k := kept{path: keptPath(h)}
	text, err := os.ReadFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return k, nil
	}
	if err != nil {
		return k, err
	}
	last, err := merkle.Parse(text)
	k.last = &last
	return k, k.refuse(err)
}

func (k kept) admit(log *export.Log) error {
	if k.last == nil {
		return nil
	}
	return k.refuse(log.Extends(*k.last))
}

func (k kept) refuse(err error) error {
	if err == nil {
		return nil
	}
	return &export.Rejection{Fault: export.Damaged, Reason: fmt.Sprintf("%s: %v", k.path, err),
		Advice: "restore the newer ledger; if it is lost, move that file away, and tell whoever holds a checkpoint"}
}

// needWholeLedger catches a restored ledger where no checkpoint was kept to tell.
func needWholeLedger(h *runner.Home) error {
	lost, err := h.LostTails()
	if err != nil || len(lost) == 0 {
		return err
	}
	return &export.Rejection{Fault: export.Damaged, Reason: "recorded events are missing from " + runner.SomeOf(lost),
		Advice: "restore the newer ledger; if it is lost, move their files out of " + filepath.Join(h.Dir, ledger.HeadsDir)}
}

func keep(h *runner.Home, c merkle.Checkpoint, key ed25519.PrivateKey) ([]byte, error) {
	if err := needWholeLedger(h); err != nil {
		return nil, err
	}
	signed, err := c.Sign(key)
	if err != nil {
		return nil, err
	}
	return signed, keys.WriteFile(keptPath(h), signed)
}

// Checkpoint signs the head of the log of runs, and copies its leaves to w.
func Checkpoint(h *runner.Home, key ed25519.PrivateKey, w io.Writer) (merkle.Checkpoint, []byte, error) {
	kept, err := keptCheckpoint(h)
	if err != nil {
		return merkle.Checkpoint{}, nil, err
	}
	log, err := export.ReadLog(export.Tee(h.Ledger.Leaves(0), w))
	if err == nil {
		err = kept.admit(log)
	}
	if err != nil {
		return merkle.Checkpoint{}, nil, err
	}
	signed, err := keep(h, log.Checkpoint(), key)
	return log.Checkpoint(), signed, err
}
