package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"
)

// Carried is an ignored path that was copied from the source. Its digest
// covers names, modes, link targets and content as the source has them.
type Carried struct{ Path, SHA256 string }

// carrier copies ignored paths into a workspace.
type carrier struct {
	w       *Workspace
	seenAt  string
	earlier carryRecord
	root    *regexp.Regexp // the source's root as a whole path; nil if commands see the files there
}

// carryRecord lets a later Prepare keep the copies that are still right.
type carryRecord struct {
	SeenAt string
	Files  map[string]carriedFile
}

type carriedFile struct {
	Source, Copy stamp
	Digest       [sha256.Size]byte
}

func (w *Workspace) newCarrier(ctx context.Context) (c *carrier, err error) {
	c = &carrier{w: w, seenAt: w.config.SeenAt}
	if len(w.config.Carry) == 0 {
		return c, nil
	}
	s := w.config.Source
	if s == nil {
		return nil, &InputError{Problem: "the repository to carry files from is gone", Paths: w.config.Carry, Next: "put it back where it was"}
	}
	if w.setup.Carried, err = s.expandCarry(ctx, w.config.Carry); err != nil {
		return nil, err
	}
	if c.seenAt == "" {
		c.seenAt = w.files
	}
	if c.seenAt != s.Root {
		if c.root, err = regexp.Compile(`(?m)(^|[^\pL\pN_.-])` + regexp.QuoteMeta(s.Root) + `([/"':\r]|$)`); err != nil {
			return nil, err
		}
	}
	if readGob(w.own("carried"), &c.earlier) != nil || c.earlier.SeenAt != c.seenAt {
		c.earlier = carryRecord{}
	}
	for name := range c.earlier.Files {
		if !under(w.setup.Carried, name) {
			delete(c.earlier.Files, name)
		}
	}
	return c, nil
}

// under reports whether name is one of the sorted paths, or inside one.
func under(paths []string, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, ok := slices.BinarySearch(paths, name); ok {
			return true
		}
	}
	return false
}

// CheckCarry reports whether Prepare could carry the patterns from s.
func (s *Source) CheckCarry(ctx context.Context, patterns []string) error {
	_, err := s.expandCarry(ctx, patterns)
	return err
}

// expandCarry returns the outermost paths that the patterns match, sorted.
func (s *Source) expandCarry(ctx context.Context, patterns []string) ([]string, error) {
	var matches, paths []string
	for _, pattern := range patterns {
		clean := path.Clean(pattern)
		if !filepath.IsLocal(clean) || clean == "." || entersGit(clean) {
			return nil, &InputError{Problem: fmt.Sprintf("carry %q is not a path among the repository's files", pattern), Next: "give a path such as node_modules"}
		}
		found := []string{clean}
		if !exists(filepath.Join(s.Root, clean)) {
			found, _ = doublestar.Glob(os.DirFS(s.Root), clean, doublestar.WithNoFollow()) // a bad pattern matches nothing
		}
		if found = slices.DeleteFunc(found, entersGit); len(found) == 0 {
			return nil, &InputError{
				Problem: fmt.Sprintf("carry %q matches nothing in %s", pattern, s.Root),
				Next:    "install or build it there first, or make it in a [[setup]] step instead",
			}
		}
		matches = append(matches, found...)
	}
	slices.Sort(matches)
	for _, match := range matches {
		if !under(paths, match) {
			paths = append(paths, match)
		}
	}
	ignored, err := s.git().ignored(ctx, paths)
	if exited(err, 128) {
		return nil, &InputError{Problem: "carry: " + err.Error(), Next: "carry the real folder, not a path through a link"}
	}
	if err != nil {
		return nil, err
	}
	for _, name := range paths {
		if ignored[name] {
			continue
		}
		// A folder such as .venv may ignore all its own content.
		out, err := s.git().output(ctx, "", "ls-files", "--cached", "--others", "--exclude-standard", "--", ":(literal)"+name)
		if err != nil {
			return nil, err
		}
		if out != "" {
			return nil, &InputError{Problem: fmt.Sprintf("carry %q is not ignored by git", name), Next: "add it to .gitignore, or take it out of carry"}
		}
	}
	return paths, nil
}

// stamps lists the earlier copies whose originals have not changed.
func (c *carrier) stamps() map[string]stamp {
	keep := map[string]stamp{}
	for name, file := range c.earlier.Files {
		if f, err := lstat(c.original(name)); err == nil && f.stamp == file.Source {
			keep[name] = file.Copy
		}
	}
	return keep
}

func (c *carrier) original(name string) string { return c.w.config.Source.Root + "/" + name }

