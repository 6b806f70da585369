package missions

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/docket/missions/document"
	"example.com/docket/missions/schema"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Reader returns a file that a mission refers to. A relative path starts where
// the mission's own name does.
type Reader func(path string) ([]byte, error)

// contractTable holds the keys that protocols and steps share.
type contractTable struct {
	Scoped     bool     `key:"scoped"`
	Requires   []string `key:"requires"`
	Accepts    []string `key:"accepts"`
	Produces   []string `key:"produces"`
	MayProduce []string `key:"may_produce"`
	Choices    []Choice `key:"required_output_choices"`
}

func (t *contractTable) compile(trigger *Trigger) *Contract {
	c := &Contract{
		Scoped: t.Scoped, Requires: distinct(t.Requires), Accepts: distinct(t.Accepts), MayProduce: distinct(t.MayProduce), Trigger: trigger,
	}
	c.Produces, c.Choices = append(c.Produces, t.Produces...), append(c.Choices, t.Choices...)
	return c
}

// manifestFile is a runa methodology's manifest.toml.
type manifestFile struct {
	Name      string              `key:"name,required"`
	Types     []map[string]string `key:"artifact_types,required" hint:"declare each type as [[artifact_types]] with a name, and no other key"`
	Protocols []struct {
		Name    string   `key:"name,required"`
		Trigger *Trigger `key:"trigger,required" hint:"write trigger = { type = \"on_artifact\", name = \"spec\" }"`
		contractTable
	} `key:"protocols,required"`
}

// LoadMethodology compiles a runa manifest, with the schemas and instructions beside
// it. The plan has only a name, types and steps: a mission gives it the rest.
func LoadMethodology(name string, read Reader) (*Plan, error) {
	data, err := read(name)
	if err != nil {
		return nil, &Error{Cause: err, Faults: []Fault{{File: name, Message: reason(err), Hint: "name the methodology's manifest.toml"}}}
	}
	doc, err := document.Parse(name, data)
	if err != nil {
		return nil, err
	}
	var file manifestFile
	doc.WarnOfUnknown = true
	doc.Decode(&file)
	l := &loader{doc: doc, dir: path.Dir(name), read: read}
	p := &Plan{Name: file.Name, Open: true}
	l.declare(p, l.typeNames(file.Types))
	for i, protocol := range file.Protocols {
		step := Step{Name: protocol.Name, Agent: &Agent{}, Contract: protocol.compile(protocol.Trigger)}
		if at := (key{"protocols", i, "name"}); !SafeName(step.Name) {
			l.add(at, safeNameHint, "protocol %s has an unusable name", document.Show(step.Name))
		} else if text, ok := l.beside(at, "protocols", step.Name, "PROTOCOL.md"); ok {
			text, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text) // it replaces what it cannot decode
			step.Agent.Instructions = string(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
		}
		p.Steps = append(p.Steps, step)
	}
	l.checkNames(section{"protocols", "protocol", p.Steps})
	l.checkContracts(p, "protocols")
	l.checkUnits(p, "protocols")
	for _, f := range doc.Warnings {
		p.notes = append(p.notes, f.String()+"; "+f.Hint)
	}
	return p, l.err()
}

func reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

// beside reads a file that belongs to the one being loaded.
func (l *loader) beside(at key, parts ...string) ([]byte, bool) {
	name := path.Join(l.dir, path.Join(parts...))
	data, err := l.read(name)
	switch {
	case err != nil:
		l.add(at, "create that file, or correct the name", "%s: %s", name, reason(err))
	case len(data) > MaxFileBytes:
		l.add(at, "shorten it", "%s is larger than %d MiB", name, MaxFileBytes>>20)
	default:
		return data, true
	}
	return nil, false
}

