package worktree

import (
	"context"
	"os"
	"path/filepath"
)

// MakeEmpty makes dir a repository with one empty commit, unless dir exists.
func MakeEmpty(ctx context.Context, dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir))
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	g := userGit(draft).withEnv("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1").withConfig("user.name=Docket", "user.email=docket@localhost")
	for _, args := range [][]string{{"init", "--template="}, {"commit", "--allow-empty", "--message=Nothing"}} {
		if _, err := g.line(ctx, args...); err != nil {
			return err
		}
	}
	// Of two processes that race, the second finds the folder there.
	if err := os.Rename(draft, dir); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}
