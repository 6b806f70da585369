package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export"
	"example.com/docket/export/report/plain"
	"example.com/docket/policy"
)

// How much of what commands printed is shown: of one stream, and of all.
const (
	headBytes          = 2 << 10
	tailBytes          = 6 << 10
	MaxTranscriptBytes = 256 << 10
)

// An Attempt is one try at a step, a setup entry or a check.
type Attempt struct {
	Number int         `json:"attempt"`
	Phase  event.Phase `json:"phase"`
	Step   string      `json:"step"`
	Action string      `json:"action"`
	Began  time.Time   `json:"began"`
	// Result is "" if the attempt has no outcome.
	Result     event.Result     `json:"result"`
	DurationMS int64            `json:"duration_ms"`
	Note       string           `json:"note,omitempty"`
	How        event.Provenance `json:"how"`
	Sandbox    string           `json:"sandbox"`
	Network    bool             `json:"network"`
	Printed    []Transcript     `json:"printed"`
}

// A Transcript is one stream that a command printed, redacted when it was recorded.
type Transcript struct {
	Name string `json:"stream"`
	event.Stream
	// Text is all of it, or its start and end with a line between that says so.
	Text string `json:"text"`
	// Absent says why there is no Text.
	Absent string `json:"absent,omitempty"`
}

// A Check is one of the plan's, as it stands on the result.
type Check struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	// State is passed, failed or not run.
	State string `json:"state"`
	// Attempt is the number of its last attempt, or 0.
	Attempt int `json:"attempt,omitzero"`
}

// A Refusal is an effect that was not allowed, or a change that was undone for that reason.
type Refusal struct {
	Step   string `json:"step"`
	Action string `json:"action"`
	Reason string `json:"reason"`
	// Undone means that the command ran, and what it changed was taken back.
	Undone bool `json:"undone"`
}

// Outcome says what became of the effect.
func (r Refusal) Outcome() string {
	if r.Undone {
		return "ran, and was undone"
	}
	return "never began"
}

func action(effect *event.Effect) string {
	if effect.Write != nil {
		return clip("write " + effect.Write.Path)
	}
	return clip(cmp.Or(effect.Shell, policy.Quote(effect.Command)))
}

func resultOf(try engine.Try) event.Result {
	if try.Outcome == nil {
		return ""
	}
	return try.Outcome.Result
}

func (r *Run) addAttempts(src Source) error {
	tries := src.Log.Attempts
	r.addChecks(src.State, tries)
	r.addRefusals(src.Log)
	room := MaxTranscriptBytes
	for _, try := range mostTelling(tries) {
		a := describeAttempt(try)
		if p := try.Outcome; p != nil {
			for _, t := range printed(p) {
				if err := t.read(src, &room); err != nil {
					return fmt.Errorf("read the output of attempt %d: %w", a.Number, err)
				}
				a.Printed = append(a.Printed, t)
			}
		}
		r.Tries.add(a)
	}
	r.Tries.Omitted = len(tries) - len(r.Tries.Items)
	slices.SortFunc(r.Tries.Items, func(a, b *Attempt) int { return a.Number - b.Number })
	return nil
}

// printed lists an attempt's streams, and the screens of its terminal, still unread.
func printed(p *event.AttemptFinished) (list []Transcript) {
	add := func(name string, stream *event.Stream) {
		if stream != nil {
			list = append(list, Transcript{Name: name, Stream: *stream})
		}
	}
	add("stdout", p.Stdout)
	add("stderr", p.Stderr)
	if p.Terminal != nil {
		for _, stretch := range p.Terminal.Stretches {
			add("screen", stretch.Screen)
		}
	}
	return list
}

// mostTelling picks up to MaxRows attempts: those that did not succeed, then
// checks, then the rest, and of each the latest first.
func mostTelling(tries []engine.Try) (picked []engine.Try) {
	rank := func(try engine.Try) int {
		switch {
		case resultOf(try) != event.Succeeded:
			return 0
		case try.Intent.Phase == event.Check:
			return 1
		}
		return 2
	}
	for wanted := range 3 {
		for _, try := range slices.Backward(tries) {
			if len(picked) < MaxRows && rank(try) == wanted {
				picked = append(picked, try)
			}
		}
	}
	return picked
}

