package engine

import (
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/policy"
)

// PermitChosen asks policy and the budgets about an effect that an agent chose.
// It returns nil, or the refusal.
func (s *State) PermitChosen(a Attempt, effect *event.Effect) *policy.Refusal {
	rules := &s.Plan.Policy
	if limit := s.Plan.Budgets.MaxToolCalls; limit > 0 && s.ToolCalls >= limit {
		return &policy.Refusal{Rule: "budgets.max_tool_calls", Reason: fmt.Sprintf("budgets.max_tool_calls (%d) is used up", limit)}
	}
	if effect.Write != nil {
		if s.Step(a.Task).ReadOnly {
			return &policy.Refusal{Rule: "read_only", Reason: "the step is read_only"}
		}
		if r := rules.AllowWrite(effect.Write.Path); r != nil {
			return r
		}
	}
	if effect.Shell != "" {
		return s.permitShell(effect)
	}
	if effect.Command == nil {
		return nil
	}
	if r := rules.AllowCommand(effect.Command); r != nil {
		return r
	}
	return unpinned(rules, rules.Pins(effect.Command), effect.Scripts)
}

// unpinned refuses a command that names a pinned script, unless found has its digest.
func unpinned(rules *policy.Policy, pins []string, found map[string]string) *policy.Refusal {
	for _, path := range pins {
		switch digest := found[path]; digest {
		case rules.Scripts[path]:
		case "":
			return &policy.Refusal{Rule: "policy.scripts", Advice: "correct its path in policy.scripts, then start a new run",
				Reason: fmt.Sprintf("the pinned script %s is not a file in the tree", path)}
		default:
			return &policy.Refusal{Rule: "policy.scripts", Advice: "review the script and pin its new SHA-256 in policy.scripts, then start a new run",
				Reason: fmt.Sprintf("%s has SHA-256 %s, not the pinned %s", path, digest, rules.Scripts[path])}
		}
	}
	return nil
}

// OpenAttempt returns the open attempt with this number, or nil.
func (s *State) OpenAttempt(number int) *Attempt {
	if i := indexOfAttempt(s.Open, number); i >= 0 {
		return &s.Open[i]
	}
	return nil
}

func (s *State) startEffect(p *event.EffectStarted) error {
	a, err := s.agentAttempt(p.Attempt)
	if err != nil {
		return err
	}
	if p.Number != a.Effects+1 {
		return fmt.Errorf("effect %d follows effect %d", p.Number, a.Effects)
	}
	if p.Refusal == "" {
		if r := s.PermitChosen(*a, &p.Effect); r != nil {
			return r
		}
		a.unfinished = append(a.unfinished, p.Number)
		if runs := p.Effect.Shell != "" || p.Effect.Command != nil; p.Outside || runs && s.porous(*a) {
			a.exposed = append(a.exposed, p.Number)
		}
		s.Exposure.Network = s.Exposure.Network || p.Outside
	}
	a.Effects++
	s.ToolCalls++
	return nil
}

func (s *State) finishEffect(p *event.EffectFinished) error {
	a := s.OpenAttempt(p.Attempt)
	if a == nil || !slices.Contains(a.unfinished, p.Number) {
		return fmt.Errorf("effect %d of attempt %d has no open intent", p.Number, p.Attempt)
	}
	if p.Tree != "" && needObjectID(p.Tree) != nil {
		return errors.New("its tree is not a git object id")
	}
	a.unfinished = slices.DeleteFunc(a.unfinished, func(n int) bool { return n == p.Number })
	return nil
}
