package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/verifier"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/runner"
	"example.com/docket/missions/document"
	"example.com/docket/policy/redact"
	"example.com/docket/worktree"
	"github.com/urfave/cli/v3"
)

var problemExits = map[runner.Kind]outcome.Exit{
	runner.BadInput: outcome.Usage,
	runner.Blocked:  outcome.Unfinished,
	runner.Denied:   outcome.No,
	runner.Unable:   outcome.Unable,
}

// classify gives an error its exit code. What is not known to be the user's
// mistake, or an answer, is a fault.
func classify(ctx context.Context, err error) *outcome.Error {
	if err == nil {
		return nil
	}
	if e := verifier.Classify(err); e != nil {
		return e
	}
	if p, ok := errors.AsType[*runner.Problem](err); ok {
		return outcome.Wrap(problemExits[p.Kind], p.Code, err)
	}
	switch {
	case ctx.Err() != nil:
		return &outcome.Error{Exit: outcome.Interrupted, Code: "interrupted", Message: "interrupted"}
	case runner.IsDamage(err):
		damage := outcome.Wrap(outcome.Damaged, "evidence_damaged", err)
		damage.Hint = cmp.Or(damage.Hint, "keep a copy of DOCKET_HOME as it is, then restore a backup or use an exported bundle")
		return damage
	case is[*document.Error](err), is[provider.Faults](err):
		return outcome.Wrap(outcome.Usage, "invalid_file", err)
	case is[*runner.UncommittedWork](err):
		return outcome.Wrap(outcome.Usage, "uncommitted_work", err)
	case is[*runner.EditsFound](err):
		return outcome.Wrap(outcome.Unfinished, "worktree_edited", err)
	case is[*worktree.InputError](err), is[*redact.SecretError](err):
		return outcome.Wrap(outcome.Usage, "bad_input", err)
	}
	// Only the parser's own errors have these exact types; a child's ExitError may be wrapped.
	if _, fromParser := err.(cli.ExitCoder); fromParser { //nolint:errorlint // see above
		return outcome.Wrap(outcome.Usage, "usage", err)
	}
	fault := outcome.Wrap(outcome.Unable, "fault", err)
	fault.Hint = cmp.Or(fault.Hint, faultHint(err))
	return fault
}

func faultHint(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "free some disk space, then try again; nothing recorded was lost"
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return "make that path writable, then try again; nothing recorded was lost"
	}
	return "`docket doctor` checks git, the sandbox and the ledger"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
