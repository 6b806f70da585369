package missions

import (
	"cmp"
	"encoding/hex"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
)

// Load reads the named mission file and compiles it, as Parse does.
func Load(fsys fs.FS, name string) (*Plan, error) {
	data, err := document.Read(fsys, name)
	if err != nil {
		return nil, err
	}
	return ParseWith(name, data, func(name string) ([]byte, error) { return document.Read(fsys, name) })
}

// Parse compiles a Relay mission if name ends in .json or the text starts with
// "{", and a mission.toml otherwise. Faults come back together in an *Error.
func Parse(name string, data []byte) (*Plan, error) {
	return ParseWith(name, data, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
}

// ParseWith is Parse for a mission that may refer to a methodology or to schemas.
func ParseWith(name string, data []byte, read Reader) (*Plan, error) {
	doc, err := document.Parse(name, data)
	if err != nil {
		return nil, err
	}
	l := &loader{doc: doc, dir: path.Dir(name), read: read}
	var plan *Plan
	if doc.JSON {
		plan = l.compileRelay()
	} else {
		plan = l.compileTOML()
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	// Should a format's own checks miss something, the engine still gets no bad plan.
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	return plan, nil
}

// A loader holds the checks on what people write that both formats share.
type loader struct {
	agent string // the mission's default
	report
	doc  *document.Document
	dir  string
	read Reader
	// nested is the fault of a file that this one refers to.
	nested error
}

func (l *loader) err() error {
	for _, f := range l.findings {
		l.doc.Fault(f.at, f.message, f.hint)
	}
	return cmp.Or(l.doc.Err(), l.nested)
}

const pathHint = `write a path from the repository's root, such as "docs/notes.md"`

// tidy drops the "./" and doubled slashes that people write. It leaves ".."
// for the policy to refuse, since what that means depends on links.
func tidy(name string) string {
	if name == "" || slices.Contains(strings.Split(name, "/"), "..") {
		return name
	}
	return path.Clean(name)
}

// file returns the clean form of a path to a file in the tree.
func (l *loader) file(at key, name string) string {
	if err := policy.CheckPath(tidy(name)); err != nil {
		l.add(at, pathHint, "the path %s %v", document.Show(name), err)
	} else if strings.HasSuffix(name, "/") {
		l.add(at, pathHint, "the path %s names a folder, not a file", document.Show(name))
	}
	return tidy(name)
}

func (l *loader) scripts(at key, digests map[string]string) map[string]string {
	if len(digests) == 0 {
		return nil
	}
	pins := make(map[string]string, len(digests))
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		script, digest := l.file(at.With(name), name), strings.ToLower(digests[name])
		if _, err := hex.DecodeString(digest); err != nil || len(digest) != 64 {
			l.add(at.With(name), "write the 64 hex digits that this prints: "+policy.Quote([]string{"sha256sum", script}),
				"the digest of %s is not a SHA-256", document.Show(name))
		} else if _, pinned := pins[script]; pinned {
			l.add(at.With(name), "keep one of the two", "%s is pinned twice", document.Show(script))
		}
		pins[script] = digest
	}
	return pins
}

func (l *loader) name(name string) string {
	name = strings.TrimSpace(name)
	if !validName(name) {
		l.add(key{"name"}, nameHint, "the mission has an unusable name: %s", document.Show(name))
	}
	return name
}

func (l *loader) revision(at key, rev string) string {
	if strings.HasPrefix(rev, "-") || strings.ContainsFunc(rev, unprintable) {
		l.add(at, `write a branch, a tag or a commit id, such as "main"`, "%s is not a git revision: %s", at, document.Show(rev))
	}
	return rev
}
