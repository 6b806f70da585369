package worktree

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// Ignored lists the ignored files, and the folders that hold nothing else,
// without looking inside those.
func (w *Workspace) Ignored(ctx context.Context) ([]string, error) {
	if err := w.open(); err != nil {
		return nil, err
	}
	listed, err := w.git("no-index").output(ctx, "", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return split(strings.ReplaceAll(listed, "/\x00", "\x00"), "\x00"), err
}

// UnrecordedSince returns those of paths that tree lacks and that changed after
// the given time. It goes by the change time, which no program can set.
func (w *Workspace) UnrecordedSince(ctx context.Context, tree string, paths []string, since time.Time) ([]string, error) {
	changed := map[string]bool{}
	for _, path := range paths {
		f, err := lstat(w.file(path))
		if err != nil {
			return nil, err
		}
		if time.Unix(int64(f.stamp.Ctime), int64(f.stamp.CtimeNano)).After(since) {
			changed[path] = true
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	entries, err := w.store.list(ctx, tree)
	for _, e := range entries {
		delete(changed, e.path)
	}
	return slices.Sorted(maps.Keys(changed)), err
}
