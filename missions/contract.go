package missions

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"example.com/docket/missions/document"
	"example.com/docket/missions/schema"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ArtifactsDir is where a project keeps its artifacts, as TYPE/ID.json.
const ArtifactsDir = ".docket/workspace"

// UnitType is the artifact type whose instances are work units, and UnitKey the
// member by which any other artifact names its unit.
const (
	UnitType = "work-unit"
	UnitKey  = "work_unit"
)

// Limits on contracts.
const (
	// MaxContracts bounds the steps that have one, and the artifact types.
	MaxContracts    = 10_000
	MaxTriggerDepth = 32
	// DefaultMaxRounds is how often a step may fire in one sitting.
	DefaultMaxRounds = 20
)

// An ArtifactType is a kind of JSON value, and the schema that it must meet.
type ArtifactType struct {
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
}

// A Violation is one way in which an artifact breaks its schema.
type Violation = schema.Violation

// An Agent step leaves it to an agent how the work is done. With no Provider, the
// command that the operator names for a sitting carries it out.
type Agent struct {
	Instructions string `json:"instructions"`
	// Provider names who does it. Model, if set, replaces the provider's own.
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Role     string `json:"role,omitempty"`
	// Tools are those of Docket's own that are offered: all of DefaultTools if nil.
	Tools []string `json:"tools,omitzero"`
	// Delegates are the providers to which it may hand jobs.
	Delegates []string `json:"delegates,omitempty"`
	MayAsk    bool     `json:"may_ask,omitzero"`
	// OutputSchema, if set, is a JSON Schema that its reply must meet.
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`
}

// A Contract says which artifacts a step reads and owes, and when it fires.
type Contract struct {
	// Scoped steps run once for each work unit, and see only that unit's artifacts.
	Scoped     bool     `json:"scoped,omitzero"`
	Requires   []string `json:"requires,omitempty"`
	Accepts    []string `json:"accepts,omitempty"`
	Produces   []string `json:"produces,omitempty"`
	MayProduce []string `json:"may_produce,omitempty"`
	Choices    []Choice `json:"required_output_choices,omitempty"`
	// Trigger, if nil, always holds.
	Trigger *Trigger `json:"trigger,omitzero"`
}

// A Choice is met by producing exactly one of its member types.
type Choice struct {
	Name    string   `json:"name" key:"name,required"`
	Members []string `json:"members" key:"members,required"`
}

// A Trigger is a condition on one artifact type, or a combination of conditions.
type Trigger struct {
	Type       string    `json:"type" key:"type,required" hint:"write trigger = { type = \"on_artifact\", name = \"spec\" }"`
	Name       string    `json:"name,omitempty" key:"name"`
	Conditions []Trigger `json:"conditions,omitempty" key:"conditions"`
}

// The types of trigger.
const (
	OnArtifact = "on_artifact"
	OnChange   = "on_change"
	OnInvalid  = "on_invalid"
	AllOf      = "all_of"
	AnyOf      = "any_of"
)

// IsLeaf reports whether the trigger is about one artifact type.
func (t *Trigger) IsLeaf() bool { return t.Type != AllOf && t.Type != AnyOf }

func (t *Trigger) String() string {
	if t == nil {
		return AllOf + "()"
	}
	if t.IsLeaf() {
		return t.Type + "(" + t.Name + ")"
	}
	parts := make([]string, len(t.Conditions))
	for i := range t.Conditions {
		parts[i] = t.Conditions[i].String()
	}
	return t.Type + "(" + strings.Join(parts, ", ") + ")"
}

// Types lists the artifact types that the trigger names. t may be nil.
func (t *Trigger) Types() (types []string) {
	if t == nil {
		return nil
	}
	if t.IsLeaf() {
		return []string{t.Name}
	}
	for i := range t.Conditions {
		types = append(types, t.Conditions[i].Types()...)
	}
	return types
}

// Optional lists the outputs that one attempt need not produce.
func (c *Contract) Optional() []string {
	types := slices.Clone(c.MayProduce)
	for _, choice := range c.Choices {
		types = append(types, choice.Members...)
	}
	return types
}

// Outputs lists every type that the step may produce.
func (c *Contract) Outputs() []string { return distinct(slices.Concat(c.Produces, c.Optional())) }

// Inputs lists every type that the step reads or is triggered by.
func (c *Contract) Inputs() []string {
	return distinct(slices.Concat(c.Requires, c.Accepts, c.Trigger.Types()))
}

// HasContracts reports whether the plan deals in artifacts.
func (p *Plan) HasContracts() bool { return p.Open || len(p.Types) > 0 }

// Type returns the named artifact type, or nil. Types are sorted by name.
func (p *Plan) Type(name string) *ArtifactType {
	i, found := slices.BinarySearchFunc(p.Types, name, func(t ArtifactType, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return nil
	}
	return &p.Types[i]
}

// ContractDigest covers all that gives a step's past success its meaning: what it
// does, its contract, and the schemas of the types that it touches.
func (p *Plan) ContractDigest(step *Step) [sha256.Size]byte {
	parts := []any{step.Run, step.Agent, step.Contract}
	for _, name := range slices.Concat(step.Contract.Inputs(), step.Contract.Outputs()) {
		parts = append(parts, p.Type(name))
	}
	data, _ := json.Marshal(parts, jsontext.AllowInvalidUTF8(true)) // all of these have a JSON form
	return sha256.Sum256(data)
}

// UnitUse says whether the schema's root mentions work_unit, and whether it requires it.
func (t *ArtifactType) UnitUse() (mentions, requires bool) {
	var root struct {
		Required   []string                  `json:"required"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	_ = json.Unmarshal(t.Schema, &root) // a schema of another shape says nothing of it
	requires = slices.Contains(root.Required, UnitKey)
	return requires || root.Properties[UnitKey] != nil, requires
}

