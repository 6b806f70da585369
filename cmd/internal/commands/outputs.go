package commands

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func outputsCommand() command {
	return command{
		name: "outputs", args: "RUN", summary: "List the built files and artifacts that a run attests, or write them to a folder",
		example: "docket outputs last -o release",
		flags:   []cli.Flag{textFlag("output", "write them under `DIR`", "o")},
		run:     saveOutputs,
	}
}

type outputsReport struct {
	runner.View
	Outputs []event.Output `json:"outputs"`
	Dir     string         `json:"dir,omitempty"`
}

func saveOutputs(_ context.Context, c *call) (outcome.Report, error) {
	h, s, err := c.loadRun(nil)
	if err != nil {
		return nil, err
	}
	report := outputsReport{View: h.View(s.Summary()), Outputs: slices.Concat(s.Outputs, artifactFiles(s)), Dir: c.String("output")}
	if report.Dir == "" {
		return report, nil
	}
	if err := os.MkdirAll(report.Dir, 0o777); err != nil {
		return nil, usageError("name a folder that you can write to", "%v", err)
	}
	root, err := os.OpenRoot(report.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, output := range report.Outputs {
		if err := saveOutput(h, root, output); err != nil {
			return nil, fmt.Errorf("write %s: %w", output.Path, err)
		}
	}
	return report, nil
}

// saveOutput gives the file its name only once its hash has been checked.
func saveOutput(h *runner.Home, root *os.Root, output event.Output) error {
	mode := fs.FileMode(0o666)
	if output.Executable {
		mode = 0o777
	}
	if err := root.MkdirAll(path.Dir(output.Path), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(output.Path), fmt.Sprintf(".docket-%d", os.Getpid()))
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = h.Ledger.CopyBlob(f, output.SHA256)
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(draft, output.Path)
	}
	if err != nil {
		_ = root.Remove(draft)
	}
	return err
}

func (r outputsReport) Print(p *text.Printer) {
	if len(r.Outputs) == 0 {
		p.Line("Run %s is %s and has no outputs.", r.Run, stateWord(r.State))
		return
	}
	for _, output := range r.Outputs {
		p.Line("%s  %s", output.SHA256, path.Join(r.Dir, output.Path))
	}
}
