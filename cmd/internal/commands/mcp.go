package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine/event"
	"example.com/docket/engine/mcpserver"
	"example.com/docket/engine/runner"
	"example.com/docket/policy/sandbox"
	"github.com/urfave/cli/v3"
)

func mcpCommand() command {
	return command{
		name: "mcp", summary: "Serve a protocol's outputs as MCP tools, on standard input and output",
		details: "An output is validated before it is written. With --session, the agent also picks up\nand advances steps. In a sandbox, this only relays to the runner.",
		example: "docket mcp --protocol review --work-unit login\ndocket mcp --session",
		flags: []cli.Flag{
			textFlag("protocol", "offer the outputs of the protocol `NAME`"),
			switchFlag("session", "offer those of each ready protocol in turn"),
			unitFlag(),
		},
		run: serveMCP,
	}
}

func serveMCP(ctx context.Context, c *call) (outcome.Report, error) {
	if door := os.Getenv(sandbox.DoorVariable); door != "" {
		return nil, relay(ctx, door)
	}
	if c.IsSet("protocol") == c.Bool("session") {
		return nil, usageError("add --protocol NAME or --session", "mcp takes exactly one of --protocol and --session")
	}
	if dir := os.Getenv("RUNA_WORKING_DIR"); dir != "" {
		if err := os.Chdir(dir); err != nil {
			return nil, usageError("set it to the project's folder", "RUNA_WORKING_DIR: %v", err)
		}
	}
	m, err := loadContracts("")
	if err != nil {
		return nil, err
	}
	if !m.plan.Open {
		return nil, usageError("its steps get a server from `docket run`, through RUNA_MCP_CONFIG", "mission %q names no methodology", m.plan.Name)
	}
	settings, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	p, err := c.project(ctx, m, false)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	defer saveTranscripts(c.opened, settings, p.State())
	service := runner.Service{Job: event.Job{Step: c.String("protocol"), Unit: c.String("work-unit")}}
	if path := os.Getenv(runner.ReceiptVariable); path != "" {
		service.Advanced = func(answer mcpserver.Advance) error {
			return runner.WriteReceipt(filepath.Dir(path), filepath.Base(path), answer)
		}
	}
	if err := p.Serve(ctx, service, os.Stdin, nopCloser{os.Stdout}); err != nil && ctx.Err() == nil {
		return nil, err
	}
	return nil, errStreamed
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// relay joins standard input and output to the runner, which knows what this attempt may do.
func relay(ctx context.Context, door string) error {
	conn, err := sandbox.Dial(door)
	if err != nil {
		return fmt.Errorf("reach the runner: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // if the runner is gone, reading from it ends too
		_ = conn.CloseWrite()
	}()
	if _, err := io.Copy(os.Stdout, conn); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return errStreamed
}
