package hook

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"example.com/docket/cmd/internal/config"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy/shell"
	"github.com/go-json-experiment/json/jsontext"
)

// Recorded reports whether the event belongs in the evidence.
func (in Input) Recorded() bool {
	return in.Session != "" && slices.Contains([]string{PromptSubmitted, BeforeTool, AfterTool, ToolFailed, TurnEnded, SessionEnded}, in.Event)
}

// Subject names the conversation that the event belongs to.
func (in Input) Subject(client Client, root string, settings *config.Hook, environ []string) runner.Subject {
	return runner.Subject{
		Key: string(client) + " " + in.Session, Name: string(client) + " in " + filepath.Base(root), Dir: root,
		Secrets: append(SecretNames(environ), settings.Secrets...), Sensitive: settings.Sensitive,
	}
}

// Record adds the event to its conversation's run. The end of a turn takes the
// repository's tree, and the end of the session completes the run.
func (in Input) Record(ctx context.Context, h *runner.Home, subject runner.Subject, client Client, call Call, d Decision) error {
	if subject.Existing = in.Event == SessionEnded; in.Event == TurnEnded && in.Reply == "" {
		subject.Existing = true
	}
	run, err := h.Observe(ctx, subject, func(r runner.Recorder) error {
		kept, err := r.Keep(in.text())
		switch {
		case err != nil:
			return err
		case in.Event == PromptSubmitted:
			return r.Record(h.Actor, &event.PromptObserved{Text: kept})
		case in.Event == BeforeTool:
			if len(call.Command) > shell.MaxCommandBytes {
				call.Command = "" // Input has it
			}
			return r.Record(string(client), &event.CallObserved{
				Call: in.Call, Tool: in.Tool, Input: kept, Command: call.Command, Facts: event.FactsOf(call.Facts), Verdict: d.Verdict, Reason: d.Reason,
			})
		case subject.Existing:
			return nil
		case in.Event == TurnEnded:
			return r.Record(string(client), &event.ResultObserved{Tool: event.ReplyTool, Output: kept})
		}
		return r.Record(string(client), &event.ResultObserved{Call: in.Call, Tool: in.Tool, Failed: in.Event == ToolFailed, Output: kept})
	})
	if err != nil || run == "" || in.Event != TurnEnded && in.Event != SessionEnded {
		return err
	}
	return h.ObserveTree(ctx, run, in.Event == SessionEnded, subject.Sensitive...)
}

// text returns what the event has to keep.
func (in Input) text() []byte {
	switch in.Event {
	case BeforeTool:
		return spelledOut(in.Input)
	case AfterTool:
		return spelledOut(in.Response)
	}
	return []byte(in.Prompt + in.Error + in.Reply)
}

// spelledOut writes a JSON value as "name: text" lines, with its strings unquoted.
// That reads better, and redaction then sees a secret as it really is.
func spelledOut(value jsontext.Value) (text []byte) {
	decoder := jsontext.NewDecoder(strings.NewReader(string(value)), lenient, jsontext.AllowDuplicateNames(true))
	for name := ""; ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return text
		}
		container, tokens := decoder.StackIndex(decoder.StackDepth())
		switch kind := token.Kind(); {
		case container == '{' && tokens%2 == 1:
			name = token.String() + ": "
		case strings.ContainsRune(`"0t`, rune(kind)) && token.String() != "":
			text = append(append(text, name...), strings.TrimSuffix(token.String(), "\n")+"\n"...)
		}
	}
}

// SecretNames picks the variables whose names and values look like credentials,
// since an agent's shell can print any of them.
func SecretNames(environ []string) (names []string) {
	const shortest = 16
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		isSecret := slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool {
			return slices.Contains([]string{"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PGPASSWORD"}, word)
		})
		if isSecret && len(value) >= shortest && value[0] != '/' && !strings.Contains(value, "://") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
