package worktree

import (
	"context"
	"os"
	"path/filepath"
)

// Plain lets a folder that is no repository stand as one, with a single empty commit.
// Its git directory is gitDir, which is made on first use; nothing is put in the folder.
func Plain(ctx context.Context, root, gitDir string) (*Source, error) {
	s := &Source{Root: root, GitDir: gitDir, CommonDir: gitDir, format: "sha1", plain: true}
	if exists(filepath.Join(gitDir, "refs/heads/main")) {
		return s, nil
	}
	if err := os.MkdirAll(gitDir, 0o700); err != nil {
		return nil, err
	}
	err := writeFiles(gitDir, map[string]string{"HEAD": "ref: refs/heads/main\n", "config": s.format.formatConfig(), "objects/": "", "refs/heads/": ""})
	if err != nil {
		return nil, err
	}
	tree, err := s.git().line(ctx, "mktree")
	if err != nil {
		return nil, err
	}
	const who = "Docket <docket@localhost> 0 +0000\n"
	commit, err := s.git().output(ctx, "tree "+tree+"\nauthor "+who+"committer "+who+"\nAn empty folder\n", "hash-object", "-w", "-t", "commit", "--stdin")
	if err != nil {
		return nil, err
	}
	return s, replaceFile(gitDir, filepath.Join(gitDir, "refs/heads/main"), []byte(commit), true)
}
