// Package drawing draws a plan's order and status as text, Mermaid or SVG.
package drawing

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/docket/missions"
)

// A Graph has its nodes in the order in which they would run.
type Graph struct {
	Name  string `json:"name"`
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// A Node is a step, or an artifact type that no step makes.
type Node struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	// Level is one more than that of the deepest earlier node that leads to it.
	Level int `json:"level"`
}

// Input is the status of a node that is no step.
const Input = "input"

// An Edge joins two nodes, by their indexes.
type Edge struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Artifact is the type that flows along it, or "" for an after.
	Artifact string `json:"artifact,omitempty"`
	Optional bool   `json:"optional,omitzero"`
}

// MaxEdges is more than anyone can read.
const MaxEdges = 200_000

// New lays out a plan's steps, each with the status given for its name.
func New(plan *missions.Plan, status func(step string) string) (*Graph, error) {
	g := &Graph{Name: plan.Name}
	order := ordered(plan)
	makers, nodeOf := map[string][]string{}, map[string]int{}
	for _, step := range order {
		if step.Contract != nil {
			for _, name := range step.Contract.Outputs() {
				makers[name] = append(makers[name], step.Name)
			}
		}
	}
	sources := map[string]int{}
	for _, step := range order {
		for _, name := range inputsOf(step) {
			if _, has := sources[name]; !has && makers[name] == nil {
				sources[name], g.Nodes = len(g.Nodes), append(g.Nodes, Node{Name: name, Status: Input})
			}
		}
	}
	for _, step := range order {
		nodeOf[step.Name], g.Nodes = len(g.Nodes), append(g.Nodes, Node{Name: step.Name, Status: status(step.Name)})
	}
	for _, step := range order {
		to := nodeOf[step.Name]
		for _, name := range step.After {
			g.join(Edge{From: nodeOf[name], To: to})
		}
		for _, name := range inputsOf(step) {
			optional := !slices.Contains(step.Contract.Requires, name) && !slices.Contains(step.Contract.Trigger.Types(), name)
			if from, isSource := sources[name]; isSource {
				g.join(Edge{from, to, name, optional})
			}
			for _, maker := range makers[name] {
				g.join(Edge{nodeOf[maker], to, name, optional})
			}
		}
		if len(g.Edges) > MaxEdges {
			return nil, fmt.Errorf("the graph has more than %d edges", MaxEdges)
		}
	}
	return g, nil
}

func inputsOf(step *missions.Step) []string {
	if step.Contract == nil {
		return nil
	}
	return step.Contract.Inputs()
}

// ordered puts each step after those that it must wait for, as far as cycles allow.
func ordered(plan *missions.Plan) (order []*missions.Step) {
	byName, producer, placed := map[string]*missions.Step{}, map[string]*missions.Step{}, map[*missions.Step]bool{}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if byName[step.Name] = step; step.Contract != nil {
			for _, name := range step.Contract.Outputs() {
				if producer[name] == nil || slices.Contains(step.Contract.Produces, name) {
					producer[name] = step
				}
			}
		}
	}
	var place func(*missions.Step)
	place = func(step *missions.Step) {
		if step == nil || placed[step] {
			return
		}
		placed[step] = true
		for _, name := range step.After {
			place(byName[name])
		}
		if c := step.Contract; c != nil {
			needs := slices.Clone(c.Requires)
			if c.Trigger != nil && c.Trigger.Type != missions.AnyOf {
				needs = append(needs, c.Trigger.Types()...)
			}
			for _, name := range needs {
				place(producer[name])
			}
		}
		order = append(order, step)
	}
	for i := range plan.Steps {
		place(&plan.Steps[i])
	}
	return order
}

func (g *Graph) join(e Edge) {
	if e.From == e.To {
		return
	}
	if g.Edges = append(g.Edges, e); e.From < e.To {
		g.Nodes[e.To].Level = max(g.Nodes[e.To].Level, g.Nodes[e.From].Level+1)
	}
}

// Needs says, for each node, what leads to it. A question mark follows what is optional.
func (g *Graph) Needs() [][]string {
	needs := make([][]string, len(g.Nodes))
	for _, e := range g.Edges {
		from := g.Nodes[e.From]
		label := e.Artifact
		if e.Optional {
			label += "?"
		}
		if e.Artifact == "" {
			label = from.Name
		} else if from.Status != Input {
			label += " (" + from.Name + ")"
		}
		needs[e.To] = append(needs[e.To], label)
	}
	return needs
}

var fills = map[string]string{
	"ready": "#c8e6c9", "running": "#b3e5fc", "blocked": "#ffcdd2", "waiting": "#fff3c4", "done": "#e0e0e0",
}

func fill(status string) string {
	if colour, has := fills[status]; has {
		return colour
	}
	return "#ffffff"
}

// Mermaid returns a flowchart.
func (g *Graph) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	for i, n := range g.Nodes {
		if n.Status == Input {
			fmt.Fprintf(&b, "  n%d([\"%s\"])\n", i, mermaidText(n.Name))
		} else {
			fmt.Fprintf(&b, "  n%d[\"%s: %s\"]\n  style n%d fill:%s,color:#000\n", i, mermaidText(n.Name), n.Status, i, fill(n.Status))
		}
	}
	for _, e := range g.Edges {
		arrow := "-->"
		if e.Optional {
			arrow = "-.->"
		}
		if e.Artifact != "" && g.Nodes[e.From].Status != Input {
			arrow += `|"` + mermaidText(e.Artifact) + `"|`
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", e.From, arrow, e.To)
	}
	return b.String()
}

// mermaidText spells as an entity whatever Mermaid or HTML might obey.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_.", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
