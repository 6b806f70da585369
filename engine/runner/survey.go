package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/docket/ledger"
)

// Sizes are the bytes that an installation takes up. Blobs are part of Ledger.
type Sizes struct {
	Ledger    int64 `json:"ledger"`
	Blobs     int64 `json:"blobs"`
	Trees     int64 `json:"trees"`
	Worktrees int64 `json:"worktrees"`
	Caches    int64 `json:"caches"`
}

// Sizes measures the installation.
func (h *Home) Sizes() (s Sizes, err error) {
	s.Ledger, s.Blobs, err = h.Ledger.Sizes()
	s.Trees, s.Worktrees, s.Caches = folderSize(h.storeDir("")), folderSize(h.runDir("")), folderSize(h.cacheDir("", ""))
	return s, err
}

// folderSize passes over what it cannot read, as live runs change their files.
func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// Leftovers lists the folders and lock files that belong to no run: what a crash
// left of a start or of a cleanup. Those of a run that the ledger has lost are
// not among them, since they may be all that remains of it.
func (h *Home) Leftovers() (paths []string, err error) {
	for _, dir := range []string{h.runDir(""), h.lockPath("")} {
		names, err := folderNames(dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			run, removing := strings.CutSuffix(name, removingSuffix)
			if !isRunID(run) || h.Live(run) {
				continue
			}
			_, err := h.Ledger.Chain(h.Ledger, run)
			if removing || errors.Is(err, ledger.ErrNotFound) && !IsDamage(h.missing(run)) {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths, nil
}

// HasStore reports whether the git directory for a run's trees is there, if it has any.
func (h *Home) HasStore(v View) bool {
	_, err := os.Stat(h.storeDir(v.Repository.ID))
	return err == nil || v.Tree == ""
}

// LostTails lists the runs whose kept head the database no longer holds.
func (h *Home) LostTails() (lost []string, err error) {
	runs, err := h.Ledger.KeptRuns()
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		c, err := h.Ledger.Chain(h.Ledger, run)
		if errors.Is(err, ledger.ErrNotFound) {
			err = h.missing(run)
		} else if err == nil {
			err = h.Ledger.CheckKeptHead(c)
		}
		if IsDamage(err) {
			lost = append(lost, run)
		}
	}
	return lost, nil
}