// carry copies whatever the sweep did not leave. It also returns the copies' stamps.
func (c *carrier) carry(ctx context.Context, tracked []entry) (carried []Carried, copies []entry, err error) {
	paths := c.w.setup.Carried
	if len(paths) == 0 {
		return nil, nil, nil
	}
	tree := newTree(tracked)
	record := carryRecord{c.seenAt, map[string]carriedFile{}}
	for _, name := range paths {
		if tree.find(name) != nil || obstacle(c.w.files, name) != "" || inModule(tree, name) {
			return nil, nil, &InputError{
				Problem: fmt.Sprintf("carry %q overlaps what git tracks", name),
				Next:    "carry only ignored paths; tracked files are in the worktree already",
			}
		}
		digest, err := c.copyPath(ctx, name, record.Files)
		if err != nil {
			return nil, nil, fmt.Errorf("carry %s: %w", name, err)
		}
		carried = append(carried, Carried{name, digest})
	}
	for _, file := range record.Files {
		copies = append(copies, entry{stamp: file.Copy})
	}
	return carried, copies, writeGob(c.w.own("carried"), record)
}

type carryItem struct {
	name string
	info fs.FileInfo
	carriedFile
}

func (c *carrier) copyPath(ctx context.Context, top string, record map[string]carriedFile) (string, error) {
	now, err := fileClock(c.w.dir)
	if err = errors.Join(err, os.MkdirAll(c.w.file(path.Dir(top)), 0o755)); err != nil {
		return "", err
	}
	var items []*carryItem
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	err = filepath.Walk(c.original(top), func(file string, info fs.FileInfo, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		item := &carryItem{name: file[len(c.original("")):], info: info}
		switch info.Mode().Type() {
		case fs.ModeDir:
			err = os.MkdirAll(c.w.file(item.name), 0o755)
		case 0, fs.ModeSymlink:
			group.Go(func() error { return c.copyItem(item, now) })
		default: // a socket or a pipe means nothing elsewhere
			return nil
		}
		items = append(items, item)
		return err
	})
	if failed := group.Wait(); failed != nil || err != nil {
		return "", errors.Join(failed, err)
	}
	sum := sha256.New()
	for _, item := range items {
		fmt.Fprintf(sum, "%s\x00%v %x\n", item.name, item.info.Mode(), item.Digest)
		if !item.info.IsDir() {
			record[item.name] = item.carriedFile
		} else if err := keepMetadata(c.w.file(item.name), item.info); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

func keepMetadata(file string, info fs.FileInfo) error {
	return errors.Join(os.Chmod(file, info.Mode().Perm()), os.Chtimes(file, time.Time{}, info.ModTime()))
}

func (c *carrier) copyItem(item *carryItem, now time.Time) error {
	from, to := c.original(item.name), c.w.file(item.name)
	if exists(to) { // it outlived the sweep
		item.carriedFile = c.earlier.Files[item.name]
		return nil
	}
	f, err := lstat(from)
	if err != nil {
		return err
	}
	item.Source = f.stamp.ifSettled(now)
	if item.info.Mode().IsRegular() {
		err = errors.Join(c.copyContent(item, from, to), keepMetadata(to, item.info))
	} else {
		var target string
		if target, err = os.Readlink(from); err == nil {
			item.Digest = sha256.Sum256([]byte(target))
			err = os.Symlink(string(c.relocate([]byte(target))), to)
		}
	}
	if err != nil {
		return err
	}
	f, err = lstat(to)
	item.Copy = f.stamp
	return err
}

// maxLauncherBytes bounds the files that are searched for the source's path.
const maxLauncherBytes = 1 << 20

func (c *carrier) copyContent(item *carryItem, from, to string) error {
	if c.root != nil && item.info.Size() <= maxLauncherBytes && mayNameSource(item.name) {
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		item.Digest = sha256.Sum256(content)
		if strings.HasSuffix(item.name, ".pyc") {
			content = nil // Python compiles it again from the relocated text
		} else if bytes.IndexByte(content, 0) < 0 {
			content = c.relocate(content)
		}
		return os.WriteFile(to, content, 0o600)
	}
	if err := copyFile(from, to, 0o600); err != nil {
		return err
	}
	copied, err := os.Open(to)
	if err != nil {
		return err
	}
	defer copied.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, copied)
	sum.Sum(item.Digest[:0])
	return err
}

// mayNameSource reports whether installers write absolute paths in such a file.
func mayNameSource(name string) bool {
	base, folder := path.Base(name), path.Base(path.Dir(name))
	return folder == "bin" || folder == ".bin" ||
		slices.Contains([]string{".pth", ".egg-link"}, path.Ext(base)) ||
		slices.Contains([]string{"pyvenv.cfg", "direct_url.json", ".modules.yaml", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json"}, base) ||
		strings.Contains(base, "_editable") && strings.HasPrefix(base, "_")
}

// relocate points the source's paths in text at the workspace.
func (c *carrier) relocate(text []byte) []byte {
	if c.root == nil {
		return text
	}
	return c.root.ReplaceAll(text, []byte("${1}"+strings.ReplaceAll(c.seenAt, "$", "$$")+"${2}"))
}
