// Package report renders a run's evidence for people.
//
// [Build] folds it into a [Report], whose size is bounded however large the run
// was. A Report is the JSON format, and all that the HTML and Markdown show. Its
// strings are as the evidence has them: each renderer makes them safe.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/export/report/plain"
	"example.com/docket/ledger/chain"
	"example.com/docket/policy"
)

// Limits on a report. It says where it leaves something out.
const (
	MaxRows      = 200
	maxTextBytes = 1000
	maxGoalBytes = 8000
)

// A Source is evidence that has been through verification.
type Source struct {
	Verdict export.Verdict
	// Bundle is nil for a run that was read from the ledger.
	Bundle *Bundle
	// State is nil unless the evidence is intact and legal. The rest is then unused.
	State *engine.State
	Log   *Log
	// Interrupted says that the runner of a run in the ledger has died.
	Interrupted bool
	// CopyBlob fails with [export.ErrWithheld] for a transcript that is absent.
	CopyBlob  func(io.Writer, chain.Hash) (int64, error)
	CopyPatch func(io.Writer) error
}

// A Bundle names the file that a report is of.
type Bundle struct {
	File     string     `json:"file"`
	SHA256   chain.Hash `json:"sha256"`
	Withheld int        `json:"withheld"`
}

// A Report is what the evidence says.
type Report struct {
	Verdict Verdict `json:"verdict"`
	Bundle  *Bundle `json:"bundle,omitzero"`
	// Run is nil if the evidence is damaged or illegal.
	*Run
}

// A Verdict is the verifier's four answers, and what they come to.
type Verdict struct {
	Tone     Tone   `json:"tone"`
	Headline string `json:"headline"`
	Detail   string `json:"detail"`
	export.Verdict
}

// A Tone says how a reader should take something.
type Tone string

// The tones, which are also the page's class names.
const (
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
	Quiet   Tone = "quiet"
)

// A Run is what the events say.
type Run struct {
	engine.Summary
	Goal     string         `json:"goal,omitempty"`
	Job      string         `json:"job,omitempty"`
	Docket   string         `json:"docket"`
	Exposure event.Exposure `json:"exposure"`
	// Grants and Commands are what the plan allowed.
	Grants   List[string] `json:"grants"`
	Commands List[string] `json:"commands"`

	Approvals List[Approval] `json:"approvals"`
	// Interventions are the other things that people did.
	Interventions List[Intervention] `json:"interventions"`
	Timeline      Timeline           `json:"timeline"`
	Change        Change             `json:"change"`
	Checks        List[Check]        `json:"checks"`
	Refusals      List[Refusal]      `json:"refusals"`
	Tries         List[*Attempt]     `json:"tries"`
	// Calls are the prompts and tool calls of agents, and Forecasts their facts beside the change.
	Calls     List[*Call]    `json:"calls"`
	Forecasts List[Forecast] `json:"forecasts"`
	// NotDone names the steps that have not succeeded.
	NotDone List[string]       `json:"steps_not_done"`
	Outputs List[event.Output] `json:"outputs"`
	// Tokens is nil if no model was called.
	Tokens *int64 `json:"tokens"`
	// Limits say what the evidence cannot show.
	Limits []string `json:"limits"`
}

// Observed reports whether Docket only watched the run, which then has no plan, steps or checks.
func (r *Run) Observed() bool { return r.Kind == event.Observed }

// A List holds up to [MaxRows] items, and counts the rest.
type List[T any] struct {
	Items   []T `json:"items"`
	Omitted int `json:"omitted"`
}

func (l *List[T]) add(item T) {
	if len(l.Items) < MaxRows {
		l.Items = append(l.Items, item)
	} else {
		l.Omitted++
	}
}

// Total counts the items, omitted ones too.
func (l List[T]) Total() int { return len(l.Items) + l.Omitted }

func clip(s string) string { return plain.Clip(s, maxTextBytes) }

