package worktree

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// A library reads commits in process, which spares a gate the start of git. It
// answers only when it is sure. SHA-256, reftable, shared objects, linked worktrees
// and every other way to name a commit are left to git.
type library struct{ storage *filesystem.Storage }

// maxLibraryIndexBytes is where loading the pack indexes, which go-git does whole,
// starts to cost more than a process.
const maxLibraryIndexBytes = 1 << 20

// openLibrary takes the top folder of a repository that is the user's own.
func openLibrary(dir string) library {
	gitDir := filepath.Join(dir, ".git")
	info, err := os.Lstat(gitDir)
	if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return library{}
	}
	if config, err := os.ReadFile(filepath.Join(gitDir, "config")); err != nil || strings.Contains(strings.ToLower(string(config)), "[extensions]") {
		return library{}
	}
	var indexed int64
	packs, _ := os.ReadDir(filepath.Join(gitDir, "objects", "pack"))
	for _, pack := range packs {
		if info, err := pack.Info(); err == nil && strings.HasSuffix(pack.Name(), ".idx") {
			indexed += info.Size()
		}
	}
	if indexed > maxLibraryIndexBytes {
		return library{}
	}
	return library{filesystem.NewStorage(osfs.New(gitDir), cache.NewObjectLRUDefault())}
}

// commit returns the id and content of HEAD or of a full id, or "".
func (l library) commit(rev string) (id string, content []byte) {
	if l.storage == nil {
		return "", nil
	}
	hash := plumbing.NewHash(rev)
	if rev == "HEAD" {
		head, err := storer.ResolveReference(l.storage, plumbing.HEAD)
		if err != nil {
			return "", nil
		}
		hash = head.Hash()
	} else if hash.String() != rev {
		return "", nil
	}
	object, err := l.storage.EncodedObject(plumbing.CommitObject, hash)
	if err != nil || object.Size() > maxCommitBytes {
		return "", nil
	}
	r, err := object.Reader()
	if err != nil {
		return "", nil
	}
	defer r.Close()
	if content, err = io.ReadAll(r); err != nil {
		return "", nil
	}
	return hash.String(), content
}
