package sandbox

import (
	"cmp"
	"errors"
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
			if path := rebase(secret, e.Source, e.Path); b.entries.at(path) == e {
				masks = append(masks, entry{Path: path, Folder: info.IsDir()})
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
		case e.Access == link && above.Access != hidden && above.Path != "/tmp":
		case e.Access == link && above.Access != hidden && above.Source == above.Path:
		case e.Access == readable && above.Access == readable && inherited:
		default:
			v = append(v, e)
		}
	}
	return v
}

// prepare turns a spec into what process 1 needs, and readies the host's
// folders for it.
func (m Mechanism) prepare(spec Spec) (setup, error) {
	spec.SeenAt = cmp.Or(spec.SeenAt, spec.Tree)
	for _, path := range slices.Concat([]string{spec.Tree, spec.SeenAt, spec.Scratch, spec.Cache}, spec.Read, spec.Hide) {
		if !filepath.IsAbs(path) {
			return setup{}, fmt.Errorf("path %q is not absolute", path)
		}
	}
	if err := prepareScratch(spec); err != nil {
		return setup{}, err
	}
	tools := findToolchains()
	if err := seedCargo(spec, tools.cargoHome); err != nil {
		return setup{}, fmt.Errorf("share cargo's cache: %w", err)
	}
	plan := setup{Mechanism: m.Name, Dir: realPath(spec.Tree), Network: spec.Network, ABI: m.abi}
	if m.Mounts() {
		plan.Dir = realPath(spec.SeenAt)
	}
	plan.Env = m.environment(spec, plan.Dir, tools)
	if !m.Confines() {
		return plan, nil
	}
	var err error
	switch plan.View, err = m.view(spec, plan.Dir, tools); {
	case err != nil:
	case m.Mounts():
		err = plan.View.makeMountPoints(realPath(spec.Scratch))
	case m.Name == LandlockSeccomp:
		if holes := plan.View.holes(hidden); len(holes) > 0 {
			err = hinted{
				fmt.Errorf("cannot hide %s inside a folder that commands may write", holes[0]),
				"keep DOCKET_HOME and credentials outside the repository, or run in a worktree, not in place",
			}
		}
	}
	return plan, err
}

func (m Mechanism) view(spec Spec, dir string, tools toolchains) (view, error) {
	var b viewBuilder
	var hide []string
	for _, path := range spec.Hide {
		hide = append(hide, realPath(path))
	}
	b.secret = append(credentials(tools.home), hide...)
	source := b.resolve(spec.SeenAt)
	if source != realPath(spec.Tree) {
		b.secret = append(b.secret, source)
	}

	// A repository may be the whole home folder, toolchains and all.
	offLimits := append(slices.Clone(b.secret), source)
	if within(realPath(tools.home), source) {
		offLimits = slices.DeleteFunc(offLimits, func(path string) bool { return path == source })
	}
	for _, path := range slices.Concat(systemPaths(spec.Network), tools.visible(m, spec.Network)) {
		b.show(path, func(real string) bool { return !withinAny(real, offLimits) && !tools.tooBroad(real) })
	}
	for _, path := range spec.Read {
		b.show(path, func(real string) bool { return !slices.Contains(hide, real) && real != source })
	}

	treeAccess := writable
	if spec.ReadOnly {
		treeAccess = readable
	}
	scratch := b.resolve(spec.Scratch)
	temp := filepath.Join(scratch, "tmp")
	err := errors.Join(b.place(scratch, scratch, writable), b.place(spec.Cache, b.resolve(spec.Cache), writable))
	if m.Mounts() {
		// As a mount point, the source of /tmp cannot be swapped for a link.
		err = errors.Join(err, b.place(temp, temp, writable), b.place(temp, "/tmp", writable))
	}
	err = errors.Join(err, b.place(spec.Tree, dir, treeAccess))
	for _, overlay := range spec.Overlays {
		original, path := filepath.Join(spec.Tree, overlay.Path), filepath.Join(dir, overlay.Path)
		switch {
		case !filepath.IsLocal(overlay.Path):
			return nil, fmt.Errorf("overlay %q is outside the tree", overlay.Path)
		case overlay.Source != "" && m.Mounts():
			err = errors.Join(err, b.place(overlay.Source, path, treeAccess))
		case realPath(original) == filepath.Join(realPath(spec.Tree), overlay.Path) && exists(original):
			err = errors.Join(err, b.place(original, path, readable))
		}
	}
	return b.finish(), err
}

// probeView is just enough to start process 1.
func probeView() view {
	var b viewBuilder
	for _, path := range programFolders {
		b.show(path, func(string) bool { return true })
	}
	return b.finish()
}

// makeMountPoints creates the mount points that lie inside host folders. An
// earlier command may have put a link in the way, which a mount would follow.
func (v view) makeMountPoints(scratch string) error {
	for i, e := range v {
		above := v[:i].at(e.Path)
		if above.Access == hidden || e.Access == link {
			continue
		}
		if err := makeMountPoint(above.Source, rebase(e.Path, above.Path, "."), e.Folder, within(above.Source, scratch)); err != nil {
			return hinted{fmt.Errorf("show %s: %w", e.Path, err), "bring a file of the repository along with `carry`, not `policy.read`"}
		}
	}
	return nil
}

func makeMountPoint(base, name string, folder, disposable bool) error {
	root, err := os.OpenRoot(base)
	if err != nil {
		return err
	}
	defer root.Close()
	path := ""
	for part := range strings.SplitSeq(name, "/") {
		path = filepath.Join(path, part)
		wantFolder := folder || path != name
		if info, err := root.Lstat(path); err == nil {
			if info.IsDir() == wantFolder && info.Mode()&fs.ModeSymlink == 0 {
				continue
			}
			if !disposable {
				return fmt.Errorf("%s is another kind of file", filepath.Join(base, path))
			}
			if err := root.RemoveAll(path); err != nil {
				return err
			}
		}
		switch {
		case wantFolder:
			err = root.MkdirAll(path, 0o755)
		case disposable:
			err = root.WriteFile(path, nil, 0o600)
		default:
			err = fmt.Errorf("%s does not exist", filepath.Join(base, path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
