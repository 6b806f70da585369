// Package transcript shows a run's log as runa's JSON Lines transcripts.
package transcript

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Entry is one line of a transcript.
type Entry struct {
	SchemaVersion int    `json:"schema_version"`
	TimestampMS   int64  `json:"timestamp_ms"`
	Deployment    string `json:"deployment"`
	// Launch is the run's id and the attempt's number, or "mcp" for an agent that Docket did not start.
	Launch   string         `json:"run_id"`
	Source   string         `json:"source"`
	Kind     string         `json:"kind"`
	Protocol string         `json:"protocol,omitempty"`
	Unit     string         `json:"work_unit,omitempty"`
	Stream   string         `json:"stream,omitempty"`
	Tool     string         `json:"tool_name,omitempty"`
	Content  string         `json:"content,omitempty"`
	Payload  jsontext.Value `json:"payload,omitzero"`
	ExitCode *int           `json:"exit_code,omitzero"`
	Success  *bool          `json:"success,omitzero"`

	// blob fills Content or, in a call, Payload along with id.
	blob chain.Hash
	id   string
}

// A Transcript is the fold of a run's events. It reads blobs only as it is written.
type Transcript struct {
	Deployment string
	CopyBlob   func(io.Writer, chain.Hash) (int64, error)

	entries []Entry
	jobs    map[int]event.Job
}

// Add folds one event.
func (t *Transcript) Add(e event.Event) {
	add := func(attempt int, job event.Job, entry Entry) {
		entry.SchemaVersion, entry.TimestampMS, entry.Protocol, entry.Unit = 2, e.Time.UnixMilli(), job.Step, job.Unit
		if entry.Launch, entry.Source = fmt.Sprintf("%s-%d", e.Run, attempt), "runa"; attempt == 0 {
			entry.Launch = e.Run + "-mcp"
		}
		if entry.Tool != "" {
			entry.Source = "runa-mcp"
		}
		t.entries = append(t.entries, entry)
	}
	call := func(attempt int, job event.Job, tool, id string, input chain.Hash, answer string, ok bool) {
		add(attempt, job, Entry{Kind: "tool_call", Tool: tool, blob: input, id: id})
		add(attempt, job, Entry{Kind: "tool_result", Tool: tool, Content: answer, Success: &ok})
	}
	switch p := e.Data.(type) {
	case *event.AttemptStarted:
		if t.jobs == nil {
			t.jobs = map[int]event.Job{}
		}
		if t.jobs[p.Attempt] = (event.Job{Step: p.Step, Unit: p.Unit}); p.Prompt != nil {
			add(p.Attempt, t.jobs[p.Attempt], Entry{Kind: "agent_input", blob: p.Prompt.SHA256})
		}
	case *event.ArtifactDelivered:
		call(p.Attempt, p.Job, p.Artifact.Type, p.Artifact.ID, p.Artifact.SHA256, "Produced "+p.Artifact.String(), true)
	case *event.ArtifactRefused:
		call(p.Attempt, p.Job, p.Artifact.Type, p.Artifact.ID, cmp.Or(p.Input, &event.Stream{}).SHA256, p.Reason, false)
	case *event.StepAdvanced:
		call(p.Attempt, p.Job, "advance", "", chain.Hash{}, "Advanced past "+p.Step, true)
	case *event.AttemptFinished:
		for i, stream := range []*event.Stream{p.Stdout, p.Stderr} {
			if name := []string{"stdout", "stderr"}[i]; stream != nil {
				add(p.Attempt, t.jobs[p.Attempt], Entry{Kind: "agent_" + name, Stream: name, blob: stream.SHA256})
			}
		}
		add(p.Attempt, t.jobs[p.Attempt], Entry{Kind: "agent_exit", ExitCode: p.ExitCode, Success: new(p.ExitCode != nil && *p.ExitCode == 0)})
	}
}

// Entries passes each entry to use, with its content.
func (t *Transcript) Entries(use func(Entry) error) error { return t.each(t.entries, use) }

func (t *Transcript) each(entries []Entry, use func(Entry) error) error {
	for _, e := range entries {
		var content bytes.Buffer
		if e.Deployment = t.Deployment; e.blob != (chain.Hash{}) {
			if _, err := t.CopyBlob(&content, e.blob); err != nil {
				return err
			}
		}
		var fields map[string]jsontext.Value
		if e.Kind == "tool_call" && json.Unmarshal(content.Bytes(), &fields) == nil && fields != nil {
			fields["instance_id"], _ = json.Marshal(e.id)
			e.Payload, _ = json.Marshal(fields, json.Deterministic(true))
		} else if content.Len() > 0 {
			e.Content = content.String()
		}
		if err := use(e); err != nil {
			return err
		}
	}
	return nil
}

// Save writes a file for each launch, in runa's layout. One that is there and whole is left alone.
func (t *Transcript) Save(dir string) (paths []string, err error) {
	launches := map[string][]Entry{}
	for _, e := range t.entries {
		path := filepath.Join(dir, "deployments", escape(t.Deployment), "work-units", cmp.Or(escape(e.Unit), "_unscoped"), "runs", e.Launch, "events.jsonl")
		if launches[path] == nil {
			paths = append(paths, path)
		}
		launches[path] = append(launches[path], e)
	}
	for _, path := range paths {
		if old, _ := os.ReadFile(path); bytes.Count(old, []byte("\n")) == len(launches[path]) {
			continue
		}
		var lines bytes.Buffer
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), t.each(launches[path], func(e Entry) error { return outcome.WriteJSON(&lines, e) }))
		if err == nil {
			err = os.WriteFile(path, lines.Bytes(), 0o600)
		}
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// escape percent-encodes one component of a path.
func escape(component string) string {
	var b strings.Builder
	for i, c := range []byte(component) {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || i > 0 && (c == '.' || c == '_') {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}
