package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/ledger"
	"example.com/docket/worktree"
)

// Backup makes the new folder dir an installation of its own, with the ledger, the
// recorded trees, the keys and saved edits. It is consistent while runs are live.
func (h *Home) Backup(ctx context.Context, dir string) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return badInput("backup_exists", "name a folder that does not exist yet", "%s is in the way of the backup", dir)
	}
	l, err := h.lockHousekeeping()
	if err != nil {
		return err
	}
	defer l.release()
	// Built aside, so that half a backup never has a backup's name.
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".partial")
	if err != nil {
		return err
	}
	defer worktree.RemoveAll(draft) //nolint:errcheck // it is gone if all went well
	if err := h.copyLostHeads(draft); err != nil {
		return fmt.Errorf("back up to %s: %w", dir, err)
	}
	// The ledger goes first: a tree is stored before an event names it.
	if err := errors.Join(h.Ledger.CopyTo(draft), h.copyStores(ctx, draft), h.copyFolder("keys", draft), h.copyFolder("saved", draft)); err != nil {
		return fmt.Errorf("back up to %s: %w", dir, err)
	}
	_ = os.Remove(dir) // if it was there, it was empty
	if err := os.Rename(draft, dir); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// copyLostHeads keeps a ledger that has lost events from looking whole in its copy.
func (h *Home) copyLostHeads(to string) error {
	lost, err := h.LostTails()
	for _, run := range lost {
		err = errors.Join(err, makeDirs(filepath.Join(to, ledger.HeadsDir)), h.copyFolder(filepath.Join(ledger.HeadsDir, run), to))
	}
	return err
}

func (h *Home) copyStores(ctx context.Context, to string) error {
	ids, err := folderNames(h.storeDir(""))
	if err != nil {
		return err
	}
	target := Home{Settings: Settings{Dir: to}}
	for _, id := range ids {
		store, err := worktree.OpenStore(ctx, h.storeDir(id), nil)
		if err == nil {
			err = errors.Join(makeDirs(target.storeDir("")), store.CopyTo(ctx, target.storeDir(id)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyFolder copies a folder of small files, for the owner alone.
func (h *Home) copyFolder(name, to string) error {
	err := fs.WalkDir(os.DirFS(h.Dir), name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return makeDirs(filepath.Join(to, path))
		}
		content, err := os.ReadFile(filepath.Join(h.Dir, path))
		if err != nil {
			return err
		}
		f, err := os.OpenFile(filepath.Join(to, path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = f.Write(content)
		return errors.Join(err, f.Sync(), f.Close())
	})
	if _, missing := os.Lstat(filepath.Join(h.Dir, name)); errors.Is(missing, fs.ErrNotExist) {
		return nil
	}
	return err
}

// folderNames lists a folder, which need not exist.
func folderNames(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
