package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Route is all that decides what a path leads to: each folder and link on the
// way, and its end. They are compared as files and not by name, so a link, a
// "..", or another spelling on a disk that ignores case hides nothing.
type Route struct {
	stops []fs.FileInfo
	end   string
	// inCheckout says that a folder on the way holds a .git.
	inCheckout bool
}

// Trace follows path as the kernel would, as far as it exists.
func Trace(path string) Route {
	if !filepath.IsAbs(path) {
		cwd, _ := os.Getwd() // with none, the path leads nowhere
		path = cwd + "/" + path
	}
	var r Route
	at, links := "/", 0
	for names := strings.Split(path, "/"); len(names) > 0 && links <= maxLinks; {
		next := filepath.Join(at, names[0])
		info, err := os.Lstat(next)
		if err != nil {
			return r
		}
		r.stops, names = append(r.stops, info), names[1:]
		target, err := os.Readlink(next)
		if err != nil {
			at, r.inCheckout = next, r.inCheckout || exists(filepath.Join(next, ".git"))
			continue
		}
		if links++; filepath.IsAbs(target) {
			at = "/"
		}
		names = append(strings.Split(target, "/"), names...)
	}
	r.end = at
	return r
}

func (r Route) passes(file string, stat func(string) (fs.FileInfo, error)) bool {
	info, err := stat(file)
	return err == nil && slices.ContainsFunc(r.stops, func(stop fs.FileInfo) bool { return os.SameFile(stop, info) })
}

// Entered returns the top of h's checkout if the route leads through it, or "".
func (h *History) Entered(r Route) (root string, err error) {
	if !r.inCheckout { // spares starting git
		return "", nil
	}
	if root, err = h.root(); err != nil || root == "" || !r.passes(root, os.Stat) {
		return "", err
	}
	return root, nil
}

// DependsOn reports whether a path in the checkout at root is on the route, or
// inside the folder at which it ends.
func (r Route) DependsOn(root, path string) bool {
	file := filepath.Join(root, path)
	return r.passes(file, os.Lstat) || strings.HasPrefix(r.end, root+"/") && strings.HasPrefix(file, r.end+"/")
}
