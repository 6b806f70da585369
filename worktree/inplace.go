package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// adopt writes the index of an in-place workspace: tree, with the stamps of
// the files that the user's own git finds to match it. Snapshots can then pass
// over those without running the user's filters.
func (w *Workspace) adopt(ctx context.Context, tree string) ([]entry, error) {
	s := w.config.Source
	if s == nil && w.nested { // a submodule that the user never fetched
		return nil, w.store.format.writeIndex(w.own("index"), nil)
	}
	if s == nil {
		return nil, &InputError{Problem: "the repository of this in-place run is gone", Next: "put it back where it was"}
	}
	entries, err := w.store.list(ctx, tree)
	if err != nil {
		return nil, err
	}
	if err := w.copySettings(ctx, entries); err != nil {
		return nil, err
	}
	// Stamps come first, so that an edit made while git looks is not missed.
	for i, e := range entries {
		f, err := lstat(w.file(e.path))
		if entries[i].sparse = absent(err); e.mode != modeFolder {
			entries[i].stamp = f.stamp
		}
	}
	if err := settle(w.dir, entries); err != nil {
		return nil, err
	}
	theirs := map[string]entry{}
	err = w.store.withScratch(ctx, func(scratch string) error {
		g, err := w.store.stage(ctx, s, scratch, w.config.Own)
		if err != nil {
			return err
		}
		out, err := g.output(ctx, "", "ls-files", "--stage", "-v", "-z")
		for _, record := range split(out, "\x00") {
			e := parseListing(record[2:], 1)[0]
			// Git does not look at a file that is assumed unchanged or skipped.
			if theirs[e.path] = e; record[0] != 'H' {
				err = errors.Join(err, w.saveOriginal(e))
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if !theirs[e.path].sameContent(e) {
			entries[i].stamp, entries[i].sparse = stamp{}, false
		}
	}
	return entries, errors.Join(w.keepSparseRules(ctx, entries), w.store.format.writeIndex(w.own("index"), entries))
}

// keepSparseRules lets git obey the ignore files that a sparse checkout leaves
// off the disk, which it does if its index marks them as skipped.
func (w *Workspace) keepSparseRules(ctx context.Context, entries []entry) error {
	var rules []entry
	var paths []string
	for _, e := range entries {
		if e.sparse && path.Base(e.path) == ".gitignore" {
			rules, paths = append(rules, e), append(paths, e.path)
		}
	}
	if err := w.store.format.writeIndex(w.own("rules"), rules); err != nil || len(rules) == 0 {
		return err
	}
	return w.git("rules").do(ctx, join("", paths, "\x00"), "update-index", "--skip-worktree", "-z", "--stdin")
}

// Uncovered returns the added files that the ignore rules of the tree last hid.
// In place they may be the user's private ones, which no step made.
func (w *Workspace) Uncovered(ctx context.Context, last string, changes []Change) ([]string, error) {
	if !w.config.InPlace || !slices.ContainsFunc(changes, func(c Change) bool { return path.Base(c.Path) == ".gitignore" }) {
		return nil, nil
	}
	entries, err := w.store.list(ctx, last)
	if err != nil {
		return nil, err
	}
	rules := map[string]string{}
	for _, e := range entries {
		if path.Base(e.path) == ".gitignore" && e.isBlob() {
			if rules[e.path], err = w.store.git.output(ctx, "", "cat-file", "blob", e.id); err != nil {
				return nil, err
			}
		}
	}
	var added []string
	for _, c := range changes {
		if c.Op == Add {
			added = append(added, c.Path)
		}
	}
	g := w.git("no-index").withEnv("GIT_WORK_TREE=" + w.own("last-rules"))
	g.dir = w.own("last-rules")
	if err := errors.Join(removeAll(g.dir), os.Mkdir(g.dir, 0o700), writeFiles(g.dir, rules)); err != nil {
		return nil, err
	}
	ignored, err := g.ignored(ctx, added)
	return slices.DeleteFunc(added, func(name string) bool { return !ignored[name] }), err
}

// original is where the user's own version of e is kept.
func (w *Workspace) original(e entry) string {
	return w.own(fmt.Sprintf("originals/%x", sha256.Sum256([]byte(e.id+e.path))))
}

// saveOriginal keeps a file whose edits the user hides from git, and which no
// tree therefore holds, for a rollback to put back.
func (w *Workspace) saveOriginal(e entry) error {
	if f, _ := lstat(w.file(e.path)); f.kind() != unix.S_IFREG {
		return nil
	}
	kept := w.original(e)
	if err := errors.Join(os.MkdirAll(filepath.Dir(kept), 0o700), os.RemoveAll(kept)); err != nil {
		return err
	}
	return errors.Join(copyFile(w.file(e.path), kept, 0o600), syncPaths(kept, filepath.Dir(kept)))
}

// copySettings takes from the user's git what decides how files are seen.
func (w *Workspace) copySettings(ctx context.Context, entries []entry) error {
	s := w.config.Source
	out, err := s.git().output(ctx, "", "config", "-z", "--type=bool-or-str", "--get-regexp",
		`^core\.(autocrlf|eol|filemode|symlinks|ignorecase|excludesfile|attributesfile)$|^filter\..*\.(clean|smudge|process)$`)
	if err != nil && !exited(err, 1) {
		return err
	}
	home, _ := os.UserHomeDir()
	configHome := os.Getenv("XDG_CONFIG_HOME")
	if configHome == "" {
		configHome = filepath.Join(home, ".config")
	}
	global := map[string]string{"exclude": configHome + "/git/ignore", "attributes": configHome + "/git/attributes"}
	filters := map[string]bool{}
	w.setup.Settings = map[string]string{}
	for _, record := range split(out, "\x00") {
		key, value, _ := strings.Cut(record, "\n")
		section, name, _ := strings.Cut(key, ".")
		switch {
		case section == "filter":
			filters[name[:strings.LastIndexByte(name, '.')]] = true
		case name == "excludesfile":
			global["exclude"] = value
		case name == "attributesfile":
			global["attributes"] = value
		default:
			w.setup.Settings[name] = value
		}
	}
	for name, file := range global {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(home, rest)
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(s.Root, file)
		}
		// Git passes over rules that it cannot read, too.
		general, _ := readOptional(file)
		local, _ := readOptional(filepath.Join(s.CommonDir, "info", name))
		if err := os.WriteFile(w.own(name), []byte(general+"\n"+strings.TrimPrefix(local, "\ufeff")), 0o600); err != nil {
			return err
		}
	}
	return w.checkFilters(ctx, entries, filters)
}

// checkFilters refuses files that only the user's own filter could record or
// roll back. Without it, a snapshot would hold an encrypted file's plain text.
func (w *Workspace) checkFilters(ctx context.Context, entries []entry, filters map[string]bool) error {
	if len(filters) == 0 {
		return nil
	}
	var paths, filtered []string
	for _, e := range entries {
		if e.mode == modeFile || e.mode == modeExecutable {
			paths = append(paths, e.path)
		}
	}
	out, err := w.config.Source.git().output(ctx, join("", paths, "\x00"), "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return err
	}
	for records := split(out, "\x00"); len(records) >= 3; records = records[3:] {
		if filter := records[2]; filter == "lfs" {
			w.setup.LFS = filepath.Join(w.config.Source.CommonDir, "lfs")
		} else if filters[filter] {
			filtered = append(filtered, records[0])
		}
	}
	if len(filtered) > 0 {
		return &InputError{
			Problem: "an in-place run cannot record or roll back files that go through a git filter other than LFS",
			Paths:   filtered,
			Next:    `set workspace = "worktree" in the mission`,
		}
	}
	return nil
}

const (
	pointerFormat   = "version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n"
	maxPointerBytes = 1024
)

// pointer works out the LFS pointer of what is written to it.
type pointer struct {
	hash.Hash
	size int64
}

func newPointer() *pointer { return &pointer{Hash: sha256.New()} }

func (p *pointer) Write(data []byte) (int, error) {
	p.size += int64(len(data))
	return p.Hash.Write(data)
}

func (p *pointer) text() []byte { return fmt.Appendf(nil, pointerFormat, p.Sum(nil), p.size) }

// personalise gives a file just checked out the content that the user had
// there: their hidden edits, or what its LFS pointer names.
func (w *Workspace) personalise(e entry) error {
	file, content := w.file(e.path), w.original(e)
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if !exists(content) && w.setup.LFS != "" && info.Size() <= maxPointerBytes {
		text, err := readOptional(file)
		if err != nil {
			return err
		}
		content = w.lfsContent(text)
	}
	if !exists(content) {
		return nil
	}
	return errors.Join(os.Remove(file), copyFile(content, file, info.Mode().Perm()))
}

// lfsContent is the file that a pointer names, or "" if it is not on this machine.
func (w *Workspace) lfsContent(text string) string {
	var oid []byte
	var size int64
	if n, _ := fmt.Sscanf(text, pointerFormat, &oid, &size); n != 2 || len(oid) != sha256.Size {
		return ""
	}
	for _, dir := range []string{w.setup.LFS, w.store.path("lfs")} {
		if file := fmt.Sprintf("%s/objects/%x/%x/%x", dir, oid[:1], oid[1:2], oid); exists(file) {
			return file
		}
	}
	return ""
}
