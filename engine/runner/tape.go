package runner

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"example.com/docket/engine"
	"example.com/docket/engine/agent/provider"
	"example.com/docket/engine/event"
	"example.com/docket/engine/gateway"
	"example.com/docket/missions"
)

// A tape holds a step's recorded turns, to be taken in order. A nil tape is empty.
type tape struct {
	mu      sync.Mutex
	answers []tapedAnswer
	effects []*tapedEffect
}

type tapedAnswer struct {
	call   *event.ModelCalled
	answer *event.ModelAnswered
}

// A tapedEffect has an outcome, a refusal in its intent, or a person's reply.
type tapedEffect struct {
	intent  *event.EffectStarted
	outcome *event.EffectFinished
	reply   string
}

func (t *tapedEffect) concluded() bool {
	return t.outcome != nil || t.intent.Refusal != "" || t.reply != ""
}

// loadTapes reads the turns that this attempt goes on from, and those of a replayed run.
func (c *conversation) loadTapes() (err error) {
	a := c.x.attempt
	if fixture := c.opened.Fixture; fixture != nil && fixture.Replay != "" {
		if c.replay, err = c.readReplay(fixture.Replay); err != nil {
			return err
		}
	}
	if a.Attempt == 1 || a.How != event.Mediated {
		return nil
	}
	reader := c.newTapeReader()
	var tree, inputs string
	var lost []*tapedEffect
	_, err = c.home.Load(c.chain.Run, func(e event.Event) {
		reader.add(e)
		switch p := e.Data.(type) {
		case *event.AttemptStarted:
			// Turns count only for the tree and the inputs that they began on.
			fired := firing(engine.Attempt{AttemptStarted: p})
			if p.Attempt == reader.attempt && (p.Tree != tree || fired != inputs || p.How != event.Mediated) {
				if p.Attempt == a.Attempt && fired == inputs {
					lost = reader.effects
				}
				reader.tape, tree, inputs = new(tape), p.Tree, fired
			}
		case *event.AttemptFinished:
			if p.Attempt == reader.attempt && !engine.GoesOn(p) {
				reader.tape = new(tape)
			}
		}
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(reader.answers, func(t tapedAnswer) bool { return !c.cast.has(t.call) }) {
		return c.refuseToRepeat(reader.effects, "its model has changed")
	}
	c.tape = reader.tape
	return c.refuseToRepeat(lost, "its files have changed")
}

// refuseToRepeat fails an attempt that has to start afresh, if the turns that it
// leaves behind acted outside the sandbox. A repair is then the operator's consent.
func (c *conversation) refuseToRepeat(lost []*tapedEffect, why string) error {
	a := c.x.attempt
	i := slices.IndexFunc(lost, func(t *tapedEffect) bool {
		return t.outcome != nil && (t.intent.Outside || t.intent.Effect.Shell != "" && c.porous)
	})
	if i < 0 || c.x.step.Repeatable {
		return nil
	}
	return &ending{failure: &event.Failure{
		Class: event.ToolFailure, Step: a.Step, Hint: "see what it did with `docket show`; `docket repair` starts the step afresh, and may do that again",
		Message: fmt.Sprintf("step %q cannot go on from its recorded turns, since %s, and its call of %s may have had effects outside the sandbox", a.Step, why, lost[i].intent.Tool),
	}}
}

// readReplay returns the answers that another run got for this step, less those
// that earlier attempts of this run have used.
func (c *conversation) readReplay(run string) (*tape, error) {
	theirs, ours := c.newTapeReader(), c.newTapeReader()
	if _, err := c.home.Load(run, theirs.add); err != nil {
		return nil, err
	}
	_, err := c.home.Load(c.chain.Run, ours.add)
	return &tape{answers: theirs.answers[min(len(ours.answers), len(theirs.answers)):]}, err
}

// has reports whether the call could be made again as it was. If the settings have
// changed since, its answer would be in another model's voice.
func (c cast) has(call *event.ModelCalled) bool {
	for _, p := range c {
		for _, member := range append([]*provider.Resolved{p}, p.Pool...) {
			if member.Name == call.Provider && member.Model == call.Model {
				return true
			}
		}
	}
	return false
}

// A tapeReader folds one step's turns out of a run's events.
type tapeReader struct {
	*tape
	step    string
	taped   func(tool string) bool
	attempt int
	calls   map[int]*event.ModelCalled
}

// taped reports whether a tool's recorded result can stand for it. A job is entered
// again, as its own turns are on the tape, and a delivery counts only in its attempt.
func (c *conversation) taped(tool string) bool {
	return tool != missions.ToolDelegate && !c.delivers(tool)
}

func (c *conversation) newTapeReader() *tapeReader {
	return &tapeReader{tape: new(tape), step: c.x.attempt.Step, taped: c.taped, calls: map[int]*event.ModelCalled{}}
}

func (r *tapeReader) add(e event.Event) {
	switch p := e.Data.(type) {
	case *event.AttemptStarted:
		if p.Phase == event.Step && p.Step == r.step {
			r.attempt = p.Attempt
			r.effects = slices.DeleteFunc(r.effects, func(t *tapedEffect) bool { return !t.concluded() })
		}
	case *event.ModelCalled:
		if p.Attempt == r.attempt {
			r.calls[p.Number] = p
		}
	case *event.ModelAnswered:
		if p.Attempt == r.attempt && p.Whole() {
			r.answers = append(r.answers, tapedAnswer{r.calls[p.Number], p})
		}
	case *event.EffectStarted:
		if p.Attempt == r.attempt && r.taped(p.Tool) {
			r.effects = append(r.effects, &tapedEffect{intent: p})
		}
	case *event.EffectFinished:
		if t := r.lastEffect(); t != nil && t.intent.Attempt == p.Attempt && t.intent.Number == p.Number {
			t.outcome = p
		}
	case *event.ApprovalGranted:
		if t := r.lastEffect(); t != nil && p.Step == r.step && t.intent.Tool == missions.ToolAsk {
			t.reply = e.Actor + " answers: " + p.Reason
			if p.Reason == "" {
				t.reply += "yes"
			}
		}
	}
}

func (r *tapeReader) lastEffect() *tapedEffect {
	if len(r.effects) == 0 {
		return nil
	}
	return r.effects[len(r.effects)-1]
}

func (t *tape) hasAnswers() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.answers) > 0
}