// typeNames returns where each type is declared.
func (l *loader) typeNames(tables []map[string]string) map[string]key {
	declared := map[string]key{}
	for i, table := range tables {
		at, name := key{"artifact_types", i}, table["name"]
		for _, other := range slices.Sorted(maps.Keys(table)) {
			if other != "name" {
				l.add(at.With(other), "remove it: a type's schema is schemas/NAME.schema.json", "artifact type %s has the unknown key %s", document.Show(name), document.Show(other))
			}
		}
		if declared[name] != nil {
			l.add(at, "declare each type once", "artifact type %s is declared twice", document.Show(name))
		}
		declared[name] = at
	}
	return declared
}

// declare reads each type's schema. Whether that is a sound schema is for Warnings to say.
func (l *loader) declare(p *Plan, declared map[string]key) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !SafeName(name) {
			l.add(declared[name], safeNameHint, "artifact type %s has an unusable name", document.Show(name))
			continue
		}
		t := ArtifactType{Name: name}
		if data, ok := l.beside(declared[name], "schemas", name+".schema.json"); ok {
			var err error
			if t.Schema, err = schema.Canonical(data); err != nil {
				l.add(declared[name], "correct the schema", "%s is not JSON: %v", path.Join(l.dir, "schemas", name+".schema.json"), err)
			}
		}
		p.Types = append(p.Types, t)
	}
}

func (l *loader) checkUnits(p *Plan, list string) {
	for i, step := range p.Steps {
		if step.Contract == nil || step.Contract.Scoped {
			continue
		}
		for _, name := range step.Contract.Outputs() {
			if t := p.Type(name); t != nil && bytes.Contains(t.Schema, []byte(UnitKey)) {
				if _, requires := t.UnitUse(); requires {
					l.add(key{list, i}, "add scoped = true, or take work_unit out of the schema's required",
						"%s is not scoped, but the schema of its output %s requires work_unit", document.Show(step.Name), document.Show(name))
				}
			}
		}
	}
}

// declareStepTypes gives a mission the types that it declares or its steps name.
func (l *loader) declareStepTypes(p *Plan, tables []map[string]string) {
	declared := l.typeNames(tables)
	for i, step := range p.Steps {
		if c := step.Contract; c != nil {
			for _, name := range slices.Concat(c.Inputs(), c.Outputs()) {
				if declared[name] == nil && name != "" {
					declared[name] = key{"steps", i}
				}
			}
		}
	}
	l.declare(p, declared)
	l.checkUnits(p, "steps")
}

// adoptMethodology makes the manifest's protocols the mission's steps.
func (l *loader) adoptMethodology(p *Plan, file *missionFile) {
	for _, name := range []string{"steps", "checks", "outputs", "artifact_types", "repository", "base", "carry"} {
		if l.doc.Has(key{name}) {
			l.add(key{name}, "remove it, or move it to a mission of its own", "%s does not apply to a mission with a methodology", name)
		}
	}
	if l.doc.Has(key{"workspace"}) && p.Workspace != InPlace {
		l.add(key{"workspace"}, `write workspace = "in-place"`, "a methodology runs in place")
	}
	name := file.Methodology
	if !path.IsAbs(name) {
		name = path.Join(l.dir, name)
	}
	method, err := LoadMethodology(name, l.read)
	if l.nested = err; err != nil {
		return
	}
	p.Open, p.Workspace, p.Types, p.Steps, p.notes = true, InPlace, method.Types, method.Steps, method.notes
	if p.Methodology = method.Name; file.Budgets.MaxSteps == nil {
		p.Budgets.MaxSteps = len(p.Steps)
	}
	for i := range p.Steps {
		step := &p.Steps[i]
		step.ReadOnly, step.Network, step.Secrets = !p.Writes(), p.Policy.Network, p.Policy.Secrets
		step.Agent.Provider = file.Agent
	}
}

// Writes reports whether the policy lets any file of the tree change.
func (p *Plan) Writes() bool {
	return slices.ContainsFunc(p.Policy.Write, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") })
}
