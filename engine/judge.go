package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/policy"
)

// MaxChanges bounds the paths that one step may change, since its outcome lists them all.
const MaxChanges = 250_000

// Fault describes a failure of the task. The message follows its name.
func (s *State) Fault(t Task, class event.Class, hint, format string, args ...any) *event.Failure {
	name := s.Step(t).Name
	message := fmt.Sprintf("%s %q %s", t.Phase, name, fmt.Sprintf(format, args...))
	return &event.Failure{Class: class, Step: name, Message: message, Hint: hint}
}

func (s *State) denial(t Task, r *policy.Refusal) *event.Failure {
	return s.Fault(t, event.PolicyViolation, r.Advice, "denied: %s", r.Reason)
}

// Permit asks policy about an effect of the task. It returns nil, or the refusal.
func (s *State) Permit(t Task, effect *event.Effect) *event.Failure {
	step, rules := s.Step(t), &s.Plan.Policy
	// The operator allowed an agent's command by naming it.
	if effect.Command != nil && step.Agent == nil {
		if r := rules.AllowCommand(effect.Command); r != nil {
			return s.denial(t, r)
		}
	}
	if !slices.Equal(effect.Command, s.Command(t)) || (effect.Write == nil) != (step.Write == nil) ||
		effect.Write != nil && effect.Write.SHA256 != chain.Sum([]byte(step.Write.Content)) {
		return s.Fault(t, event.PolicyViolation, "", "denied: the effect is not the one that the plan declares")
	}
	if effect.Write != nil {
		if r := rules.AllowWrite(effect.Write.Path); r != nil {
			return s.denial(t, r)
		}
		return s.overWriteBudget(t, int64(len(step.Write.Content)))
	}
	if r := unpinned(rules, rules.Pins(effect.Command), effect.Scripts); r != nil {
		return s.denial(t, r)
	}
	return nil
}

// Judge says why the facts in an outcome are not a success, or returns nil.
func (s *State) Judge(a Attempt, p *event.AttemptFinished) *event.Failure {
	command := a.Effect.Command
	class := event.ToolFailure
	if a.Phase == event.Check {
		class = event.EvaluationFailure
	}
	limit := s.Timeout(a)
	late := p.TimedOut || p.DurationMS > limit.Milliseconds()
	switch {
	case late && limit.Milliseconds() < s.stepTimeoutMS(a.Task):
		return s.outOfTime(a.Task)
	case late:
		return s.Fault(a.Task, event.Timeout, "if it needs longer, raise its timeout in the mission", "timed out after %s", limit)
	case len(a.unfinished) > 0:
		return s.Fault(a.Task, class, "", "ended while its effect %d had no outcome", a.unfinished[0])
	case p.Signal != "":
		return s.Fault(a.Task, class, "", "failed: %s was ended by %s", policy.Quote(command), p.Signal)
	case (p.ExitCode == nil) != (len(command) == 0):
		return s.Fault(a.Task, class, "", "has no exit code to go with a command")
	case p.ExitCode != nil && *p.ExitCode != 0:
		return s.Fault(a.Task, class, "", "failed: %s exited with %d", policy.Quote(command), *p.ExitCode)
	case p.MoreChanges != 0 || len(p.Changes) > MaxChanges:
		return s.Fault(a.Task, event.BudgetExceeded, "add its build output to .gitignore, or split the step",
			"changed more than %d paths", MaxChanges)
	}
	var written int64
	for _, change := range p.Changes {
		if f := s.judgeChange(a, change); f != nil {
			return f
		}
		written += min(max(change.Size, 0), s.Plan.Budgets.MaxWriteBytes+1)
	}
	if a.Phase != event.Step {
		return nil
	}
	return cmp.Or(s.overWriteBudget(a.Task, written), s.judgeAgent(a), s.judgeContract(a))
}

func (s *State) judgeChange(a Attempt, c event.Change) *event.Failure {
	switch {
	case c.Op != event.Add && c.Op != event.Modify && c.Op != event.Delete:
		return s.Fault(a.Task, event.PolicyViolation, "", "made an unknown kind of change to %s", c.Path)
	case a.Phase == event.Check && c.Op == event.Add:
		return nil // never part of the result, like the ignored files that a check makes
	case a.Phase == event.Check:
		return s.Fault(a.Task, event.EvaluationFailure, "a check only reads the result: make the change in a step",
			"changed the tracked file %s", c.Path)
	case a.Phase == event.Setup:
		return s.Fault(a.Task, event.PolicyViolation, "setup may make only ignored files: add the path to .gitignore, or make the change in a step",
			"changed %s, which git does not ignore", c.Path)
	case s.Step(a.Task).ReadOnly:
		return s.Fault(a.Task, event.PolicyViolation, "remove read_only from the step", "is read_only but changed %s", c.Path)
	}
	if r := s.Plan.Policy.AllowWrite(c.Path); r != nil {
		return s.Fault(a.Task, event.PolicyViolation, r.Advice, "made a change that was undone: %s", r.Reason)
	}
	return nil
}

func (s *State) overWriteBudget(t Task, size int64) *event.Failure {
	if limit := s.Plan.Budgets.MaxWriteBytes; size > limit {
		return s.Fault(t, event.BudgetExceeded, "raise budgets.max_write_bytes, then start a new run",
			"writes more than budgets.max_write_bytes (%d)", limit)
	}
	return nil
}

// overBudget says why the task may not start, or returns nil.
func (s *State) overBudget(t Task) *event.Failure {
	budgets := &s.Plan.Budgets
	switch {
	case t.Phase == event.Step && !s.steps.nodes[t.Index].begun && s.steps.begun >= budgets.MaxSteps:
		return s.Fault(t, event.BudgetExceeded, "raise budgets.max_steps, then start a new run",
			"would exceed budgets.max_steps (%d)", budgets.MaxSteps)
	case t.Phase == event.Step && s.OutOfRounds(t.Index):
		return s.Fault(t, event.BudgetExceeded, "break the loop, or raise budgets.max_rounds", "would exceed budgets.max_rounds (%d)", budgets.MaxRounds)
	case budgets.MaxDurationMS > 0 && s.SpentMS >= budgets.MaxDurationMS:
		return s.outOfTime(t)
	}
	return nil
}

func (s *State) outOfTime(t Task) *event.Failure {
	return s.Fault(t, event.BudgetExceeded, "raise budgets.max_duration, then start a new run",
		"ran out of budgets.max_duration (%s)", time.Duration(s.Plan.Budgets.MaxDurationMS)*time.Millisecond)
}
