package engine

import (
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/policy"
)

// A History is the fold of a run that keeps every attempt, for showing to people.
// Feed it only events that [Apply] accepted.
type History struct {
	// Attempts holds attempt n at index n-1.
	Attempts []Try
	Refusals []*event.EffectRefused
	// Declined holds the calls that agents were refused. Their attempts went on.
	Declined []*event.EffectStarted
}

// A Try is an attempt's intent and, unless it is still open, its outcome.
type Try struct {
	Began   time.Time
	Intent  *event.AttemptStarted
	Outcome *event.AttemptFinished
	// Seq is the number of the outcome's event.
	Seq int64
}

// Add folds one event.
func (h *History) Add(e event.Event) {
	switch p := e.Data.(type) {
	case *event.AttemptStarted:
		h.Attempts = append(h.Attempts, Try{Began: e.Time, Intent: p})
	case *event.AttemptFinished:
		h.Attempts[p.Attempt-1].Outcome, h.Attempts[p.Attempt-1].Seq = p, e.Seq
	case *event.EffectStarted:
		if p.Refusal != "" {
			h.Declined = append(h.Declined, p)
		}
	case *event.CallObserved:
		if p.Verdict == event.Deny && p.Attempt != 0 && len(h.Attempts) > 0 {
			h.Declined = append(h.Declined, &event.EffectStarted{Attempt: p.Attempt, Tool: p.Tool, Effect: event.Effect{Shell: p.Command}, Refusal: p.Reason})
		}
	case *event.ConnectionRequested:
		if !p.Allowed {
			h.Declined = append(h.Declined, &event.EffectStarted{Attempt: p.Attempt, Tool: "connect to " + policy.HostEntry(p.Host, p.Port), Refusal: "it is not in the network list"})
		}
	case *event.EffectRefused:
		h.Refusals = append(h.Refusals, p)
	}
}
