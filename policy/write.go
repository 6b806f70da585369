package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxAlternatives bounds the strings that the braces of one pattern stand for,
// since matching tries each of them.
const maxAlternatives = 1024

// AllowWrite returns nil if the file at path, relative to the repository's
// root, may be added, changed or removed. Where a pattern could be read two
// ways, a grant takes the narrow reading and an exclusion the wide one:
//
//	dir      the file dir, or everything in the folder dir
//	dir/     everything in the folder dir
//	*.go     Go files in the root only; **/*.go for any depth
//	!name    anything called name, at any depth, and all that is inside it
//	!/name   the same, in the root only
//	!a/b*    whatever matches from the root, and all that is inside it
//
// An exclusion wins wherever it stands in the list.
func (p *Policy) AllowWrite(path string) *Refusal {
	if err := CheckPath(path); err != nil {
		return &Refusal{Rule: "policy.write", Reason: fmt.Sprintf("%q %v", path, err), Advice: "write only to the repository's own files, by paths from its root"}
	}
	granted := false
	for _, pattern := range p.Write {
		excluded, isExclusion := strings.CutPrefix(pattern, "!")
		switch {
		case !isExclusion:
			granted = granted || grants(pattern, path)
		case excludes(excluded, path):
			return &Refusal{
				Rule:   "policy.write",
				Reason: fmt.Sprintf("%q is excluded from policy.write by %q", path, pattern),
				Advice: fmt.Sprintf("leave the file alone, or narrow %q in policy.write", pattern),
			}
		}
	}
	if granted {
		return nil
	}
	return &Refusal{
		Rule:   "policy.write",
		Reason: fmt.Sprintf("%q is outside policy.write", path),
		Advice: "add " + strings.Trim(Entry([]string{escapeGlob(path)}), "[]") + " to policy.write",
	}
}

func grants(pattern, path string) bool {
	pattern, folder := strings.CutSuffix(strings.TrimPrefix(pattern, "./"), "/")
	if tail, ok := strings.CutPrefix(path, pattern); ok && (tail == "" && !folder || strings.HasPrefix(tail, "/")) {
		return true
	}
	if !folder {
		return doublestar.MatchUnvalidated(pattern, path)
	}
	for end := range len(path) {
		if path[end] == '/' && doublestar.MatchUnvalidated(pattern, path[:end]) {
			return true
		}
	}
	return false
}

func excludes(pattern, path string) bool {
	pattern = strings.TrimSuffix(pattern, "/")
	anyDepth := !strings.Contains(pattern, "/")
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		end += 1 + len(name)
		if matches(pattern, path[:end]) || anyDepth && matches(pattern, name) {
			return true
		}
	}
	return false
}

// matches also takes the pattern literally, for names such as app/[id].
func matches(pattern, path string) bool {
	return pattern == path || doublestar.MatchUnvalidated(pattern, path)
}

func escapeGlob(path string) string {
	var b strings.Builder
	if strings.HasPrefix(path, "!") {
		b.WriteString("./")
	}
	for _, r := range path {
		if strings.ContainsRune(`\*?[]{}`, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// CheckPath returns nil for a clean relative path that stays in the tree and
// out of .git. The error is a phrase to put after the path.
func CheckPath(path string) error {
	switch {
	case path == "":
		return errors.New("is empty")
	case path[0] == '/':
		return errors.New("is an absolute path")
	case strings.Contains(path, "\x00"):
		return errors.New("holds a NUL byte")
	}
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case name == "..":
			return errors.New(`goes through "..", which can leave the repository`)
		case name == "" || name == ".":
			return errors.New("is not a clean path to a file")
		case isGitDir(name):
			return errors.New("is part of .git, which is never writable")
		}
	}
	return nil
}

// isGitDir knows the spellings that macOS and Windows file systems take for .git.
func isGitDir(name string) bool {
	name = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name)
	return strings.EqualFold(strings.TrimRight(name, ". "), ".git") || strings.EqualFold(name, "git~1")
}

// CheckGlob returns nil for a well-formed pattern over paths in the tree. The
// error is a phrase to put after the pattern.
func CheckGlob(pattern string) error {
	if err := CheckPath(pattern); err != nil {
		return err
	}
	if !doublestar.ValidatePattern(pattern) {
		return errors.New(`is not a valid pattern: a "[" or "{" is unmatched, or it ends in "\"`)
	}
	alternatives := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		if alternatives *= 1 + strings.Count(group, ","); alternatives > maxAlternatives {
			return fmt.Errorf("has more than %d alternatives", maxAlternatives)
		}
	}
	return nil
}

// CheckWritePattern is CheckGlob for an entry of Write.
func CheckWritePattern(pattern string) error {
	pattern, isExclusion := strings.CutPrefix(pattern, "!")
	pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/")
	if !isExclusion {
		return CheckGlob(pattern)
	}
	// Excluding .git is needless but harmless.
	return CheckGlob(strings.ReplaceAll(strings.TrimPrefix(pattern, "/"), ".git", "git"))
}
