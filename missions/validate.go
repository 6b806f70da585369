package missions

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"example.com/docket/missions/document"
	"example.com/docket/policy"
)

// An Error holds every fault found in a mission.
type Error = document.Error

// A Fault is one thing wrong with a mission, and the next move.
type Fault = document.Fault

type key = document.Key

// Limits on a mission.
const (
	MaxFileBytes = document.MaxBytes
	// MaxSteps bounds each of setup, steps and checks.
	MaxSteps = 100_000
	// MaxListEntries bounds each list of the policy, and carry and outputs.
	MaxListEntries = 1_000
	MaxNameLength  = 160
	MaxRepairs     = 100
	MaxOutputBytes = 16 << 20
	MaxWriteBytes  = 1 << 40
	MaxDurationMS  = int64(document.MaxDuration / time.Millisecond)
	maxCount       = 1<<31 - 1
)

// A report collects faults by the mission.toml key to blame. A loader knows
// the line of each.
type report struct{ findings []finding }

type finding struct {
	at            key
	message, hint string
}

func (r *report) add(at key, hint, format string, args ...any) {
	if !r.full() {
		r.findings = append(r.findings, finding{at, fmt.Sprintf(format, args...), hint})
	}
}

func (r *report) full() bool { return len(r.findings) >= document.MaxFaults }

// Validate checks the structure that the engine relies on, in time linear in
// the plan's size. It is safe on a plan from untrusted evidence.
func (p *Plan) Validate() error {
	var r report
	if r.checkStructure(p); len(r.findings) == 0 {
		return nil
	}
	err := &Error{}
	for _, f := range r.findings {
		err.Faults = append(err.Faults, Fault{Message: f.message, Hint: f.hint})
	}
	return err
}

// A section is one of a plan's three lists of steps.
type section struct {
	key, noun string
	steps     []Step
}

func (p *Plan) sections() [3]section {
	return [3]section{{"setup", "setup", p.Setup}, {"steps", "step", p.Steps}, {"checks", "check", p.Checks}}
}

func (s section) label(i int) string { return s.noun + " " + document.Show(s.steps[i].Name) }

func (r *report) checkStructure(p *Plan) {
	if p.Workspace != Worktree && p.Workspace != InPlace {
		r.add(key{"workspace"}, `write "worktree" or "in-place"`, "unknown workspace %s", document.Show(string(p.Workspace)))
	}
	r.checkBudgets(p.Budgets)
	r.checkPolicySize(&p.Policy)
	for _, s := range p.sections() {
		if !r.checkCount(key{s.key}, len(s.steps), MaxSteps) {
			continue
		}
		index := r.checkNames(s)
		for i := range s.steps {
			r.checkAction(s, i)
		}
		if s.key == "steps" {
			r.checkOrder(s, index)
			r.checkContracts(p, s.key)
		}
	}
}

func (r *report) checkCount(at key, n, limit int) bool {
	if n > limit {
		r.add(at, "split the mission, or let one pattern stand for many entries", "%s has %d entries; the limit is %d", at, n, limit)
	}
	return n <= limit
}

func (r *report) checkRange(at key, n, least, most int64) {
	if n < least || n > most {
		r.add(at, fmt.Sprintf("write a number from %d to %d, or leave it out", least, most), "%s is out of range: %d", at, n)
	}
}

func (r *report) checkBudgets(b Budgets) {
	for _, limit := range []struct {
		name           string
		n, least, most int64
	}{
		{"max_steps", int64(b.MaxSteps), 0, maxCount},
		{"max_repairs", int64(b.MaxRepairs), 0, MaxRepairs},
		{"max_duration", b.MaxDurationMS, 0, MaxDurationMS},
		{"step_timeout", b.StepTimeoutMS, 1, MaxDurationMS},
		{"max_output_bytes", b.MaxOutputBytes, 1, MaxOutputBytes},
		{"max_write_bytes", b.MaxWriteBytes, 1, MaxWriteBytes},
		{"max_tokens", b.MaxTokens, 0, 1 << 40},
		{"max_tool_calls", int64(b.MaxToolCalls), 0, maxCount},
		{"max_tool_turns", int64(b.MaxToolTurns), 0, maxCount},
		{"max_rounds", int64(b.MaxRounds), 0, maxCount},
	} {
		r.checkRange(key{"budgets", limit.name}, limit.n, limit.least, limit.most)
	}
}

// checkPolicySize bounds the cost of asking the policy.
func (r *report) checkPolicySize(p *policy.Policy) {
	for _, list := range []struct {
		name string
		n    int
	}{
		{"commands", len(p.Commands)}, {"scripts", len(p.Scripts)}, {"write", len(p.Write)},
		{"read", len(p.Read)}, {"env", len(p.Env)}, {"secrets", len(p.Secrets)},
	} {
		r.checkCount(key{"policy", list.name}, list.n, MaxListEntries)
	}
	for i, pattern := range p.Write {
		if err := policy.CheckWritePattern(pattern); err != nil {
			r.add(key{"policy", "write", i}, `write a pattern from the repository's root, such as "src/**", or "**" for everything`,
				"policy.write entry %s %v", document.Show(pattern), err)
		}
	}
}

