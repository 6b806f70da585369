package commands

import (
	"context"
	"path/filepath"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
)

func backupCommand() command {
	return command{
		name: "backup", args: "DIR", summary: "Copy the ledger, the recorded trees and the keys to a new folder",
		details: "It is consistent while runs are live. The folder is a DOCKET_HOME of its own: to restore,\npoint DOCKET_HOME at a copy of it.",
		example: "docket backup /mnt/backups/docket-$(date +%F)",
		run: func(ctx context.Context, c *call) (outcome.Report, error) {
			h, err := c.home()
			if err != nil {
				return nil, err
			}
			dir, err := filepath.Abs(c.arg(0))
			if err == nil {
				err = h.Backup(ctx, dir)
			}
			if err != nil {
				return nil, err
			}
			return backupReport{dir}, nil
		},
	}
}

type backupReport struct {
	Dir string `json:"dir"`
}

func (r backupReport) Print(p *text.Printer) {
	p.Line("Backed up to %s. It holds your signing keys, so keep it private.", r.Dir)
	p.Line("To restore, point DOCKET_HOME at a copy of it.")
}
