package commands

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine/event"
	"example.com/docket/policy"
)

// describeEvent says in one line what an event records, beyond its type.
func describeEvent(e event.Event) string {
	switch p := e.Data.(type) {
	case *event.RunOpened:
		if p.Kind == event.Open {
			return fmt.Sprintf("%s opened %q in %s", e.Actor, p.Plan.Name, p.Repository.Path)
		}
		return fmt.Sprintf("%s opened %q on %s, sandbox %s", e.Actor, p.Plan.Name, text.Short(p.Base), p.Sandbox.Name)
	case *event.TerminalOpened:
		return policy.Quote(p.Command) + ", unconfined"
	case *event.TerminalObserved:
		return "at " + text.Duration(p.AtMS)
	case *event.TerminalDropped:
		return fmt.Sprint("output through event ", p.Through)
	case *event.TerminalClosed:
		return fmt.Sprint("exit code ", p.ExitCode)
	case *event.RunResumed:
		return fmt.Sprintf("by %s, sandbox %s", e.Actor, p.Sandbox.Name)
	case *event.RunFailed:
		return fmt.Sprintf("%s: %s", p.Failure.Class, p.Failure.Message)
	case *event.RunCompleted:
		return fmt.Sprintf("tree %s, %s", text.Short(p.Tree), text.Count(len(p.Outputs), "output"))
	case *event.RunRepaired, *event.PauseRequested:
		return "by " + e.Actor
	case *event.CancelRequested:
		return strings.TrimSuffix("by "+e.Actor+": "+p.Reason, ": ")
	case *event.WorkspacePrepared:
		return strings.TrimSuffix(fmt.Sprintf("for the %s, at tree %s", p.Stage, text.Short(p.Tree)), ", at tree ")
	case *event.ChangeAdopted:
		return fmt.Sprintf("%s adopted %s (%s)", e.Actor, text.Count(len(p.Changes)+p.MoreChanges, "changed file"), p.Origin)
	case *event.ChangeSetAside:
		return fmt.Sprintf("%s set aside %s", e.Actor, text.Count(len(p.Changes)+p.MoreChanges, "changed file"))
	case *event.AttemptStarted:
		return fmt.Sprintf("attempt %d, %s %q: %s", p.Attempt, p.Phase, p.Step, describeEffect(&p.Effect))
	case *event.AttemptFinished:
		return fmt.Sprintf("attempt %d %s: %s", p.Attempt, p.Result, outcomeNote(p))
	case *event.EffectRefused:
		return p.Failure.Message
	case *event.PacketGiven:
		return fmt.Sprintf("attempt %d gives %s %s", p.Attempt, p.Agent, text.Count(len(p.Files), "file"))
	case *event.ModelCalled:
		return fmt.Sprintf("attempt %d calls %s, model %s", p.Attempt, p.Provider, p.Model)
	case *event.ModelAnswered:
		return strings.TrimSuffix(fmt.Sprintf("HTTP %d, %s, %d tokens in and %d out, %s", p.Status, text.Duration(p.DurationMS), p.InputTokens, p.OutputTokens, p.Fault), ", ")
	case *event.ProviderDropped:
		return fmt.Sprintf("going on without %s: %s", p.Name, p.Message)
	case *event.EffectStarted:
		return strings.TrimRight(fmt.Sprintf("attempt %d calls %s: %s", p.Attempt, p.Tool, cmp.Or(p.Refusal, describeEffect(&p.Effect))), ": ")
	case *event.EffectFinished:
		return fmt.Sprintf("attempt %d, effect %d: %s", p.Attempt, p.Number, text.Duration(p.DurationMS))
	case *event.CallObserved:
		return strings.Join(strings.Fields(fmt.Sprint(p.Verdict, " ", p.Tool, " ", p.Command)), " ")
	case *event.ProgramLaunched:
		return fmt.Sprintf("attempt %d starts %s, holding %s", p.Attempt, policy.Quote(p.Command), cmp.Or(strings.Join(p.Holds, ", "), "no credential"))
	case *event.ProgramAttached:
		return fmt.Sprintf("attempt %d: %s %s", p.Attempt, cmp.Or(p.Name, p.Agent), p.Version)
	case *event.ConnectionRequested:
		return fmt.Sprintf("attempt %d, %s: %s", p.Attempt, policy.HostEntry(p.Host, p.Port), map[bool]string{true: "allowed", false: "refused"}[p.Allowed])
	case *event.ResultObserved:
		return p.Tool
	case *event.TreeObserved:
		return fmt.Sprintf("tree %s, %s", text.Short(p.Tree), text.Count(len(p.Changes)+p.MoreChanges, "changed file"))
	case *event.SettlementRequested:
		return fmt.Sprintf("attempt %d may have reached the outside", p.Attempt)
	case *event.AttemptSettled:
		return fmt.Sprintf("%s settled attempt %d: %s", e.Actor, p.Attempt, p.As)
	case *event.ApprovalRequested:
		return "for " + describeSubject(p.Subject)
	case *event.ApprovalGranted:
		return e.Actor + " approved " + describeSubject(p.Subject)
	case *event.ApprovalRejected:
		return e.Actor + " rejected " + describeSubject(p.Subject)
	}
	return describeWork(e)
}

func describeEffect(effect *event.Effect) string {
	if effect.Write != nil {
		return "write " + effect.Write.Path
	}
	return cmp.Or(effect.Shell, policy.Quote(effect.Command))
}

func describeSubject(s event.Subject) string {
	if s.Step == "" {
		return "the plan"
	}
	return fmt.Sprintf("step %q", s.Step)
}

// outcomeNote lists what is worth knowing about how an attempt ended.
func outcomeNote(p *event.AttemptFinished) string {
	notes := []string{text.Duration(p.DurationMS)}
	switch {
	case p.StoppedBy == event.ByCrash:
		notes = []string{"its runner died"}
	case p.StoppedBy != "":
		notes = append(notes, "stopped by "+string(p.StoppedBy))
	case p.TimedOut:
		notes = append(notes, "timed out")
	case p.ExitCode != nil && *p.ExitCode != 0:
		notes = append(notes, fmt.Sprintf("exit %d", *p.ExitCode))
	}
	if changed := len(p.Changes) + p.MoreChanges; changed > 0 && p.Result == event.Succeeded {
		notes = append(notes, text.Count(changed, "file")+" changed")
	} else if changed > 0 {
		notes = append(notes, text.Count(changed, "change")+" undone")
	}
	if p.Stdout != nil && p.Stdout.Omitted > 0 || p.Stderr != nil && p.Stderr.Omitted > 0 {
		notes = append(notes, "output truncated")
	}
	return strings.Join(notes, ", ")
}
