package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// A Scope is what an approval was about.
type Scope string

// An approval of the plan allows work to start, and says nothing of its result.
const (
	OfPlan        Scope = "the plan"
	OfResult      Scope = "the result"
	OfEarlierTree Scope = "an earlier tree"
)

// ScopeOf returns what a was about, in the run as it now stands.
func ScopeOf(s *engine.State, a engine.Approval) Scope {
	switch {
	case a.Step == "":
		return OfPlan
	case a.Tree == s.Tree:
		return OfResult
	}
	return OfEarlierTree
}

// An Approval is a person's answer, yes or no.
type Approval struct {
	engine.Approval
	Granted bool  `json:"granted"`
	Of      Scope `json:"of"`
	// Withdrawn means that a person's edits came later, so it was asked again.
	Withdrawn bool   `json:"withdrawn,omitzero"`
	Question  string `json:"question"`
	Reason    string `json:"reason,omitempty"`
	// Own means that the answer was recorded under the name that started the run.
	Own bool `json:"by_initiator"`
}

// Answer says what the person did.
func (a Approval) Answer() string {
	if !a.Granted {
		return "rejected " + string(a.Of)
	}
	if a.Withdrawn {
		return "approved " + string(a.Of) + ", withdrawn by later edits"
	}
	return "approved " + string(a.Of)
}

// An Intervention is something else that a person did to the run.
type Intervention struct {
	At   time.Time `json:"at"`
	By   string    `json:"by"`
	What string    `json:"what"`
}

func (r *Run) addPeople(s *engine.State, log *Log) {
	questions := map[string]string{"": "Allow what this mission asks for?"}
	for _, step := range s.Plan.Steps {
		if step.Approval != nil {
			questions[step.Name] = clip(step.Approval.Question)
		}
	}
	answer := func(e event.Event, p *event.Answer, granted bool) {
		a := engine.Approval{Subject: p.Subject, By: e.Actor, At: e.Time, Via: p.Via}
		// The engine has verified the signature.
		if sig, err := sshsig.Unarmor([]byte(p.Signature)); err == nil {
			a.Key = ssh.FingerprintSHA256(sig.PublicKey)
		}
		row := Approval{Approval: a, Granted: granted, Of: ScopeOf(s, a), Question: questions[p.Step], Reason: clip(p.Reason), Own: e.Actor == s.Initiator}
		row.Withdrawn = granted && len(r.Approvals.Items) < MaxRows && !slices.Contains(s.Approvals, a)
		row.By, row.Step = clip(a.By), clip(a.Step)
		r.Approvals.add(row)
	}
	for _, e := range log.moments {
		switch p := e.Data.(type) {
		case *event.ApprovalGranted:
			answer(e, &p.Answer, true)
		case *event.ApprovalRejected:
			answer(e, &p.Answer, false)
		default:
			if what := intervention(p); what != "" {
				r.Interventions.add(Intervention{e.Time, clip(e.Actor), clip(what)})
			}
		}
	}
}

func intervention(payload event.Payload) string {
	switch p := payload.(type) {
	case *event.ChangeAdopted:
		files := plain.Count(len(p.Changes)+p.MoreChanges, "changed file")
		if p.Origin == event.Fork || p.Origin == event.Rebase {
			return fmt.Sprintf("took %s from the parent run (%s)", files, p.Origin)
		}
		return fmt.Sprintf("added %s of their own (%s)", files, p.Origin)
	case *event.ChangeSetAside:
		return "set aside edits to " + plain.Count(len(p.Changes)+p.MoreChanges, "file")
	case *event.AttemptSettled:
		return fmt.Sprintf("settled attempt %d as %s", p.Attempt, p.As)
	case *event.RunRepaired:
		return "repaired the run"
	case *event.PauseRequested:
		return "asked for a pause"
	case *event.CancelRequested:
		return strings.TrimSuffix("cancelled the run: "+p.Reason, ": ")
	}
	return ""
}
