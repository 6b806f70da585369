package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
	"example.com/docket/policy"
	"example.com/docket/policy/shell"
)

// A Call is one entry of a conversation: a prompt, a tool call or a reply.
type Call struct {
	// Seq is the number of its event.
	Seq int64     `json:"seq"`
	At  time.Time `json:"at"`
	// Tool is [Prompt] for what a person said, and [event.ReplyTool] for the answer.
	Tool string `json:"tool"`
	// Action is the command, the files that an editor names, or the words said.
	Action  string        `json:"action"`
	Facts   *event.Facts  `json:"facts,omitzero"`
	Verdict event.Verdict `json:"verdict,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	// Result is "done" or "failed", if one was recorded.
	Result string `json:"result,omitempty"`
	// Said is what was put in, and Output what came of it.
	Said   *event.Stream `json:"input,omitzero"`
	Output *event.Stream `json:"output,omitzero"`
	// Printed is the start and end of Output, in a report.
	Printed *Transcript `json:"printed,omitzero"`
}

// Prompt is the Tool of a [Call] that holds a person's words.
const Prompt = "prompt"

// Terminal is the Tool of a program on a terminal, and Typed that of input to it.
// The Output of each is the screen that it left.
const (
	Terminal = "terminal"
	Typed    = "typed"
	masked   = "(masked: it was not echoed)"
)

// A Conversation is the fold of what agents were told and what they called,
// whether Docket carried it out or only observed it.
type Conversation struct {
	Calls []*Call
	// open holds the calls that await a result, by id.
	open map[string]*Call
	// turn is the call that a terminal's next screen answers.
	turn *Call
}

// Add folds one event.
func (c *Conversation) Add(e event.Event) {
	begin := func(id string, call Call) {
		if call.Seq, call.At = e.Seq, e.Time; c.open == nil {
			c.open = map[string]*Call{}
		}
		if f := call.Facts; call.Action == "" && f != nil {
			call.Action = strings.Join(slices.Concat(f.Write, f.Delete, f.Read), ", ")
		}
		c.Calls, c.open[id] = append(c.Calls, &call), &call
	}
	end := func(id string, failed bool, output *event.Stream) {
		call := c.open[id]
		if delete(c.open, id); call != nil {
			if call.Result, call.Output = "done", output; failed {
				call.Result = "failed"
			}
		}
	}
	switch p := e.Data.(type) {
	case *event.PromptObserved:
		begin("", Call{Tool: Prompt, Said: p.Text})
	case *event.TerminalOpened:
		begin(Terminal, Call{Tool: Terminal, Action: policy.Quote(p.Command)})
		c.turn = c.open[Terminal]
	case *event.TerminalObserved:
		if p.Masked && (c.turn == nil || c.turn.Action != masked || c.turn.Output != nil) {
			begin("", Call{Tool: Typed, Action: masked})
			c.turn = c.open[""]
		} else if p.Input != nil {
			begin("", Call{Tool: Typed, Said: p.Input})
			c.turn = c.open[""]
		}
		if p.Screen != nil && c.turn != nil {
			c.turn.Output = p.Screen
		}
	case *event.TerminalClosed:
		if call := c.open[Terminal]; call != nil {
			end(Terminal, p.ExitCode != 0 && !p.Stopped, call.Output)
		}
	case *event.CallObserved:
		begin(p.Tool+" "+p.Call, Call{Tool: p.Tool, Action: p.Command, Facts: p.Facts, Verdict: p.Verdict, Reason: p.Reason, Said: p.Input})
	case *event.ResultObserved:
		id := p.Tool + " " + p.Call
		if p.Tool == event.ReplyTool && p.Call == "" {
			begin("", Call{Tool: p.Tool, Said: p.Output})
			return
		}
		if c.open[id] == nil {
			begin(id, Call{Tool: p.Tool})
		}
		end(id, p.Failed, p.Output)
	case *event.EffectStarted:
		call := Call{Tool: p.Tool, Action: cmp.Or(p.Effect.Shell, policy.Quote(p.Effect.Command)), Facts: p.Facts, Verdict: event.Allow, Reason: p.Refusal, Said: p.Input}
		if w := p.Effect.Write; w != nil && call.Facts == nil {
			call.Facts = &event.Facts{Write: []string{w.Path}}
		} else if call.Facts == nil && len(p.Effect.Command) > 0 {
			call.Facts = &event.Facts{Unknown: []string{string(shell.EffectsRuntimeDependent)}}
		}
		if p.Refusal != "" {
			call.Verdict = event.Deny
		}
		begin(fmt.Sprint(p.Attempt, " ", p.Number), call)
	case *event.EffectFinished:
		end(fmt.Sprint(p.Attempt, " ", p.Number), p.Failed, p.Output)
	}
}

// Outcome says in a few words what was decided and what came of it.
func (c *Call) Outcome() string {
	verdict := map[event.Verdict]string{event.Allow: "allowed", event.Ask: "asked", event.Deny: "denied"}[c.Verdict]
	if c.Verdict == event.Deny && c.Result != "" {
		return "denied, yet it ran"
	}
	return strings.Trim(verdict+", "+c.Result, ", ")
}

// Tone returns how a reader should take the outcome.
func (c *Call) Tone() Tone {
	switch {
	case c.Verdict == event.Deny || c.Result == "failed":
		return Bad
	case c.Verdict == event.Ask:
		return Caution
	}
	return Quiet
}

// Foreseen puts the call's facts, other than its reads, on one line.
func (c *Call) Foreseen() string {
	if c.Facts == nil {
		return ""
	}
	var parts []string
	for i, list := range [][]string{c.Facts.Write, c.Facts.Delete, c.Facts.Boundary, c.Facts.Unknown} {
		if len(list) > 0 {
			parts = append(parts, [...]string{"writes ", "deletes ", "flags: ", "unknown: "}[i]+strings.Join(list, ", "))
		}
	}
	return clip(strings.Join(parts, "; "))
}

// A Forecast sets one path's recorded facts beside what became of it.
type Forecast struct {
	Path string `json:"path"`
	// Changed is how the file differs from the base, or "" if it does not.
	Changed event.Op `json:"changed,omitempty"`
	// Named is the event of the last call whose facts name the path, and Unknown
	// that of the last whose effects were not all known. Either may be 0.
	Named   int64 `json:"named_by,omitzero"`
	Unknown int64 `json:"unknown_in,omitzero"`
}

// Account says which call may account for the change.
func (f Forecast) Account() string {
	switch {
	case f.Named != 0:
		return fmt.Sprint("foreseen by call ", f.Named)
	case f.Unknown != 0:
		return fmt.Sprintf("not foreseen; call %d had unknown effects", f.Unknown)
	}
	return "not foreseen by any call"
}

// Became says what happened to the path.
func (f Forecast) Became() string { return cmp.Or(string(f.Changed), "not in the change") }

func (r *Run) addCalls(src Source) error {
	calls := src.Log.Calls
	r.addForecasts(calls)
	// The latest calls stay, and before them go denials.
	room, spare := MaxTranscriptBytes, MaxRows
	for _, call := range calls {
		if call.Verdict == event.Deny {
			spare--
		}
	}
	for _, call := range slices.Backward(calls) {
		if len(r.Calls.Items) == MaxRows || call.Verdict != event.Deny && spare <= 0 {
			r.Calls.Omitted++
			continue
		}
		if call.Verdict != event.Deny {
			spare--
		}
		shown, err := call.shown(src, &room)
		if err != nil {
			return fmt.Errorf("read call %d: %w", call.Seq, err)
		}
		r.Calls.add(shown)
	}
	slices.Reverse(r.Calls.Items)
	return nil
}

// shown returns a copy of bounded size, with its texts read.
func (c Call) shown(src Source, room *int) (*Call, error) {
	if c.Action == "" && c.Said != nil {
		said, always := Transcript{Stream: *c.Said}, 1
		if err := said.read(src, &always); err != nil {
			return nil, err
		}
		if c.Action = said.Text; said.Absent != "" {
			c.Action = "(" + said.Absent + ")"
		}
	}
	c.Tool, c.Action, c.Reason = plain.Clip(c.Tool, 100), clip(strings.TrimSpace(c.Action)), clip(c.Reason)
	if f := c.Facts; f != nil {
		c.Facts = &event.Facts{Read: few(f.Read), Write: few(f.Write), Delete: few(f.Delete), Boundary: few(f.Boundary), Unknown: few(f.Unknown)}
	}
	if c.Output == nil {
		return &c, nil
	}
	c.Printed = &Transcript{Name: "result", Stream: *c.Output}
	return &c, c.Printed.read(src, room)
}

func few(list []string) (kept []string) {
	const most = 10
	for _, item := range list[:min(len(list), most)] {
		kept = append(kept, plain.Clip(item, 200))
	}
	if len(list) > most {
		kept = append(kept, fmt.Sprint("and ", len(list)-most, " more"))
	}
	return kept
}

func (r *Run) addForecasts(calls []*Call) {
	named, unknown, anyFacts := map[string]int64{}, int64(0), false
	var targets []string
	for _, call := range calls {
		if anyFacts = anyFacts || call.Facts != nil; call.Verdict == event.Deny && call.Result == "" || call.Facts == nil {
			continue
		}
		if len(call.Facts.Unknown) > 0 {
			unknown = call.Seq
		}
		for _, target := range slices.Concat(call.Facts.Write, call.Facts.Delete) {
			if named[target] == 0 && !strings.HasPrefix(target, "/") && target != ".git" && len(target) <= maxTextBytes {
				targets = append(targets, target)
			}
			named[target] = call.Seq
		}
	}
	if !anyFacts || r.Base == "" {
		return
	}
	met := map[string]bool{}
	for _, file := range r.Change.Files.Items {
		f := Forecast{Path: file.Path, Changed: file.Op, Unknown: unknown}
		for _, target := range targets {
			// Evidence is not trusted to hold patterns that match quickly.
			isPattern := strings.ContainsAny(target, "*?[") && strings.Count(target, "*") <= 8
			if shell.Covers(target, isPattern, file.Path) {
				met[target], f.Named, f.Unknown = true, max(f.Named, named[target]), 0
			}
		}
		r.Forecasts.add(f)
	}
	r.Forecasts.Omitted = r.Change.Files.Omitted
	for _, target := range targets {
		if !met[target] && r.Change.Files.Omitted == 0 {
			r.Forecasts.add(Forecast{Path: target, Named: named[target]})
		}
	}
}

func (r *Run) callsMarkdown(p page) {
	if r.Calls.Total() == 0 {
		return
	}
	p.line("\n## Prompts and tool calls")
	table(p, r.Calls, "", []string{"Call", "Tool", "Action", "Facts", "Outcome"}, func(c *Call) []any {
		return []any{c.Seq, c.Tool, c.Action, c.Foreseen(), strings.TrimSuffix(c.Outcome()+": "+c.Reason, ": ")}
	})
	if r.Forecasts.Total() > 0 {
		p.line("\n## Facts beside the change")
		table(p, r.Forecasts, "", []string{"Path", "What became of it", "Facts"}, func(f Forecast) []any { return []any{f.Path, f.Became(), f.Account()} })
	}
}
