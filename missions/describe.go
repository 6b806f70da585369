package missions

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/docket/policy"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode returns the plan as JSON. Equal plans give equal bytes.
func (p *Plan) Encode() []byte {
	data, err := json.Marshal(p, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // Every field of a Plan has a JSON form.
	}
	return data
}

// Digest returns the SHA-256 of Encode, in hex.
func (p *Plan) Digest() string {
	sum := sha256.Sum256(p.Encode())
	return hex.EncodeToString(sum[:])
}

// SecretNames returns, sorted, every secret that the policy or a command names.
func (p *Plan) SecretNames() []string {
	names := slices.Clone(p.Policy.Secrets)
	for _, s := range p.sections() {
		for i := range s.steps {
			if !slices.Equal(s.steps[i].Secrets, p.Policy.Secrets) {
				names = append(names, s.steps[i].Secrets...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Grants describes, a line each, what the plan allows beyond commands and
// scripts. A plan with no grants needs no approval.
func (p *Plan) Grants() []string {
	var grants, writable, excluded []string
	for _, pattern := range p.Policy.Write {
		if path, isExclusion := strings.CutPrefix(pattern, "!"); isExclusion {
			excluded = append(excluded, path)
		} else {
			writable = append(writable, pattern)
		}
	}
	grant := func(what string, items []string, qualifier string) {
		if len(items) > 0 {
			grants = append(grants, what+" "+list(items)+qualifier)
		}
	}
	qualifier := ""
	if len(excluded) > 0 {
		qualifier = " (except " + list(excluded) + ")"
	}
	if p.Workspace == InPlace {
		qualifier += ", in the repository's own folder"
	}
	grant("write", writable, qualifier)
	var agents []string
	for _, a := range p.AgentNames() {
		agents = append(agents, a.Provider)
	}
	grant("show the files to the agent", distinct(agents), "")
	grant("read", p.Policy.Read, " on this machine")
	grant("use the variables", p.Policy.Env, "")
	grant("use the secrets", p.Policy.Secrets, "")
	network := func(hosts []string, where string) {
		if policy.WholeNetwork(hosts) {
			grants = append(grants, "use the network"+where)
		} else {
			grant("connect to", hosts, where)
		}
	}
	network(p.Policy.Network, "")
	for _, s := range p.sections() {
		for i := range s.steps {
			step := &s.steps[i]
			if len(step.Secrets) > 0 && !slices.Equal(step.Secrets, p.Policy.Secrets) {
				grant("use the secrets", step.Secrets, " in "+s.label(i))
			}
			if !slices.Equal(step.Network, p.Policy.Network) && !policy.WholeNetwork(p.Policy.Network) {
				network(step.Network, " in "+s.label(i))
			}
		}
	}
	return grants
}

// list quotes only the items that could be misread.
func list(items []string) string {
	shown := slices.Clone(items)
	for i, item := range shown {
		if strings.ContainsAny(item, ` ,"()`) || strings.ContainsFunc(item, unprintable) {
			shown[i] = strconv.Quote(item)
		}
	}
	return strings.Join(shown, ", ")
}

// Warnings describes what is legal but probably not meant.
func (p *Plan) Warnings() []string {
	warnings := append(p.Policy.Warnings(), p.ContractWarnings()...)
	if p.Budgets.MaxSteps < len(p.Steps) {
		warnings = append(warnings, fmt.Sprintf("budgets.max_steps allows %d of the %d steps, so the run will fail", p.Budgets.MaxSteps, len(p.Steps)))
	}
	for _, step := range p.Steps {
		if step.Write == nil {
			continue
		}
		if refusal := p.Policy.AllowWrite(step.Write.Path); refusal != nil {
			warnings = append(warnings, fmt.Sprintf("step %q will be refused: %s; %s", step.Name, refusal.Reason, refusal.Advice))
		} else if int64(len(step.Write.Content)) > p.Budgets.MaxWriteBytes {
			warnings = append(warnings, fmt.Sprintf("step %q will fail: it writes more than budgets.max_write_bytes", step.Name))
		}
	}
	for _, s := range p.sections() {
		for i, step := range s.steps {
			if at := slices.IndexFunc(step.Run, isShellOperator); at >= 0 {
				warnings = append(warnings, fmt.Sprintf("%s passes %q to the program as an argument: no shell reads it", s.label(i), step.Run[at]))
			}
		}
	}
	return warnings
}

func isShellOperator(arg string) bool {
	return slices.Contains([]string{"&&", "||", "|", ">", ">>", "2>&1"}, arg)
}
