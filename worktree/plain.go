package worktree

import (
	"context"
	"os"
	"path/filepath"
)

// Plain lets a folder that is no repository stand as one. Its git directory is
// gitDir, which is made on first use; nothing is put in the folder.
func Plain(root, gitDir string) (*Source, error) {
	s := &Source{Root: root, GitDir: gitDir, CommonDir: gitDir, format: "sha1", plain: true}
	if exists(filepath.Join(gitDir, "HEAD")) {
		return s, nil
	}
	if err := os.MkdirAll(gitDir, 0o700); err != nil {
		return nil, err
	}
	if err := writeFiles(gitDir, map[string]string{"config": s.format.formatConfig(), "objects/": "", "refs/heads/": ""}); err != nil {
		return nil, err
	}
	return s, replaceFile(gitDir, filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n"), true)
}

// Base returns HEAD. A plain folder first gets one that holds its files as they are,
// but for those that match own, so that a patch shows only what changes from now on.
func (s *Source) Base(ctx context.Context, own []string) (Commit, error) {
	if !s.plain {
		return s.Resolve(ctx, "HEAD")
	}
	if err := writeFiles(s.GitDir, map[string]string{"info/exclude": join("/", own, "\n")}); err != nil {
		return Commit{}, err
	}
	g := s.git().withConfig("core.fsyncMethod=batch")
	if err := g.do(ctx, "", "add", "--all"); exited(err, 128) {
		return Commit{}, &InputError{Problem: err.Error(), Next: "move what git cannot add, or list it in a .gitignore"}
	} else if err != nil {
		return Commit{}, err
	}
	tree, err := g.line(ctx, "write-tree")
	if err != nil {
		return Commit{}, err
	}
	const who = "Docket <docket@localhost> 0 +0000\n"
	id, err := g.output(ctx, "tree "+tree+"\nauthor "+who+"committer "+who+"\nThe folder as it was found\n", "hash-object", "-w", "-t", "commit", "--stdin")
	if err == nil {
		err = replaceFile(s.GitDir, filepath.Join(s.GitDir, "refs/heads/main"), []byte(id), true)
	}
	if err != nil {
		return Commit{}, err
	}
	return s.Resolve(ctx, "HEAD")
}
