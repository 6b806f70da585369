package engine

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"example.com/docket/engine/event"
	"github.com/bmatcuk/doublestar/v4"
)

// wantedStage returns what the workspace must be prepared for next, or "" if the
// plan needs no more commands.
func (s *State) wantedStage() event.Stage {
	switch {
	case s.steps.left > 0 || s.Plan.Open:
		return event.ForSteps
	case len(s.Plan.Checks) > 0:
		return event.ForChecks
	}
	return ""
}

func (s *State) forgetWorkspace() {
	s.Stage, s.setupDone, s.ChecksPassed, s.LeftByChecks = "", 0, 0, ""
}

func (s *State) prepare(p *event.WorkspacePrepared) error {
	if err := firstOf(s.needWorking(), s.needQuiet(), s.needTree(p.Tree)); err != nil {
		return err
	}
	if p.Stage == "" || p.Stage != s.wantedStage() {
		return fmt.Errorf("the run is not at its %s", p.Stage)
	}
	for _, carried := range p.Carry {
		if !slices.ContainsFunc(s.Plan.Carry, func(entry string) bool {
			return path.Clean(entry) == carried.Path || doublestar.MatchUnvalidated(path.Clean(entry), carried.Path)
		}) {
			return fmt.Errorf("the plan does not carry %q", carried.Path)
		}
	}
	s.forgetWorkspace()
	s.Stage = p.Stage
	return nil
}

func (s *State) addAuthor(name string) {
	if !slices.Contains(s.Authors, name) {
		s.Authors = append(s.Authors, name)
	}
}

func (s *State) adopt(actor string, p *event.ChangeAdopted) error {
	if err := firstOf(s.needQuiet(), needObjectID(p.Tree)); err != nil {
		return err
	}
	if s.Tree == "" {
		return errors.New("the run has no tree")
	}
	switch p.Origin {
	case event.Uncommitted, event.Edits:
		s.Exposure.Edited = true
		s.addAuthor(actor)
	case event.Fork, event.Rebase:
		if s.Opened.Parent == nil || s.Head.Seq != 1 {
			return errors.New("a parent's change comes only right after the opening that names the parent")
		}
	default:
		return fmt.Errorf("unknown origin %q", p.Origin)
	}
	s.withdrawApprovals()
	if s.Stage == event.ForChecks {
		s.forgetWorkspace()
	}
	s.Tree = p.Tree
	return nil
}
