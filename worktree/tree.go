package worktree

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
)

// objectFormat is a repository's hash function, as git names it.
type objectFormat string

func (f objectFormat) hash() hash.Hash {
	if f == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

// object is a git object: its id, and the header and content that hash to it.
type object struct {
	id  string
	raw []byte
}

func header(kind string, size int64) []byte { return fmt.Appendf(nil, "%s %d\x00", kind, size) }

func (f objectFormat) object(kind string, content []byte) object {
	raw := append(header(kind, int64(len(content))), content...)
	sum := f.hash()
	sum.Write(raw)
	return object{hex.EncodeToString(sum.Sum(nil)), raw}
}

// checkIDs keeps anything but an object's id out of git's arguments and the
// store's file names.
func (f objectFormat) checkIDs(ids ...string) error {
	for _, id := range ids {
		if len(id) != 2*f.hash().Size() || strings.Trim(id, "0123456789abcdef") != "" {
			return fmt.Errorf("%q is not a %s object id", id, f)
		}
	}
	return nil
}

func appendID(data []byte, id string) []byte {
	data, _ = hex.AppendDecode(data, []byte(id)) // every id came from git or from a hash
	return data
}

// node is a tree held in memory. A folder whose id is "" has changed.
type node struct {
	entry
	children map[string]*node
	listing  []string // the names on disk, while the folder's stamp holds
}

// newTree builds a tree from entries in which a folder precedes its contents.
func newTree(entries []entry) *node {
	root := &node{entry: entry{mode: modeFolder}}
	folders := map[*node]string{}
	for _, e := range entries {
		if n := root.put(e); e.mode == modeFolder {
			folders[n] = e.id
		}
	}
	for n, id := range folders {
		n.id = id
	}
	return root
}

func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if n = n.children[name]; n == nil {
			return nil
		}
	}
	return n
}

func (n *node) put(e entry) *node {
	end := -1
	for name := range strings.SplitSeq(e.path, "/") {
		end += 1 + len(name)
		if n.id = ""; n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[name] == nil {
			n.children[name] = &node{entry: entry{path: e.path[:end], mode: modeFolder}}
		}
		n = n.children[name]
	}
	*n = node{entry: e}
	return n
}

// remove takes out the file at path, and each folder that this empties.
func (n *node) remove(path string) {
	n.id = ""
	name, rest, deeper := strings.Cut(path, "/")
	if deeper {
		n.children[name].remove(rest)
	}
	if len(n.children[name].children) == 0 {
		delete(n.children, name)
	}
}

// files calls visit for everything at or under n that is not a folder.
func (n *node) files(visit func(*node)) {
	if n.mode != modeFolder {
		visit(n)
	}
	for _, c := range n.children {
		c.files(visit)
	}
}

// hollow reports whether n is a folder with no file in it.
func (n *node) hollow() bool {
	for _, c := range n.children {
		if !c.hollow() {
			return false
		}
	}
	return n.mode == modeFolder
}

// seal gives each changed folder its id, and appends their objects to made.
func (n *node) seal(f objectFormat, made []object) []object {
	if n.id != "" {
		return made
	}
	// Git sorts a folder as if its name ended in a slash.
	names := make([]string, 0, len(n.children))
	for name, c := range n.children {
		if c.hollow() { // as git does, when it rewrites a tree made by another tool
			delete(n.children, name)
			continue
		}
		if c.mode == modeFolder {
			made, name = c.seal(f, made), name+"/"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	var content []byte
	for _, name := range names {
		name = strings.TrimSuffix(name, "/")
		c := n.children[name]
		content = append(strconv.AppendUint(content, uint64(c.mode), 8), ' ')
		content = appendID(append(append(content, name...), 0), c.id)
	}
	tree := f.object("tree", content)
	n.id = tree.id
	return append(made, tree)
}
