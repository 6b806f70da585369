package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// prepare turns a spec into what process 1 needs, and readies the host's
// folders for it.
func (m Mechanism) prepare(spec Spec) (setup, error) {
	spec.SeenAt = cmp.Or(spec.SeenAt, spec.Tree)
	for _, path := range slices.Concat([]string{spec.Tree, spec.SeenAt, spec.Scratch, spec.Cache}, spec.Read, spec.Write, spec.Hide) {
		if !filepath.IsAbs(path) {
			return setup{}, fmt.Errorf("path %q is not absolute", path)
		}
	}
	tools := findToolchains()
	if err := prepareScratch(spec, tools.home); err != nil {
		return setup{}, err
	}
	if err := seedCargo(spec, tools.cargoHome); err != nil {
		return setup{}, fmt.Errorf("share cargo's cache: %w", err)
	}
	plan := setup{Mechanism: m.Name, Dir: realPath(spec.Tree), Network: spec.Network, ABI: m.abi}
	if m.CanShowAt(spec.SeenAt, spec.Scratch) {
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
		plan.View, err = plan.View.makeMountPoints(realPath(spec.Scratch))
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
	for _, path := range slices.Concat(systemPaths(spec.Network), tools.visible(m, spec.Network || spec.Proxied)) {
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
	if spec.Door != "" {
		err = errors.Join(err, b.place(spec.Door, b.resolve(spec.Door), writable))
	}
	for _, path := range spec.Write {
		err = errors.Join(err, b.place(path, b.resolve(path), treeAccess))
	}
	err = errors.Join(err, b.place(spec.Tree, dir, treeAccess))
	for _, overlay := range spec.Overlays {
		original, path := filepath.Join(spec.Tree, overlay.Path), filepath.Join(dir, overlay.Path)
		switch {
		case !filepath.IsLocal(overlay.Path):
			return nil, fmt.Errorf("overlay %q is outside the tree", overlay.Path)
		case overlay.Source != "" && m.Mounts():
			err = errors.Join(err, b.place(overlay.Source, path, treeAccess))
		case realPath(original) != filepath.Join(realPath(spec.Tree), overlay.Path) || !exists(original):
		case overlay.Writable:
			err = errors.Join(err, b.place(original, path, writable))
		default:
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
