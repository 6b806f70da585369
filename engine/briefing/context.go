// Package briefing tells people and agents where contracts stand, in runa's shapes:
// what a step is given and owes, and what holds each step back.
package briefing

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"github.com/go-json-experiment/json/jsontext"
)

// A Context is all that an agent needs to carry out one step.
type Context struct {
	Protocol     string  `json:"protocol"`
	Unit         *string `json:"work_unit"`
	Instructions string  `json:"instructions"`
	Inputs       []Input `json:"inputs"`
	Outputs      Outputs `json:"expected_outputs"`
}

// An Input is a valid artifact that the step requires or accepts.
type Input struct {
	Type         string `json:"artifact_type"`
	ID           string `json:"instance_id"`
	Path         string `json:"display_path"`
	Hash         string `json:"content_hash"`
	Relationship string `json:"relationship"`

	blob chain.Hash
}

// Outputs are what the step owes.
type Outputs struct {
	Produces   []string          `json:"produces"`
	MayProduce []string          `json:"may_produce"`
	Choices    []missions.Choice `json:"required_output_choices"`
}

// Path returns where an artifact lies within its project.
func Path(ref event.Ref) string { return path.Join(missions.ArtifactsDir, ref.String()) }

// eachInput visits the valid required instances, then the accepted ones.
func eachInput(s *engine.State, j engine.Judgement, visit func(i *engine.Instance, relationship string)) {
	seen := map[string]bool{}
	for k, names := range [][]string{j.Requires, j.Accepts} {
		for _, name := range names {
			if seen[name] || k == 1 && s.Work.Partial(name) {
				continue
			}
			seen[name] = true
			for _, i := range s.Work.Visible(name, j.Unit) {
				if i.Status == event.Valid && i.Retired == "" {
					visit(i, []string{"requires", "accepts"}[k])
				}
			}
		}
	}
}

// For returns the step's context, from the artifacts as they stand.
func For(s *engine.State, j engine.Judgement) Context {
	c := Context{Protocol: j.Step, Outputs: Outputs{j.Produces, j.MayProduce, j.Choices}}
	if j.Unit != "" {
		c.Unit = &j.Unit
	}
	if agent := s.Plan.Steps[j.Index].Agent; agent != nil {
		c.Instructions = agent.Instructions
	}
	eachInput(s, j, func(i *engine.Instance, relationship string) {
		c.Inputs = append(c.Inputs, Input{i.Type, i.ID, Path(i.Ref), "sha256:" + i.SHA256.String(), relationship, i.SHA256})
	})
	return c
}

// SessionPrompt is what an agent is told when it is to drive one step of a session.
const SessionPrompt = `# Session tick

Use the tools of the MCP server that RUNA_MCP_CONFIG describes.

1. Call next-protocol-context, and follow the instructions that it returns.
2. Deliver each output that is owed, by calling the tool of that name.
3. Call advance, once.
4. Stop. Do not begin the next step.
`

// Markdown renders the context as a prompt, with each input's content from read.
func (c *Context) Markdown(read func(chain.Hash) ([]byte, error)) ([]byte, error) {
	var b bytes.Buffer
	b.WriteString("# Protocol: " + c.Protocol)
	if c.Unit != nil {
		fmt.Fprintf(&b, " (work_unit=%s)", *c.Unit)
	}
	if b.WriteString("\n"); strings.TrimSpace(c.Instructions) != "" {
		fmt.Fprintf(&b, "\n## Protocol instructions\n\n%s\n", strings.TrimSpace(c.Instructions))
	}
	headings, last := map[string]string{"requires": "Required inputs", "accepts": "Accepted inputs"}, ""
	for _, in := range c.Inputs {
		if in.Relationship != last {
			fmt.Fprintf(&b, "\n## %s\n", headings[in.Relationship])
			last = in.Relationship
		}
		content, err := read(in.blob)
		if err == nil {
			fmt.Fprintf(&b, "\n### %s: %s\n\n", in.Type, in.ID)
			err = writeItem(&b, jsontext.NewDecoder(bytes.NewBuffer(content)), "", "")
		}
		if err != nil {
			return nil, fmt.Errorf("render %s: %w", in.Path, err)
		}
	}
	c.Outputs.write(&b)
	return b.Bytes(), nil
}

// maxIndent keeps a deeply nested value from growing with the square of its depth.
const maxIndent = 64

// writeItem writes the next value as a labelled list. Every line of it is indented
// or a list item, so that an artifact's text cannot pass for a heading.
func writeItem(b *bytes.Buffer, d *jsontext.Decoder, indent, label string) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	within := strings.NewReplacer("\r\n", "\n"+indent+"    ", "\n", "\n"+indent+"    ", "\r", "\n"+indent+"    ")
	line := func(text string) {
		if text = strings.TrimSpace(label + " " + text); strings.ContainsAny(text, "\r\n") {
			text = within.Replace(text)
		}
		b.WriteString(indent + "- " + text + "\n")
	}
	kind := token.Kind()
	switch next := d.PeekKind(); {
	case kind != '{' && kind != '[':
		line(token.String())
		return nil
	case next == '}' || next == ']':
		line("(none)")
	case label != "":
		if line(""); len(indent) < maxIndent {
			indent += "  "
		}
	}
	for n := 1; d.PeekKind() != '}' && d.PeekKind() != ']'; n++ {
		label := fmt.Sprintf("%d.", n)
		if kind == '{' {
			name, err := d.ReadToken()
			if err != nil {
				return err
			}
			label = name.String() + ":"
		}
		if err := writeItem(b, d, indent, label); err != nil {
			return err
		}
	}
	_, err = d.ReadToken()
	return err
}

func (o *Outputs) write(b *bytes.Buffer) {
	b.WriteString("\n## Outputs owed\n\n")
	if len(o.Produces)+len(o.MayProduce)+len(o.Choices) == 0 {
		b.WriteString("None.\n")
		return
	}
	for _, name := range o.Produces {
		fmt.Fprintf(b, "- You must produce: %s\n", name)
	}
	for _, choice := range o.Choices {
		fmt.Fprintf(b, "- For %s, you must produce exactly one of: %s\n", choice.Name, strings.Join(choice.Members, ", "))
	}
	for _, name := range o.MayProduce {
		fmt.Fprintf(b, "- You may produce: %s\n", name)
	}
	b.WriteString("\nDeliver each by calling the MCP tool of that name, with an instance_id and the artifact's fields.\n")
}
