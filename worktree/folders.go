package worktree

import "path/filepath"

// FilesDir is the Path of a workspace that has dir for its folder and is not in place.
func FilesDir(dir string) string { return filepath.Join(dir, "files") }

// RemoveAll deletes a folder that commands wrote in, read-only subfolders too.
func RemoveAll(dir string) error { return removeAll(dir) }