// Build reads the patch and the transcripts that the report shows.
func Build(src Source) (*Report, error) {
	r := &Report{Bundle: src.Bundle, Verdict: Verdict{Verdict: src.Verdict}}
	for _, f := range []*export.Finding{&r.Verdict.Intact, &r.Verdict.Legal, &r.Verdict.Complete} {
		f.Detail = clip(f.Detail)
	}
	if s := src.State; s != nil {
		r.Run = describe(s)
		if src.Interrupted {
			r.State = engine.Interrupted
		}
		r.addPeople(s, src.Log)
		r.Timeline = drawTimeline(s, src.Log)
		if err := r.addAttempts(src); err != nil {
			return nil, err
		}
		patch := patchReader{change: &r.Change}
		if err := src.CopyPatch(&patch); err != nil {
			return nil, err
		}
		if err := r.addCalls(src); err != nil {
			return nil, err
		}
		r.Limits = limits(src)
	}
	r.conclude(src.State)
	return r, nil
}

func describe(s *engine.State) *Run {
	r := &Run{Summary: s.Summary(), Goal: plain.Clip(s.Plan.Goal, maxGoalBytes), Job: clip(s.Opened.Job), Docket: clip(s.Opened.Docket), Exposure: s.Exposure}
	for _, text := range []*string{&r.Name, &r.Initiator, &r.Sandbox, &r.Parent, &r.Repository.Path, &r.Repository.Remote} {
		*text = clip(*text)
	}
	if len(s.Models) > 0 {
		r.Tokens = &s.Tokens
	}
	if f := r.Failure; f != nil {
		r.Failure = &event.Failure{Class: f.Class, Step: clip(f.Step), Message: clip(f.Message), Hint: clip(f.Hint)}
	}
	if q := r.Question; q != nil {
		r.Question = &engine.Question{Subject: q.Subject, Text: clip(q.Text), Expires: q.Expires}
	}
	if c := r.Cancelled; c != nil {
		r.Cancelled = &engine.Cancellation{By: clip(c.By), Reason: clip(c.Reason)}
	}
	for _, grant := range s.Plan.Grants() {
		r.Grants.add(clip(grant))
	}
	for _, argv := range s.Plan.Policy.Commands {
		r.Commands.add(clip(policy.Entry(argv)))
	}
	for i := range s.Plan.Steps {
		if !s.StepDone(i) {
			r.NotDone.add(clip(s.Plan.Steps[i].Name))
		}
	}
	for _, output := range s.Outputs {
		output.Path = clip(output.Path)
		r.Outputs.add(output)
	}
	return r
}

// conclude gives the gravest thing first. Only a signed, confined and checked run is Good.
func (r *Report) conclude(s *engine.State) {
	v := &r.Verdict
	say := func(tone Tone, headline, detail string) { v.Tone, v.Headline, v.Detail = tone, headline, detail }
	const unshown = "Nothing that it says is shown, since none of it can be believed."
	switch {
	case !v.Intact.OK:
		say(Bad, "The evidence is damaged", unshown)
	case !v.Legal.OK:
		say(Bad, "The evidence tells of an illegal history", unshown)
	case v.Trusted.Checked && !v.Trusted.OK:
		say(Bad, "No trusted key signed this evidence", "Anyone could have made it. All that follows is an unverified claim.")
	case r.State == engine.Failed:
		say(Bad, "The run failed", r.Failure.Message)
	case r.State == engine.Cancelled:
		say(Bad, "The run was cancelled", clip(s.Cancel.By+" cancelled it. "+s.Cancel.Reason))
	case s.Resting() && s.Concluded():
		say(Caution, "The run is open, and rests with nothing owed", "New artifacts may have woken it since.")
	case r.Observed() && r.State == engine.Completed:
		say(Caution, "Docket observed this work, and did not carry it out", "The record is the agent's own word. Nothing confined or checked it.")
	case r.Observed():
		say(Caution, "Docket observed this work, which may go on", "The record is the agent's own word so far. Nothing confined or checked it.")
	case r.State != engine.Completed:
		detail := fmt.Sprintf("It was %s at its last event.", r.State)
		if q := s.Question; q != nil {
			detail += " It asks: " + clip(q.Text)
		}
		say(Caution, "The run has not finished", detail)
	case s.ChecksPassed == 0:
		say(Caution, "The run completed, but nothing checked it", "Its plan has no checks.")
	case s.Exposure.Unconfined:
		say(Caution, "The run completed, but not in a sandbox", checksPassed(s)+" Its commands could do anything that their user could.")
	case !v.Trusted.OK:
		say(Caution, "The run completed; this record is not signed", checksPassed(s)+" It was read from the ledger. A stranger needs a bundle, from docket export.")
	default:
		say(Good, "The run completed, and its evidence verifies", checksPassed(s))
	}
}

