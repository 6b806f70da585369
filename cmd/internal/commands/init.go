package commands

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

func initCommand() command {
	return command{
		name: "init", summary: "Write a first mission.toml for the project that you are in",
		details: "With --methodology, or where runa has a project, it sets up the current folder for\nthat methodology, and adopts runa's settings and artifacts.",
		example: "docket init && docket run --approve\ndocket init --methodology method/manifest.toml",
		flags:   []cli.Flag{textFlag("methodology", "run the protocols of the runa manifest `FILE`")},
		run:     initProject,
	}
}

type initReport struct {
	Mission string `json:"mission"`
	Kind    string `json:"kind"`
}

func initProject(ctx context.Context, c *call) (outcome.Report, error) {
	if c.IsSet("methodology") || exists(runaConfigFile) {
		return initMethodology(c)
	}
	source, err := worktree.Find(ctx, ".")
	if err != nil {
		return nil, err
	}
	content, kind := scaffold(ctx, source)
	path := filepath.Join(source.Root, defaultMission)
	if err := createFile(path, content); err != nil {
		return nil, err
	}
	return initReport{Mission: path, Kind: kind}, nil
}

// createFile writes a file that must not exist yet.
func createFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return usageError("edit it, or move it away to start afresh", "%s exists already", path)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err := errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (r initReport) Print(p *text.Printer) {
	p.Line("Wrote %s (project kind: %s).", r.Mission, r.Kind)
	printNext(p, next{"docket check", "read what it would do"}, next{"docket run --approve", "run it"})
}
