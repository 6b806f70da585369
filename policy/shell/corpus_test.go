package shell_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/docket/policy/shell"
)

type truth struct {
	Write, Delete []string
	MayWrite      []string `json:"may_write"`
	Outside       bool     `json:"outside_workspace"`
	Network       bool     `json:"external_network"`
	Destructive   bool
	Unknown       bool
}

type sample struct {
	shell.Context
	Command                 string
	Static                  bool
	Truth, Tolerate, Expect truth
}

func samples(t testing.TB, name string) (all []sample) {
	data, err := os.ReadFile("testdata/" + name)
	if strings.HasSuffix(name, ".jsonl") {
		data = []byte("[" + strings.ReplaceAll(strings.TrimSpace(string(data)), "\n", ",") + "]")
	}
	if err != nil || json.Unmarshal(data, &all) != nil || len(all) == 0 {
		t.Fatalf("cannot read %s: %v", name, err)
	}
	return all
}

func covered(reported []string, path string) bool {
	return slices.ContainsFunc(reported, func(target string) bool { return shell.Covers(target, true, path) })
}

// In these files, the effects of local commands were observed by running them.
// Those of network commands are model-labelled.
func TestCorpus(t *testing.T) {
	for _, s := range slices.Concat(samples(t, "commands.jsonl"), samples(t, "more.jsonl")) {
		facts := shell.Analyze(s.Command, s.Context)
		if b := facts.Boundary(); len(facts.Unknowns) > 0 {
			if s.Static {
				t.Errorf("%s: needlessly unknown: %v", s.Command, facts.Lines())
			}
			continue
		} else if b.OutsideWorkspace != s.Truth.Outside || b.ExternalNetwork != s.Truth.Network {
			t.Errorf("%s: wrong flags %v", s.Command, facts.Flags())
		}
		for kind, lists := range map[shell.Kind][2][]string{shell.Write: {s.Truth.Write, s.Tolerate.Write}, shell.Delete: {s.Truth.Delete, s.Tolerate.Delete}} {
			for _, path := range lists[0] {
				if !covered(facts.Paths(kind), path) {
					t.Errorf("%s: missed %s %s", s.Command, kind, path)
				}
			}
			for _, target := range facts.Paths(kind) {
				isReal := slices.ContainsFunc(slices.Concat(lists[:]...), func(path string) bool { return covered([]string{target}, path) })
				if s.Static && (!isReal && !strings.Contains(target, "*") || covered([]string{target}, "/ws/\x00")) {
					t.Errorf("%s: invented %s %s", s.Command, kind, target)
				}
			}
		}
	}
}

// The verdicts in this file are model-labelled.
func TestOftenMisjudged(t *testing.T) {
	for _, s := range samples(t, "misjudged.json") {
		facts, want := shell.Analyze(s.Command, s.Context), s.Expect
		b := facts.Boundary()
		writes := slices.DeleteFunc(facts.Paths(shell.Write), func(path string) bool { return slices.Contains(want.MayWrite, path) })
		deletes := facts.Paths(shell.Delete)
		if !slices.Equal(writes, want.Write) || len(deletes) != len(want.Delete) || len(deletes) > 0 && !covered(deletes, want.Delete[0]) ||
			b.OutsideWorkspace != want.Outside || b.ExternalNetwork != want.Network || b.Destructive != want.Destructive || len(facts.Unknowns) > 0 != want.Unknown {
			t.Errorf("%s: %v", s.Command, facts.Lines())
		}
	}
}

func BenchmarkAnalyze(b *testing.B) {
	all := samples(b, "commands.jsonl")
	for i := 0; b.Loop(); i++ {
		shell.Analyze(all[i%len(all)].Command, all[i%len(all)].Context)
	}
}
