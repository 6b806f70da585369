package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/missions"
	"example.com/docket/policy"
	"example.com/docket/policy/sandbox"
	"example.com/docket/policy/shell"
	"example.com/docket/worktree"
	"github.com/bmatcuk/doublestar/v4"
)

// A sandbox costs several commands to open, so a session keeps its idle ones.
// boxKind is all that differs between those of one stage.
type boxKind struct{ readOnly, network, proxied bool }

func kindOf(step *missions.Step) boxKind {
	whole := policy.WholeNetwork(step.Network)
	return boxKind{step.ReadOnly, whole, len(step.Network) > 0 && !whole}
}

func runsCommand(step *missions.Step) bool { return step.Run != nil || step.Agent != nil }

func (r *session) hasBoxFor(task engine.Task) bool {
	step := r.state.Step(task)
	return !runsCommand(step) || len(r.idle[kindOf(step)]) > 0
}

func (r *session) takeBox(step *missions.Step) *sandbox.Box {
	if !runsCommand(step) {
		return nil
	}
	idle := r.idle[kindOf(step)]
	r.idle[kindOf(step)] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (r *session) releaseBox(x *execution) {
	if x.box != nil {
		r.idle[kindOf(x.step)] = append(r.idle[kindOf(x.step)], x.box)
	}
}

func (r *session) closeBoxes() {
	for _, boxes := range r.idle {
		for _, box := range boxes {
			_ = box.Close()
		}
	}
	clear(r.idle)
}

func (r *session) openBoxFor(task engine.Task) error {
	spec, err := r.specFor(task)
	if err != nil {
		return err
	}
	box, err := r.mechanism.Open(spec)
	if err != nil {
		return fmt.Errorf("open the %s sandbox: %w", r.mechanism.Name, err)
	}
	kind := kindOf(r.state.Step(task))
	r.idle[kind] = append(r.idle[kind], box)
	return nil
}

func (r *session) specFor(task engine.Task) (sandbox.Spec, error) {
	s, h := r.state, r.home
	kind, ws := kindOf(s.Step(task)), r.workspace(s.Stage)
	spec := sandbox.Spec{
		Tree: ws.Path(), SeenAt: s.Opened.Repository.Path, ReadOnly: kind.readOnly, Network: kind.network, Proxied: kind.proxied,
		Scratch: r.scratchDir(),
		// Checks have their own caches, where no step can plant a passing result.
		Cache: h.cacheDir(cmp.Or(s.Opened.Repository.ID, projectKey(s.Opened.Repository.Path)), s.Stage),
		Hide:  append([]string{h.Dir}, h.Private...),
	}
	if s.Tree != "" {
		spec.Read, spec.Write = ws.Readable(), ws.Writable()
	}
	if err := r.admitArtifacts(&spec); err != nil {
		return spec, err
	}
	granted, err := r.grantedPaths(spec.Hide)
	if err != nil {
		return spec, err
	}
	spec.Read = append(spec.Read, granted...)
	if s.Tree == "" {
		spec.ReadOnly = true // nothing could be rolled back
	} else if s.Plan.Workspace == missions.InPlace && s.Stage == event.ForSteps {
		private, err := r.privatePaths(ws)
		if err != nil {
			return spec, err
		}
		spec.Overlays = slices.Concat(r.protectedPaths(ws.Path()), private, spec.Overlays)
		if _, err := os.Lstat(filepath.Join(ws.Path(), ".git")); err == nil {
			spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: ".git", Source: ws.PrivateGit()})
		}
		if !r.mechanism.Mounts() && within(r.source.Root, r.source.CommonDir) == "" {
			// A linked worktree's own .git stays in sight, and points here.
			spec.Read = append(spec.Read, r.source.CommonDir)
		}
	}
	return spec, makeDirs(spec.Scratch, spec.Cache)
}

// grantedPaths resolves policy.read. No grant opens a hidden folder.
func (r *session) grantedPaths(hidden []string) (paths []string, err error) {
	for _, path := range r.state.Plan.Policy.Read {
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, fmt.Errorf("policy.read %s: %w", path, err)
			}
			path = filepath.Join(home, rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(r.state.Opened.Repository.Path, path)
		}
		target, err := filepath.EvalSymlinks(path)
		if err == nil && !slices.ContainsFunc(hidden, func(dir string) bool { return within(dir, target) != "" }) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// protectedPaths are those that an in-place step must not change, because no
// snapshot would show it: Docket's own files, and what the checks will carry.
func (r *session) protectedPaths(root string) (overlays []sandbox.Overlay) {
	files := os.DirFS(root)
	for _, pattern := range slices.Concat(r.ownFiles(), r.state.Plan.Carry) {
		// Walking the whole tree for these would cost more than it protects.
		pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/**")
		matches, _ := doublestar.Glob(files, pattern, doublestar.WithNoFollow())
		for _, path := range matches {
			if overlay := (sandbox.Overlay{Path: path}); !slices.Contains(overlays, overlay) && filepath.Join(root, path) != r.home.Dir {
				overlays = append(overlays, overlay)
			}
		}
	}
	return overlays
}

// privatePaths are the person's ignored keys and settings, such as .env, that
// policy.write does not grant. Unlike a build's products, nothing could make them again.
func (r *session) privatePaths(ws *worktree.Workspace) (overlays []sandbox.Overlay, _ error) {
	ignored, err := ws.Ignored(context.Background())
	if err != nil {
		return nil, fmt.Errorf("list the ignored files: %w", err)
	}
	for _, path := range ignored {
		// Docket's home may lie in the tree, and must stay hidden.
		if within(filepath.Join(ws.Path(), path), r.home.Dir) == "" && within(r.home.Dir, filepath.Join(ws.Path(), path)) == "" &&
			shell.IsSensitive(path, nil) && r.state.Plan.Policy.AllowWrite(path) != nil {
			overlays = append(overlays, sandbox.Overlay{Path: path})
		}
	}
	return overlays, nil
}
