package shell

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// SchemaVersion is that of [Summary] and [Impact].
const SchemaVersion = "1"

// A Summary is the short form of the facts. Its lists are sorted and unique.
type Summary struct {
	SchemaVersion string `json:"schema_version"`
	Touches       struct {
		Read   []string `json:"read"`
		Write  []string `json:"write"`
		Delete []string `json:"delete"`
	} `json:"touches"`
	Boundary       Boundary   `json:"boundary"`
	Scripts        []Script   `json:"scripts"`
	Unknown        bool       `json:"unknown"`
	UnknownReasons []string   `json:"unknown_reasons"`
	Evidence       []Evidence `json:"evidence"`
}

// Summary returns the short form.
func (f *Facts) Summary() Summary {
	s := Summary{SchemaVersion: SchemaVersion, Boundary: f.Boundary(), Unknown: len(f.Unknowns) > 0, UnknownReasons: f.Codes()}
	s.Touches.Read, s.Touches.Write, s.Touches.Delete = f.Paths(Read), f.Paths(Write), f.Paths(Delete)
	s.Scripts = slices.SortedFunc(slices.Values(f.Scripts), func(x, y Script) int {
		return cmp.Or(cmp.Compare(x.Tool, y.Tool), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Source, y.Source))
	})
	for _, stage := range f.Stages {
		if len(stage.Effects) > 0 || stage.Destructive {
			s.Evidence = append(s.Evidence, stage.Evidence)
		}
	}
	for _, u := range f.Unknowns {
		s.Evidence = append(s.Evidence, u.Evidence)
	}
	slices.SortFunc(s.Evidence, func(x, y Evidence) int {
		return cmp.Or(x.StartByte-y.StartByte, x.EndByte-y.EndByte, cmp.Compare(x.Source, y.Source), cmp.Compare(x.Path, y.Path),
			cmp.Compare(x.Field, y.Field), cmp.Compare(x.Snippet, y.Snippet))
	})
	s.Evidence = slices.Compact(s.Evidence)
	return s
}

// Impact is the long form of the facts.
type Impact struct {
	SchemaVersion string `json:"schema_version"`
	Command       string `json:"command"`
	Cwd           string `json:"cwd"`
	Analysis      struct {
		Coverage     string `json:"coverage"`
		Completeness string `json:"completeness"`
		// Limits names those that were reached.
		Limits []string `json:"limits"`
		Parser string   `json:"parser"`
	} `json:"analysis"`
	Stages   []ImpactStage `json:"stages"`
	Unknowns []Unknown     `json:"unknowns"`
	Flags    []string      `json:"flags"`
	Summary  string        `json:"summary"`
}

// An ImpactStage is a [Stage] in an [Impact].
type ImpactStage struct {
	Index        int            `json:"index"`
	Command      string         `json:"command"`
	Condition    Condition      `json:"condition"`
	Completeness string         `json:"completeness"`
	Effects      []ImpactEffect `json:"effects"`
}

// An ImpactEffect is an [Effect] in an [Impact].
type ImpactEffect struct {
	ID         string     `json:"id"`
	Kind       Kind       `json:"kind"`
	RawTarget  string     `json:"raw_target"`
	Target     string     `json:"target"`
	Stage      int        `json:"stage"`
	Certainty  Certainty  `json:"certainty"`
	Provenance Provenance `json:"provenance"`
	Condition  Condition  `json:"condition"`
	Evidence   []Evidence `json:"evidence"`
}

// Impact returns the long form.
func (f *Facts) Impact() Impact {
	grades := [...]string{"complete", "partial", "unknown"}
	im := Impact{SchemaVersion: SchemaVersion, Command: f.Command, Cwd: f.Cwd, Unknowns: f.Unknowns, Summary: strings.Join(f.Lines(), "; ")}
	worst, coverage := min(len(f.Unknowns), 1), "minimal"
	for _, stage := range f.Stages {
		s, grade := ImpactStage{Index: stage.Index, Command: stage.Evidence.Snippet, Condition: stage.Condition}, 0
		for i, e := range stage.Effects {
			id := fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%d %d %s %q %q", stage.Index, i, e.Kind, e.Raw, e.Target)))
			s.Effects = append(s.Effects, ImpactEffect{id, e.Kind, e.Raw, e.Target, stage.Index, e.Certainty, e.Provenance, stage.Condition, []Evidence{stage.Evidence}})
		}
		if stage.Incomplete {
			grade = 2
		}
		if !stage.Incomplete || slices.ContainsFunc(stage.Effects, func(e Effect) bool { return e.Certainty != Unsure }) {
			grade, coverage = grade/2, "partial"
		}
		s.Completeness, worst = grades[grade], max(worst, grade)
		im.Stages = append(im.Stages, s)
	}
	if len(f.Unknowns) == 0 {
		coverage = "complete"
	} else if len(f.Stages) == 0 {
		worst = 2
	}
	im.Analysis.Coverage, im.Analysis.Completeness, im.Analysis.Parser = coverage, grades[worst], "mvdan.cc/sh (bash)"
	im.Flags = slices.DeleteFunc(f.Flags(), func(flag string) bool { return Word(flag).is("outside_workspace sensitive_path install") })
	for _, code := range f.Codes() {
		switch Code(code) {
		case ContextMissing, EnvMissing, ScriptNotProvided:
			im.Flags = append(im.Flags, "context_missing")
		case ParseError, UnsupportedSyntax, UnsupportedCommand:
			im.Flags = append(im.Flags, "unsupported")
		case AnalysisTimeout:
			im.Flags = append(im.Flags, code)
			fallthrough
		case InputTooLarge, ExpansionLimit, ExpansionCycle:
			im.Analysis.Limits = append(im.Analysis.Limits, code)
		}
	}
	slices.Sort(im.Flags)
	im.Flags = slices.Compact(im.Flags)
	return im
}

// Lines gives the facts for people, with long lists cut short.
func (f *Facts) Lines() (lines []string) {
	const most = 20
	add := func(label string, items []string) {
		if len(items) > most {
			items = append(items[:most:most], fmt.Sprint("and ", len(items)-most, " more"))
		}
		if len(items) > 0 {
			lines = append(lines, label+": "+strings.Join(items, ", "))
		}
	}
	for _, kind := range []Kind{Read, Write, Delete, Network} {
		add(string(kind), f.Paths(kind))
	}
	if f.does(Process) {
		lines = append(lines, "acts on other processes")
	}
	add("flags", f.Flags())
	var scripts, unknowns []string
	for _, s := range f.Scripts {
		scripts = append(scripts, s.Tool+" "+s.Name+" ("+s.Source+")")
	}
	add("scripts", scripts)
	for _, u := range f.Unknowns {
		if line := "unknown: " + u.Message + " (" + string(u.Code) + ")"; len(unknowns) < most && !slices.Contains(unknowns, line) {
			unknowns = append(unknowns, line)
		}
	}
	if lines = append(lines, unknowns...); lines == nil {
		return []string{"touches nothing"}
	}
	return lines
}

// Harmless reports whether the command provably does no more than read ordinary
// files of the workspace.
func (f *Facts) Harmless() bool {
	return len(f.Unknowns) == 0 && len(f.Flags()) == 0 && !f.does(Write) && !f.does(Process)
}
