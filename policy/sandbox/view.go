package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access is what commands may do at a path.
type access int

const (
	hidden access = iota
	readable
	writable
	link // a symbolic link, whose Source is its text
)

// entry shows the host's Source at Path.
type entry struct {
	Path   string
	Source string
	Access access
	Folder bool
}

// view lists all that commands can see, parents before children. The last
// entry at or above a path decides it, and a path with none is not visible.
type view []entry

// at returns the entry that decides path.
func (v view) at(path string) entry {
	for _, e := range slices.Backward(v) {
		if e.Access != link && within(path, e.Path) {
			return e
		}
	}
	return entry{}
}

// holes lists the paths with the given access that lie in a writable folder.
func (v view) holes(a access) []string {
	var paths []string
	for i, e := range v {
		if e.Access == a && v[:i].at(e.Path).Access == writable {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// within reports whether the clean path is folder or lies below it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

// rebase moves path from below one folder to below another.
func rebase(path, from, to string) string { return filepath.Join(to, path[len(from):]) }

// realPath resolves links where it can.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// viewBuilder gathers entries in any order.
type viewBuilder struct {
	entries view
	secret  []string // real paths to cut out of every entry
}

// maxLinks bounds a chain of symbolic links, as the kernel does.
const maxLinks = 40

// follow resolves path, and returns the links that lead to it.
func follow(path string) (target entry, links view, err error) {
	resolved, folder := "/", true
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		if rest = rest[1:]; next == resolved {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return entry{}, nil, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			resolved, folder = next, info.IsDir()
			continue
		}
		text, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			return entry{}, nil, cmp.Or(err, fmt.Errorf("%s: too many links", path))
		}
		links = append(links, entry{Path: next, Source: text, Access: link})
		if filepath.IsAbs(text) {
			resolved = "/"
		}
		rest = append(strings.Split(text, "/"), rest...)
	}
	return entry{Path: resolved, Source: resolved, Folder: folder}, links, nil
}

// show makes a host path readable, if it exists and allowed accepts its
// real path.
func (b *viewBuilder) show(path string, allowed func(real string) bool) {
	if e, links, err := follow(path); err == nil && allowed(e.Path) {
		e.Access = readable
		b.entries = append(append(b.entries, links...), e)
	}
}

// place shows source at path, which has no links in it.
func (b *viewBuilder) place(source, path string, a access) error {
	e, _, err := follow(source)
	e.Path, e.Access = path, a
	b.entries = append(b.entries, e)
	return err
}

// resolve returns the real path, and keeps the given one leading to it.
func (b *viewBuilder) resolve(path string) string {
	e, links, err := follow(path)
	if err != nil {
		return filepath.Clean(path)
	}
	b.entries = append(b.entries, links...)
	return e.Path
}

// finish orders the entries, cuts the secrets out of them, and drops those
// that change nothing. Of two entries for one path the later wins.
func (b *viewBuilder) finish() view {
	byPath := func(x, y entry) int { return cmp.Compare(x.Path, y.Path) }
	slices.SortStableFunc(b.entries, byPath)
	var masks view
	for _, secret := range b.secret {
		info, err := os.Stat(secret)
		if err != nil {
			continue
		}
		for _, e := range b.entries {
			if e.Access == link || secret == e.Source || !within(secret, e.Source) {
				continue
			}
			path := rebase(secret, e.Source, e.Path)
			masked := func(outer string) bool {
				return outer != e.Source && within(outer, e.Source) && within(filepath.Dir(secret), outer)
			}
			if b.entries.at(path) != e || slices.ContainsFunc(b.secret, masked) {
				continue
			}
			masks = append(masks, entry{Path: path, Folder: info.IsDir()})
			// As mount points, its parents cannot be moved from under the next mask.
			for dir := filepath.Dir(secret); e.Access == writable && dir != e.Source; dir = filepath.Dir(dir) {
				masks = append(masks, entry{Path: rebase(dir, e.Source, e.Path), Source: dir, Access: writable, Folder: true})
			}
		}
	}
	all := append(masks, b.entries...)
	slices.SortStableFunc(all, byPath)

	var v view
	for i, e := range all {
		if i+1 < len(all) && all[i+1].Path == e.Path {
			continue
		}
		above := v.at(e.Path)
		inherited := above.Access != hidden && rebase(e.Path, above.Path, above.Source) == e.Source
		switch {
		case e.Access == hidden && above.Access == hidden:
		case e.Access == link && above.Access != hidden && (above.Source == above.Path || above.Path != "/tmp"):
		case e.Access == readable && above.Access == readable && inherited:
		default:
			v = append(v, e)
		}
	}
	return v
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