func checksPassed(s *engine.State) string {
	return fmt.Sprintf("%d of %s passed on the result tree %.12s.", s.ChecksPassed, plain.Count(len(s.Plan.Checks), "check"), s.Tree)
}

// A Log is the fold of a run's events that a report needs.
type Log struct {
	engine.History
	Conversation
	// moments are the events that are neither an attempt's nor routine.
	moments []event.Event
	gaps    []string
}

// Add folds one event that [engine.Apply] accepted.
func (l *Log) Add(e event.Event) {
	l.History.Add(e)
	l.Conversation.Add(e)
	switch p := e.Data.(type) {
	case *event.AttemptStarted, *event.AttemptFinished, *event.WorkspacePrepared:
		return
	case *event.RunOpened:
		l.addGaps(p.Sandbox)
	case *event.RunResumed:
		l.addGaps(p.Sandbox)
	}
	l.moments = append(l.moments, e)
}

// UpTo returns an Add that stops after the event seq.
func (l *Log) UpTo(seq int64) func(event.Event) {
	return func(e event.Event) {
		if e.Seq <= seq {
			l.Add(e)
		}
	}
}

func (l *Log) addGaps(box event.Sandbox) {
	const most = 20
	for _, gap := range box.Gaps {
		if gap = clip(gap); box.Name != event.NoSandbox && len(l.gaps) < most && !slices.Contains(l.gaps, gap) {
			l.gaps = append(l.gaps, gap)
		}
	}
}

// A Finding is one of the verifier's answers, for a renderer.
type Finding struct {
	Question, Answer, Detail string
	Tone                     Tone
}

// Findings returns the four answers in order.
func (v Verdict) Findings() []Finding {
	row := func(question string, f export.Finding, ifNo Tone) Finding {
		switch {
		case f.OK:
			return Finding{question, "yes", f.Detail, Good}
		case f.Checked:
			return Finding{question, "no", f.Detail, ifNo}
		}
		return Finding{question, "n/a", f.Detail, Quiet}
	}
	return []Finding{row("Chain intact", v.Intact, Bad), row("History legal", v.Legal, Bad), row("Complete", v.Complete, Caution), row("Signer trusted", v.Trusted, Bad)}
}

// A Fact is a labelled line about the run, for a renderer.
type Fact struct {
	Label, Value string
	// Code marks an id or an address.
	Code bool
}

// Facts returns what identifies the run and its evidence.
func (r *Report) Facts() []Fact {
	var facts []Fact
	if r.Run != nil {
		facts = []Fact{
			{"Run", r.Summary.Run, true},
			{"Builds on run", r.Parent, true},
			{"Started by", r.Initiator + ", at " + stamp(r.Opened), false},
			{"Last event", strings.TrimSuffix(stamp(r.Updated)+", after "+duration(r.DurationMS)+" of work", ", after 0 ms of work"), false},
			{"Repository", cmp.Or(r.Repository.Remote, r.Repository.Path), true},
			{"CI job", r.Job, true},
			{"Sandbox", r.Sandbox, false},
			{"Base commit", r.Base, true},
			{"Result tree", r.Tree, true},
			{"Plan", r.Plan.String(), true},
			{"Chain head", r.Head.String(), true},
			{"Docket", r.Docket, false},
		}
	}
	if b := r.Bundle; b != nil {
		facts = append(facts, Fact{"Bundle", b.File, true}, Fact{"Bundle SHA-256", b.SHA256.String(), true})
	}
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func duration(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%d ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1f s", float64(ms)/1000)
	case ms < 3600_000:
		return fmt.Sprintf("%d min %d s", ms/60_000, ms/1000%60)
	}
	return fmt.Sprintf("%d h %d min", ms/3600_000, ms/60_000%60)
}
