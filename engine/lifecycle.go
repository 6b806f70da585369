package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"github.com/bmatcuk/doublestar/v4"
)

// RunIDLength is the number of hex digits in a run's id.
const RunIDLength = 16

func (s *State) open(e event.Event, p *event.RunOpened) error {
	switch {
	case p.Format != event.Format:
		return fmt.Errorf("unknown evidence format %d", p.Format)
	case p.Kind != event.Mission && p.Kind != event.Open && p.Kind != event.Observed:
		return fmt.Errorf("unknown kind of run %q", p.Kind)
	case len(e.Run) != RunIDLength || !chain.IsHex(e.Run):
		return fmt.Errorf("%q is not a run id", e.Run)
	case p.Plan.Plan == nil:
		return errors.New("it has no plan")
	case p.Plan.Open != (p.Kind == event.Open) || p.Plan.Open && p.Base == "" && p.Plan.Writes():
		return errors.New("its kind, its base and its plan disagree")
	}
	if err := firstOf(needBase(p), needSandbox(p.Sandbox), needPlan(p)); err != nil {
		return err
	}
	opened := State{
		Run: e.Run, Opened: p, Plan: p.Plan.Plan, Initiator: e.Actor, OpenedAt: e.Time,
		Status: Running, Tree: p.BaseTree, Sandbox: p.Sandbox,
		approved: len(p.Plan.Grants()) == 0, steps: newGraph(p.Plan.Steps),
	}
	if p.Kind == event.Observed {
		opened.Exposure = event.Exposure{Unconfined: true, Network: true, Edited: true}
	} else if p.Parent != nil {
		opened.Exposure, opened.Authors = p.Parent.Exposure, slices.Clone(p.Parent.Authors)
		opened.Models = slices.Clone(p.Parent.Models)
		for _, name := range p.Parent.Done {
			i, ok := opened.steps.index[name]
			if !ok || p.Plan.Steps[i].Approval != nil {
				return fmt.Errorf("step %q cannot be inherited", name)
			}
			opened.steps.nodes[i].done = true
		}
	}
	opened.steps.recount()
	opened.Exposure.Fixture = opened.Exposure.Fixture || p.Fixture != nil
	opened.addAuthor(e.Actor)
	if *s = opened; p.Kind != event.Observed && s.Plan.HasContracts() {
		s.openWork()
	}
	return nil
}

// needBase lets only a mission's base be required.
func needBase(p *event.RunOpened) error {
	switch id := p.Repository.ID; {
	case p.Kind != event.Mission && id+p.Base+p.BaseTree == "":
		return nil
	case !fs.ValidPath(id) || id == "." || strings.Contains(id, "/"):
		return fmt.Errorf("%q is not a repository id", id)
	}
	return firstOf(needObjectID(p.Base), needObjectID(p.BaseTree))
}

func needPlan(p *event.RunOpened) error {
	if p.Kind != event.Observed {
		return p.Plan.Validate()
	}
	if len(p.Plan.Setup)+len(p.Plan.Steps)+len(p.Plan.Checks) > 0 {
		return errors.New("an observed run has no steps or checks")
	}
	return nil
}

func needSandbox(box event.Sandbox) error {
	if box.Name == "" || box.Name == event.NoSandbox && box.Contains {
		return errors.New("it does not say truly what confines the run")
	}
	return nil
}

func (s *State) requestPause(p *event.PauseRequested) error {
	if err := s.needStatus(Running); err != nil {
		return err
	}
	if p.After == "" {
		s.Pause = &event.PauseRequested{Now: p.Now || s.Pause != nil && s.Pause.Now}
		return nil
	}
	if _, ok := s.steps.index[p.After]; !ok {
		return fmt.Errorf("the plan has no step %q", p.After)
	}
	s.pauseAfter = p.After
	return nil
}

func (s *State) pause() error {
	if err := firstOf(s.needStatus(Running), s.needQuiet()); err != nil {
		return err
	}
	if s.Pause == nil {
		return errors.New("nobody asked for a pause")
	}
	s.Status, s.Pause = Paused, nil
	return nil
}