func validName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && !strings.ContainsFunc(name, unprintable) &&
		(len(name) <= MaxNameLength || len([]rune(name)) <= MaxNameLength)
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) && r != '\u200d' }

var nameHint = fmt.Sprintf("write 1 to %d printable characters on one line, with no space at either end", MaxNameLength)

func (r *report) checkNames(s section) map[string]int {
	index := make(map[string]int, len(s.steps))
	for i := range s.steps {
		name := s.steps[i].Name
		if _, taken := index[name]; taken {
			r.add(key{s.key, i, "name"}, "give each a name of its own", "%s has the name of an earlier %s", s.label(i), s.noun)
			continue
		}
		if index[name] = i; !validName(name) {
			r.add(key{s.key, i, "name"}, nameHint, "%s has an unusable name", s.label(i))
		}
	}
	return index
}

func (r *report) checkAction(s section, i int) {
	step := &s.steps[i]
	actions := 0
	for _, set := range []bool{len(step.Run) > 0, step.Write != nil, step.Approval != nil, step.Agent != nil} {
		if set {
			actions++
		}
	}
	switch {
	case s.key != "steps" && (len(step.Run) == 0 || step.Contract != nil):
		r.add(key{s.key, i, "run"}, `give it a command, such as run = ["make", "test"]`, "%s runs nothing", s.label(i))
	case actions == 0:
		r.add(key{s.key, i, "run"}, `give it one of run = ["program", "argument"], write, approval or prompt`, "%s does nothing", s.label(i))
	case actions > 1:
		r.add(key{s.key, i}, "keep one of run, write, approval and prompt, and move the other to a step of its own", "%s has more than one action", s.label(i))
	case s.key != "steps" && len(step.After) > 0:
		r.add(key{s.key, i, "after"}, "remove it: they run in the order written", "after does not apply to %s", s.label(i))
	case step.Write != nil && step.ReadOnly:
		r.add(key{s.key, i, "read_only"}, "remove read_only", "%s writes a file, so it cannot be read_only", s.label(i))
	case step.TimeoutMS < 0 || step.TimeoutMS > MaxDurationMS:
		r.checkRange(key{s.key, i, "timeout"}, step.TimeoutMS, 0, MaxDurationMS)
	case step.Approval != nil:
		r.checkRange(key{s.key, i, "expires"}, step.Approval.ExpiresMS, 0, MaxDurationMS)
	}
}

// checkOrder walks the graph depth first, with a stack of its own because a
// chain may be MaxSteps long.
func (r *report) checkOrder(s section, index map[string]int) {
	type frame struct{ step, next int }
	const unseen, open, done = 0, 1, 2
	state := make([]uint8, len(s.steps))
	var stack []frame
	for root := range s.steps {
		if state[root] == unseen {
			stack = append(stack, frame{step: root})
		}
		for len(stack) > 0 && !r.full() {
			top := &stack[len(stack)-1]
			i, j := top.step, top.next
			if state[i] = open; j == len(s.steps[i].After) {
				state[i], stack = done, stack[:len(stack)-1]
				continue
			}
			top.next++
			switch before, known := index[s.steps[i].After[j]]; {
			case !known:
				r.unknownStep(s, i, j)
			case state[before] == unseen:
				stack = append(stack, frame{step: before})
			case state[before] == open:
				var cycle []int
				for _, f := range stack[slices.IndexFunc(stack, func(f frame) bool { return f.step == before }):] {
					cycle = append(cycle, f.step)
				}
				r.cycle(s, cycle)
			}
		}
	}
}

func (r *report) unknownStep(s section, i, j int) {
	name := s.steps[i].After[j]
	hint := "after takes the names of other steps"
	// The search is for a person's typing slip, so it stops at a person's scale.
	var others []string
	for k := range min(len(s.steps), 2_000) {
		if k != i {
			others = append(others, s.steps[k].Name)
		}
	}
	if nearest, _ := document.Nearest(name, others); nearest != "" {
		hint = fmt.Sprintf("did you mean %s?", document.Show(nearest))
	}
	r.add(key{s.key, i, "after", j}, hint, "%s comes after %s, which is not a step", s.label(i), document.Show(name))
}

// cycle blames the earliest step of the cycle, which must name a later one.
func (r *report) cycle(s section, cycle []int) {
	const maxNamed = 8
	first := slices.Index(cycle, slices.Min(cycle))
	var names []string
	for k := range min(len(cycle), maxNamed) {
		names = append(names, document.Show(s.steps[cycle[(first+k)%len(cycle)]].Name))
	}
	if len(cycle) > maxNamed {
		names = append(names, "...")
	}
	r.add(key{s.key, cycle[first], "after"}, "break the cycle; a step with no after follows the one above it, and after = [] follows none",
		"steps wait for each other in a cycle: %s", strings.Join(append(names, names[0]), " after "))
}
