package engine

import (
	"errors"
	"fmt"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// observe holds the rules of a run that Docket only watches. Nothing in it is
// scheduled, checked or rolled back.
func (s *State) observe(e event.Event) error {
	switch p := e.Data.(type) {
	case *event.PromptObserved, *event.ResultObserved, *event.TerminalOpened, *event.TerminalObserved, *event.TerminalClosed:
	case *event.TerminalDropped:
		if p.Through < 1 || p.Through >= e.Seq {
			return fmt.Errorf("it drops output through event %d, which is not an earlier one", p.Through)
		}
	case *event.CallObserved:
		if v := p.Verdict; v != "" && v != event.Allow && v != event.Ask && v != event.Deny {
			return fmt.Errorf("unknown verdict %q", v)
		}
		s.ToolCalls++
	case *event.TreeObserved:
		if s.Opened.Base == "" {
			return errors.New("the run has no base")
		}
		if err := needObjectID(p.Tree); err != nil {
			return err
		}
		s.Tree = p.Tree
	case *event.RunCompleted:
		if err := s.needTree(p.Tree); err != nil {
			return err
		}
		if len(p.Outputs) > 0 {
			return errors.New("an observed run attests no outputs")
		}
		s.Status = Completed
	case *event.CancelRequested:
		s.Cancel = &Cancellation{By: e.Actor, Reason: p.Reason}
	case *event.RunCancelled:
		return s.cancel()
	default:
		return errors.New("it has no place in an observed run")
	}
	return nil
}

// Skim gives an observed run the state that appending to it needs, from its first
// and last lines alone, so that a hook costs the same however long the conversation.
// Tree and the counts stay as they opened: to end the run or record a tree, replay it.
func Skim(first, last []byte) (*State, error) {
	s := new(State)
	e, err := Read(chain.Head{}, first)
	if err == nil {
		err = Apply(s, e)
	}
	if err != nil {
		return nil, err
	}
	tip, err := chain.Parse(last)
	if err != nil || s.Opened.Kind != event.Observed {
		return nil, &chain.Error{Seq: tip.Seq, Reason: "it is not the end of an observed run"}
	}
	s.Head, s.UpdatedAt = chain.Head{Seq: tip.Seq, Hash: chain.Sum(last)}, tip.Time
	switch tip.Type {
	case (*event.RunCompleted)(nil).Type():
		s.Status = Completed
	case (*event.RunCancelled)(nil).Type():
		s.Status = Cancelled
	}
	return s, nil
}