func describeAttempt(try engine.Try) *Attempt {
	in, out := try.Intent, try.Outcome
	a := &Attempt{Number: in.Attempt, Phase: in.Phase, Step: clip(in.Step), Action: action(&in.Effect), Began: try.Began,
		Result: resultOf(try), How: in.How, Sandbox: clip(in.Sandbox), Network: in.Network}
	if out == nil {
		return a
	}
	switch a.DurationMS = out.DurationMS; {
	case out.Failure != nil:
		a.Note = clip(out.Failure.Message)
	case out.StoppedBy != "":
		a.Note = "stopped by " + string(out.StoppedBy)
	case in.Phase == event.Step && len(out.Changes) > 0:
		a.Note = plain.Count(len(out.Changes)+out.MoreChanges, "file") + " changed"
	}
	return a
}

func (r *Run) addChecks(s *engine.State, tries []engine.Try) {
	last := map[string]engine.Try{}
	for _, try := range tries {
		if try.Intent.Phase == event.Check {
			last[try.Intent.Step] = try
		}
	}
	for i, check := range s.Plan.Checks {
		c := Check{Name: clip(check.Name), Command: clip(policy.Quote(check.Run)), State: "not run"}
		switch try := last[check.Name]; {
		case i < s.ChecksPassed:
			c.State, c.Attempt = "passed", try.Intent.Attempt
		case resultOf(try) == event.Failed:
			c.State, c.Attempt = "failed", try.Intent.Attempt
		}
		r.Checks.add(c)
	}
}

func (r *Run) addRefusals(log *Log) {
	for _, p := range log.Refusals {
		r.Refusals.add(Refusal{Step: clip(p.Step), Action: action(&p.Effect), Reason: clip(p.Failure.Message)})
	}
	for _, p := range log.Declined {
		r.Refusals.add(Refusal{Step: clip(log.Attempts[p.Attempt-1].Intent.Step), Action: cmp.Or(action(&p.Effect), clip(p.Tool)), Reason: clip(p.Refusal)})
	}
	for _, try := range log.Attempts {
		if p := try.Outcome; p != nil && p.Failure != nil && p.Failure.Class == event.PolicyViolation {
			r.Refusals.add(Refusal{Step: clip(try.Intent.Step), Action: action(&try.Intent.Effect), Reason: clip(p.Failure.Message), Undone: true})
		}
	}
}

func (t *Transcript) read(src Source, room *int) error {
	if *room <= 0 {
		t.Absent = "left out, to keep the report short"
		return nil
	}
	// Output that was cut when it was recorded is cut here at the same place or before.
	ends := ends{headRoom: headBytes, tailRoom: tailBytes}
	if t.Omitted > 0 {
		ends.headRoom, ends.tailRoom = int(min(headBytes, t.CutAt)), int(min(tailBytes, t.Size-t.CutAt))
	}
	size, err := src.CopyBlob(&ends, t.SHA256)
	if errors.Is(err, export.ErrWithheld) {
		t.Absent = "withheld from the bundle"
		return nil
	}
	t.Text = string(ends.head)
	if left := size + t.Omitted - int64(len(ends.head)+len(ends.tail)); left > 0 {
		t.Text += fmt.Sprintf("\n[… %d bytes left out …]\n", left)
	}
	t.Text += string(ends.tail)
	*room -= len(t.Text)
	return err
}

// ends keeps the start and the end of what is written to it.
type ends struct {
	head, tail         []byte
	headRoom, tailRoom int
}

func (e *ends) Write(p []byte) (int, error) {
	n := min(len(p), e.headRoom-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[max(n, len(p)-e.tailRoom):]...)
	e.tail = slices.Delete(e.tail, 0, max(0, len(e.tail)-e.tailRoom))
	return len(p), nil
}
