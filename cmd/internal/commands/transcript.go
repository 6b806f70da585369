package commands

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/cmd/internal/transcript"
	"example.com/docket/engine"
	"example.com/docket/engine/runner"
	"github.com/urfave/cli/v3"
)

func transcriptCommand() command {
	return command{
		name: "transcript", args: "RUN", summary: "Print what agents were told, called and printed, as runa's JSON Lines",
		example: "docket transcript last\ndocket transcript last -o transcripts",
		flags:   []cli.Flag{textFlag("output", "write a file for each launch under `DIR`", "o")},
		run:     showTranscript,
	}
}

type transcriptReport struct {
	Files   []string           `json:"files,omitempty"`
	Entries []transcript.Entry `json:"entries,omitempty"`
}

func (r transcriptReport) Print(p *text.Printer) {
	p.Line("Wrote %s.", text.Count(len(r.Files), "transcript"))
}

func readTranscript(h *runner.Home, settings *config.Config, run string) (*transcript.Transcript, error) {
	t := &transcript.Transcript{CopyBlob: h.Ledger.CopyBlob}
	s, err := h.Load(run, t.Add)
	if err == nil {
		t.Deployment = settings.Forge.Deployment(s.Opened.Repository.Path)
	}
	return t, err
}

func showTranscript(ctx context.Context, c *call) (outcome.Report, error) {
	h, run, err := c.findRun()
	if err != nil {
		return nil, err
	}
	settings, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	t, err := readTranscript(h, settings, run)
	var r transcriptReport
	switch {
	case err != nil:
	case c.IsSet("output"):
		r.Files, err = t.Save(c.String("output"))
	case c.json && !c.stream:
		err = t.Entries(func(e transcript.Entry) error { r.Entries = append(r.Entries, e); return nil })
	default:
		out := bufio.NewWriter(os.Stdout)
		if err = errors.Join(t.Entries(func(e transcript.Entry) error { return outcome.WriteJSON(out, e) }), out.Flush()); err == nil {
			err = errStreamed
		}
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// saveTranscripts brings the configured folder up to date. The log has it all, so a fault is only a warning.
func saveTranscripts(h *runner.Home, settings *config.Config, s *engine.State) {
	dir := settings.Transcript.Dir
	if dir == "" || s == nil || s.Work == nil {
		return
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Opened.Repository.Path, dir)
	}
	t, err := readTranscript(h, settings, s.Run)
	if err == nil {
		_, err = t.Save(dir)
	}
	if err != nil {
		warn("transcript.dir: " + err.Error())
	}
}
