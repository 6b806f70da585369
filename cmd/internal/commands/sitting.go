package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
)

// options reads the sitting flags. digest gives that of the plan in question.
func (c *call) options(digest func() string) (runner.Options, error) {
	o := runner.Options{Sandbox: c.String("sandbox"), PauseAfter: c.String("pause-after")}
	if c.Bool("approve") {
		o.Approve = event.ViaFlag
	}
	if approved := strings.TrimPrefix(strings.ToLower(c.String("approve-plan")), "sha256:"); c.IsSet("approve-plan") {
		if actual := digest(); approved != actual {
			return o, &outcome.Error{
				Exit: outcome.Usage, Code: "plan_changed",
				Message: fmt.Sprintf("the plan's digest is %s, not the approved %s", actual, approved),
				Hint:    "read the plan with `docket check`, then approve the digest that it prints",
			}
		}
		o.Approve = event.ViaDigest
	}
	return o, c.exclusive("approve", "approve-plan")
}

// A turn carries a run on until it stops.
type turn func(*runner.Home, runner.Resumption) (*engine.State, error)

// sit takes the first turn, and at a terminal as many more as the person's answers allow.
func (c *call) sit(ctx context.Context, o runner.Resumption, take turn) (outcome.Report, error) {
	h, notify, err := c.notifyingHome(ctx)
	if err != nil {
		return nil, err
	}
	defer notify()
	agents, err := c.catalog(ctx)
	if err != nil {
		return nil, err
	}
	// Losing the reader of its progress must not stop a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	for {
		progress := c.newProgress()
		o.Observer, o.FinishFirst = progress, finishFirst(ctx)
		o.Agents = agents
		s, err := take(h, o)
		progress.close()
		c.transcribe(s)
		if s == nil {
			return nil, err
		}
		run := s.Run
		take = func(h *runner.Home, o runner.Resumption) (*engine.State, error) { return h.Resume(ctx, run, o) }
		again := false
		if c.canAsk() && ctx.Err() == nil {
			o, again, err = c.askHowToGoOn(ctx, h, s, o, err)
		}
		if !again {
			return c.conclude(ctx, h, run, s, err)
		}
	}
}

// askHowToGoOn puts to the person whatever stopped the run, and returns how to resume.
func (c *call) askHowToGoOn(ctx context.Context, h *runner.Home, s *engine.State, o runner.Resumption, err error) (_ runner.Resumption, again bool, _ error) {
	if edits, ok := errors.AsType[*runner.EditsFound](err); ok {
		choices := map[rune]runner.EditsChoice{'a': runner.Adopt, 's': runner.SetAside}
		o.Edits = choices[ask(ctx, edits.Error(), "adopt them as your own change", "set them aside", "quit")]
		return o, o.Edits != "", err
	}
	if err != nil || s.Question == nil {
		return o, false, err
	}
	p := text.NewPrinter(os.Stderr)
	if err := printQuestion(ctx, p, h, s); err != nil {
		return o, false, err
	}
	reply := runner.Reply{Via: event.ViaPrompt, Seen: &s.Question.Subject, Granted: true}
	if s.Question.FromAgent {
		if reply.Reason = askFreely(ctx, "Your answer, or nothing for later: "); reply.Reason == "" {
			return o, false, nil
		}
	} else if choice := ask(ctx, s.Question.Text, "yes", "no", "later"); choice == 'l' {
		return o, false, nil
	} else if choice == 'n' {
		reply.Granted = false
	}
	_, err = h.Answer(s.Run, reply)
	return runner.Resumption{Options: runner.Options{Sandbox: o.Sandbox}}, err == nil, err
}

// conclude reports where a sitting left its run.
func (c *call) conclude(ctx context.Context, h *runner.Home, run string, s *engine.State, err error) (outcome.Report, error) {
	interrupted := ctx.Err() != nil
	if err != nil {
		// A failed commit leaves the runner's state ahead of the ledger.
		var loadErr error
		if s, loadErr = h.Load(run, nil); loadErr != nil {
			return nil, err
		}
	}
	report := newRunReport(context.WithoutCancel(ctx), h, s)
	if err != nil && !interrupted {
		failure := classify(ctx, err)
		if failure.Exit == outcome.Unable && !s.Status.Finished() {
			failure.Hint += fmt.Sprintf("\nthen go on with `docket resume %s`", run)
		}
		return briefReport{report.View}, failure
	}
	if s.Resting() {
		return restingReport(report)
	}
	return report, ending(&report.View)
}

// ending is the error, if any, with which a command that left the run so exits.
func ending(v *runner.View) error {
	e := &outcome.Error{Exit: outcome.Unfinished, Code: "run_" + string(v.State), Message: fmt.Sprintf("run %s is %s", v.Run, v.State)}
	if moves := nextMoves(v); len(moves) > 0 {
		e.Hint = fmt.Sprintf("%s with `%s`", moves[0].purpose, moves[0].command)
	}
	switch v.State {
	case engine.Completed:
		return nil
	case engine.Failed:
		e.Exit, e.Code, e.Message = outcome.No, string(v.Failure.Class), v.Failure.Message
		if v.Failure.Hint != "" {
			e.Hint = v.Failure.Hint
		}
	case engine.Cancelled:
		e.Exit, e.Message = outcome.No, fmt.Sprintf("run %s was cancelled by %s", v.Run, v.Cancelled.By)
		if v.Cancelled.Reason != "" {
			e.Message += ": " + v.Cancelled.Reason
		}
	case engine.Interrupted:
		e.Exit = outcome.Interrupted
	case engine.Waiting:
		e.Message = fmt.Sprintf("run %s %s", v.Run, waitingFor(v))
	}
	return e
}

func waitingFor(v *runner.View) string {
	switch q := v.Question; {
	case v.Resting:
		return "rests: no step was left to start"
	case q == nil:
		return fmt.Sprintf("waits to be settled: %s did not succeed, and may have had effects outside the sandbox", runner.SomeOf(v.Unsettled))
	case q.FromAgent:
		return fmt.Sprintf("has a question from the agent of step %q: %s", q.Step, q.Text)
	case q.Step == "":
		return "needs approval to " + strings.Join(q.Grants, "; ")
	default:
		return fmt.Sprintf("needs approval of step %q: %s", q.Step, q.Text)
	}
}
