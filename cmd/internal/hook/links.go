package hook

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"example.com/docket/policy/shell"
)

// followLinks returns facts in which a touch through one of the workspace's
// symbolic links is also a touch of where it leads, so that rules judge both.
func followLinks(facts *shell.Facts) *shell.Facts {
	followed, root := *facts, realPath(facts.Root, 0)
	followed.Stages = nil
	for _, stage := range facts.Stages {
		wider := *stage
		wider.Effects = slices.Clone(stage.Effects)
		for _, e := range stage.Effects {
			if _, inside := shell.Within(facts.Root, e.Target); !e.IsTouch() || !inside {
				continue
			}
			target := realPath(e.Target, 0)
			if e.Kind == shell.Delete { // which removes the link itself
				target = path.Join(realPath(path.Dir(e.Target), 0), path.Base(e.Target))
			}
			if rest, inside := shell.Within(root, target); inside {
				target = path.Join(facts.Root, rest)
			}
			if target != e.Target {
				e.Target = target
				wider.Effects = append(wider.Effects, e)
			}
		}
		followed.Stages = append(followed.Stages, &wider)
	}
	return &followed
}

// realPath resolves the links in a path whose end, or whose link's end, need not exist yet.
func realPath(p string, links int) string {
	const maxLinks, maxPathBytes = 40, 4096 // the kernel's own
	if links > maxLinks || len(p) > maxPathBytes || p == path.Dir(p) {
		return p
	}
	if resolved, err := filepath.EvalSymlinks(p); err == nil {
		return resolved
	} else if !os.IsNotExist(err) {
		return p
	}
	dir := realPath(path.Dir(p), links)
	p = path.Join(dir, path.Base(p))
	if target, err := os.Readlink(p); err == nil {
		return realPath(absolute(dir, target), links+1)
	}
	return p
}