// nextAnswer takes the next answer to a call at this path, or returns nil.
func (t *tape) nextAnswer(h *Home, name, path string) (*gateway.Answer, error) {
	if !t.hasAnswers() {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.answers) > 0 && t.answers[0].call.Provider != name {
		// A pool then moves on to the member that did answer.
		return failedAnswer(http.StatusServiceUnavailable, "the recorded answer is that of "+t.answers[0].call.Provider), nil
	}
	i := slices.IndexFunc(t.answers, func(a tapedAnswer) bool { return endpoint(a.call.Path) == endpoint(path) })
	if i < 0 {
		return nil, nil
	}
	answer := t.answers[i].answer
	t.answers = slices.Delete(t.answers, i, i+1)
	body, err := h.ReadStream(answer.Body)
	return &gateway.Answer{Status: answer.Status, ContentType: answer.ContentType, Body: body}, err
}

// endpoint is the last part of a path, which is the same under any base URL.
func endpoint(path string) string {
	for i := len(path) - 1; i >= 0; i-- {
		if path[i] == '/' || path[i] == ':' {
			return path[i:]
		}
	}
	return path
}

// nextEffect takes the next effect if it is a use of this tool. Anything else ends the tape.
func (t *tape) nextEffect(tool string) *tapedEffect {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.effects) == 0 || t.effects[0].intent.Tool != tool {
		t.effects = nil
		return nil
	}
	next := t.effects[0]
	t.effects = t.effects[1:]
	return next
}