func (s *State) resume(p *event.RunResumed) error {
	if s.Status != Running && s.Status != Paused && !s.Resting() {
		return s.needStatus(Paused)
	}
	if err := firstOf(s.needQuiet(), needSandbox(p.Sandbox)); err != nil {
		return err
	}
	// Nobody watched the ignored files meanwhile, so the checks start over.
	if p.WorkspaceLost || s.Stage == event.ForChecks {
		s.forgetWorkspace()
	}
	if s.Resting() {
		s.Work.Resting = false
		s.Work.newSitting()
	}
	s.Status, s.Pause, s.Sandbox = Running, nil, p.Sandbox
	return nil
}

// cancel allows open attempts, so that a run can be ended after its runner died
// whatever became of its worktree.
func (s *State) cancel() error {
	if s.Cancel == nil {
		return errors.New("nobody asked to cancel")
	}
	s.Status, s.Question = Cancelled, nil
	return nil
}

func (s *State) fail(p *event.RunFailed) error {
	switch {
	case s.Status == Failed:
		return errors.New("the run has failed already")
	case !p.Failure.Class.Known():
		return fmt.Errorf("unknown failure class %q", p.Failure.Class)
	case s.Failure != nil && s.Failure.Class != p.Failure.Class:
		return fmt.Errorf("the failure was a %s, not a %s", s.Failure.Class, p.Failure.Class)
	}
	if err := s.needQuiet(); err != nil {
		return err
	}
	if s.Work != nil {
		s.Work.Resting = false
	}
	s.Status, s.Failure, s.Question, s.Pause = Failed, &p.Failure, nil, nil
	return nil
}

// noteFailure keeps the first failure, unless a later one forbids repair.
func (s *State) noteFailure(f *event.Failure, outcome *event.AttemptFinished) {
	if s.Failure == nil || s.Failure.Class.Repairable() && !f.Class.Repairable() {
		s.Failure, s.FailedOutcome = f, outcome
	}
}

// The reasons for which a failed run cannot be repaired.
var (
	ErrNotRepairable = errors.New("cannot be repaired")
	ErrRepairBudget  = errors.New("budgets.max_repairs is used up")
)

// Repairable returns nil if a repair may follow, and otherwise why not.
func (s *State) Repairable() error {
	switch {
	case s.Status != Failed:
		return s.needStatus(Failed)
	case !s.Failure.Class.Repairable():
		return fmt.Errorf("a %s %w", s.Failure.Class, ErrNotRepairable)
	case s.Repairs >= s.Plan.Budgets.MaxRepairs:
		return fmt.Errorf("%w: it allows %d", ErrRepairBudget, s.Plan.Budgets.MaxRepairs)
	}
	return nil
}

func (s *State) repair() error {
	if err := s.Repairable(); err != nil {
		return err
	}
	s.sendBack()
	s.Status, s.Failure, s.FailedOutcome = Paused, nil, nil
	s.Repairs++
	return nil
}

func (s *State) complete(p *event.RunCompleted) error {
	if err := firstOf(s.needWorking(), s.needQuiet(), s.needTree(p.Tree)); err != nil {
		return err
	}
	switch {
	case s.Plan.Open:
		return errors.New("an open run rests, and never completes")
	case s.steps.left > 0:
		return fmt.Errorf("%d of its steps are not done", s.steps.left)
	case s.ChecksPassed < len(s.Plan.Checks):
		return fmt.Errorf("check %q has not passed on the result tree", s.Plan.Checks[s.ChecksPassed].Name)
	}
	for i, output := range p.Outputs {
		declared := slices.ContainsFunc(s.Plan.Outputs, func(pattern string) bool { return isOutput(pattern, output.Path) })
		if !declared || !fs.ValidPath(output.Path) || output.Size < 0 || i > 0 && output.Path <= p.Outputs[i-1].Path {
			return fmt.Errorf("output %q is undeclared, repeated or out of order", output.Path)
		}
	}
	if pattern, missing := MissingOutput(s.Plan.Outputs, p.Outputs); missing {
		return fmt.Errorf("no output matches %q", pattern)
	}
	s.Status, s.Outputs = Completed, p.Outputs
	return nil
}

// MissingOutput returns the first pattern that no output matches.
func MissingOutput(patterns []string, outputs []event.Output) (string, bool) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(outputs, func(o event.Output) bool { return isOutput(pattern, o.Path) }) {
			return pattern, true
		}
	}
	return "", false
}

// isOutput reports whether pattern names the file, or a folder that holds it.
func isOutput(pattern, path string) bool {
	return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
}