// SafeName reports whether name can stand for a file or folder within another.
func SafeName(name string) bool {
	return name != "" && name != "." && !strings.ContainsAny(name, "/\\\x00") && !strings.Contains(name, "..")
}

const safeNameHint = `write a name that is not empty and holds no "/", "\" or ".."`

// checkContracts blames faults on the entries of the named list.
func (r *report) checkContracts(p *Plan, list string) {
	for i, t := range p.Types {
		if !SafeName(t.Name) || i > 0 && t.Name <= p.Types[i-1].Name {
			r.add(key{"artifact_types"}, safeNameHint, "artifact type %s is unusable, repeated or out of order", document.Show(t.Name))
		}
	}
	contracts, producers := 0, map[string]string{}
	for i := range p.Steps {
		step, at := &p.Steps[i], key{list, i}
		c, label := step.Contract, document.Show(step.Name)
		if c == nil {
			if p.Open || step.Agent != nil && !step.NamesAgent() {
				r.add(at, "give it a contract", "%s has no contract", label)
			}
			continue
		}
		if contracts++; step.ChoosesEffects() != p.Open && !step.NamesAgent() || step.Run == nil && step.Agent == nil || !p.HasContracts() || p.Open && len(step.After) > 0 {
			r.add(at, "give it a command with run, and name an artifact type", "%s cannot have a contract", label)
		}
		for _, name := range distinct(slices.Clone(c.Produces)) {
			if other, taken := producers[name]; taken {
				r.add(at.With("produces"), "let one of them produce it, and list it under may_produce in the other",
					"%s is produced by both %s and %s", document.Show(name), other, label)
			}
			producers[name] = label
		}
		if len(distinct(slices.Clone(c.Produces))) < len(c.Produces) {
			r.add(at.With("produces"), "list each type once", "%s produces a type twice: %s", label, strings.Join(c.Produces, ", "))
		}
		r.checkChoices(p, at, label, c)
		if c.Trigger != nil {
			r.checkTrigger(at.With("trigger"), label, c.Trigger, 1)
		}
	}
	r.checkCount(key{list}, contracts, MaxContracts)
	r.checkCount(key{"artifact_types"}, len(p.Types), MaxContracts)
}

func (r *report) checkChoices(p *Plan, at key, label string, c *Contract) {
	names, outputs := map[string]bool{}, map[string]bool{}
	for _, name := range slices.Concat(c.Produces, c.MayProduce) {
		outputs[name] = true
	}
	for j, choice := range c.Choices {
		at, which := at.With("required_output_choices", j), fmt.Sprintf("choice %s of %s", document.Show(choice.Name), label)
		if !SafeName(choice.Name) || names[choice.Name] {
			r.add(at.With("name"), safeNameHint+", once", "%s has an unusable or repeated name", which)
		}
		if names[choice.Name] = true; len(choice.Members) < 2 {
			r.add(at.With("members"), "list at least two, or move the one to produces", "%s has fewer than two members", which)
		}
		for _, member := range choice.Members {
			if p.Type(member) == nil {
				r.add(at.With("members"), "declare it under [[artifact_types]]", "%s names the undeclared type %s", which, document.Show(member))
			} else if outputs[member] {
				r.add(at.With("members"), "list each output once", "%s names %s, which is an output already", which, document.Show(member))
			}
			outputs[member] = true
		}
	}
}

func (r *report) checkTrigger(at key, label string, t *Trigger, depth int) {
	switch {
	case depth > MaxTriggerDepth:
		r.add(at, "flatten it", "the trigger of %s is nested more than %d deep", label, MaxTriggerDepth)
	case !t.IsLeaf():
		for i := range t.Conditions {
			r.checkTrigger(at.With("conditions", i), label, &t.Conditions[i], depth+1)
		}
	case t.Type != OnArtifact && t.Type != OnChange && t.Type != OnInvalid:
		r.add(at.With("type"), "write on_artifact, on_change, on_invalid, all_of or any_of",
			"%s has the unknown trigger type %s", label, document.Show(t.Type))
	case t.Name == "":
		r.add(at, `add name = "TYPE"`, "the %s trigger of %s has no name of an artifact type", t.Type, label)
	}
}
