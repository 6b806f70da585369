package commands

import (
	"bufio"
	"context"
	"errors"
	"io"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/export/keys"
	"example.com/docket/ledger/merkle"
	"github.com/urfave/cli/v3"
)

func checkpointCommand() command {
	return command{
		name: "checkpoint", summary: "Print the signed head of the log of runs",
		details: "Whoever keeps it can later tell if a run was removed or rewritten: see verify --checkpoint.",
		example: "docket checkpoint > kept.txt",
		flags:   []cli.Flag{textFlag("log", "also write the log's entries to `FILE`"), signWithFlag()},
		run:     signCheckpoint,
	}
}

type checkpointReport struct {
	merkle.Checkpoint
	Note string `json:"checkpoint"`
	// VerifierKey is the signing key as witnesses take it.
	VerifierKey string `json:"verifier_key"`
}

func signCheckpoint(_ context.Context, c *call) (outcome.Report, error) {
	key, err := c.signer()
	if err != nil {
		return nil, err
	}
	h, err := c.createHome()
	if err != nil {
		return nil, err
	}
	var r checkpointReport
	sign := func(w io.Writer) error {
		leaves := bufio.NewWriter(w)
		head, note, err := evidence.Checkpoint(h, key, leaves)
		r.Checkpoint, r.Note = head, string(note)
		return errors.Join(err, leaves.Flush())
	}
	if c.IsSet("log") {
		_, err = writeOutput(c.String("log"), "log.jsonl", sign)
	} else {
		err = sign(io.Discard)
	}
	if err == nil {
		r.VerifierKey, err = r.Checkpoint.VerifierKey(keys.Public(key))
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r checkpointReport) Print(p *text.Printer) { p.Block("", r.Note) }
