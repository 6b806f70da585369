package engine

import (
	"errors"
	"fmt"
	"slices"

	"example.com/docket/engine/event"
	"example.com/docket/policy"
)

// watched is what an attempt's agent programs were given, and were seen to do.
type watched struct {
	dir   string
	hosts []string
	// breach is policy's objection to the first command that ran without its leave.
	breach *policy.Refusal
}

// watch folds the events of agent programs and of the gateway's proxy.
func (s *State) watch(payload event.Payload) error {
	switch p := payload.(type) {
	case *event.ProgramLaunched:
		return s.launchProgram(p)
	case *event.ProgramAttached:
		_, err := s.programAttempt(p.Attempt)
		return err
	case *event.CallObserved:
		return s.observeCall(p)
	case *event.ResultObserved:
		_, err := s.programAttempt(p.Attempt)
		return err
	case *event.ConnectionRequested:
		return s.connect(p)
	}
	return errors.New("it has no place in a run")
}

func (s *State) launchProgram(p *event.ProgramLaunched) error {
	a, err := s.agentAttempt(p.Attempt)
	switch {
	case err != nil:
		return err
	case a.How == event.Mediated:
		return fmt.Errorf("attempt %d is said to be mediated, and a program's actions are not", p.Attempt)
	case p.Dir == "":
		return errors.New("it names no folder")
	case s.Opened.Fixture != nil && !p.Recorded:
		return errors.New("under a fixture, no model call may go unseen")
	}
	a.dir, a.hosts = p.Dir, slices.Concat(a.hosts, p.Hosts)
	s.Exposure.Network = s.Exposure.Network || len(p.Hosts) > 0
	if !slices.ContainsFunc(s.Programs, func(q *event.ProgramLaunched) bool {
		return q.Agent == p.Agent && q.Recorded == p.Recorded && slices.Equal(q.Holds, p.Holds) && slices.Equal(q.Hosts, p.Hosts)
	}) {
		s.Programs = append(s.Programs, p)
	}
	return nil
}

func (s *State) programAttempt(number int) (*Attempt, error) {
	a, err := s.agentAttempt(number)
	if err == nil && a.dir == "" {
		err = fmt.Errorf("attempt %d has launched no program", number)
	}
	return a, err
}

// observeCall holds a verdict to the policy. A call with none was not put to
// policy, and fails the attempt if policy would have refused its command.
func (s *State) observeCall(p *event.CallObserved) error {
	a, err := s.programAttempt(p.Attempt)
	if err != nil {
		return err
	}
	effect := event.Effect{Shell: p.Command, Dir: a.dir, Scripts: p.Scripts}
	switch p.Verdict {
	case event.Deny:
	case event.Allow:
		if r := s.PermitChosen(*a, &effect); r != nil {
			return r
		}
	case "":
		if a.breach == nil {
			a.breach = s.permitShell(&effect)
		}
	default:
		return fmt.Errorf("the verdict %q has no place in an attempt", p.Verdict)
	}
	s.ToolCalls++
	return nil
}

func (s *State) permitShell(effect *event.Effect) *policy.Refusal {
	if effect.Shell == "" {
		return nil
	}
	rules := &s.Plan.Policy
	facts, r := rules.AllowShell(effect.Shell, effect.Dir)
	if r != nil {
		return r
	}
	return unpinned(rules, rules.ShellPins(facts), effect.Scripts)
}

// Breach is the failure of an attempt whose program ran what policy does not allow, or nil.
func (s *State) Breach(a Attempt) *event.Failure {
	if a.breach == nil {
		return nil
	}
	return s.Fault(a.Task, event.PolicyViolation, a.breach.Advice, "ran a command without leave: %s", a.breach.Reason)
}

func (s *State) connect(p *event.ConnectionRequested) error {
	a := s.OpenAttempt(p.Attempt)
	if a == nil {
		return fmt.Errorf("attempt %d has no open intent", p.Attempt)
	}
	if r := policy.AllowHost(slices.Concat(s.Step(a.Task).Network, a.hosts), p.Host, p.Port); p.Allowed && r != nil {
		return r
	}
	return nil
}
