package missions

import (
	"fmt"
	"slices"
	"strings"

	"example.com/docket/missions/document"
	"example.com/docket/missions/schema"
)

// An Order arranges the contract steps of one scope. All numbers index Plan.Steps.
type Order struct {
	// Steps come after those whose artifacts they need. Members of cycles come last.
	Steps []int
	// Cycles holds each group of steps that require one another's products.
	Cycles [][]int
}

// maxSoftEdges bounds the preferences that are weighed; past it, only needs count.
const maxSoftEdges = 1 << 20

// Order sorts the scoped steps, or the others. A step that requires what another
// produces must follow it. One that only accepts it, or needs what others only may
// produce, follows if that closes no cycle.
func (p *Plan) Order(scoped bool) Order {
	var members []int
	producer, optional := map[string]int{}, map[string][]int{}
	for i := range p.Steps {
		if c := p.Steps[i].Contract; c != nil && c.Scoped == scoped {
			members = append(members, i)
			for _, name := range c.Produces {
				producer[name] = i
			}
			for _, name := range c.Optional() {
				optional[name] = append(optional[name], i)
			}
		}
	}
	hard, soft, softEdges := make([][]int, len(p.Steps)), make([][]int, len(p.Steps)), 0
	for _, i := range members {
		c := p.Steps[i].Contract
		for k, name := range slices.Concat(c.Requires, c.Accepts) {
			from, edges := optional[name], soft
			if sole, produced := producer[name]; produced {
				if from = []int{sole}; k < len(c.Requires) {
					edges = hard
				}
			} else if softEdges += len(from); softEdges > maxSoftEdges {
				continue
			}
			for _, before := range from {
				if before != i {
					edges[before] = append(edges[before], i)
				}
			}
		}
	}
	if steps := sortSteps(members, hard, soft); len(steps) == len(members) {
		return Order{Steps: steps}
	}
	order := Order{Cycles: cycles(members, hard)}
	cyclic := slices.Concat(order.Cycles...)
	slices.Sort(cyclic)
	members = slices.DeleteFunc(members, func(i int) bool { _, found := slices.BinarySearch(cyclic, i); return found })
	order.Steps = append(sortSteps(members, hard), cyclic...)
	return order
}

// sortSteps is Kahn's algorithm with a stack, so that of independent steps the last
// declared comes first, as in runa. It leaves out what a cycle holds back.
func sortSteps(members []int, edges ...[][]int) (sorted []int) {
	size := len(edges[0])
	unmet, isMember := make([]int, size), make([]bool, size)
	for _, i := range members {
		isMember[i] = true
		for _, dependents := range edges {
			for _, next := range dependents[i] {
				unmet[next]++
			}
		}
	}
	stack := slices.DeleteFunc(slices.Clone(members), func(i int) bool { return unmet[i] > 0 })
	for len(stack) > 0 {
		i := stack[len(stack)-1]
		stack, sorted = stack[:len(stack)-1], append(sorted, i)
		for _, dependents := range edges {
			for _, next := range dependents[i] {
				if unmet[next]--; unmet[next] == 0 && isMember[next] {
					stack = append(stack, next)
				}
			}
		}
	}
	return sorted
}

// cycles finds the strongly connected groups, by Tarjan's algorithm.
func cycles(members []int, edges [][]int) (groups [][]int) {
	var stack []int
	low, done := make([]int, len(edges)), make([]bool, len(edges))
	var visit func(i int)
	visit = func(i int) {
		stack = append(stack, i)
		place := len(stack)
		low[i] = place
		for _, next := range edges[i] {
			if low[next] == 0 {
				visit(next)
			}
			if !done[next] {
				low[i] = min(low[i], low[next])
			}
		}
		if low[i] < place {
			return
		}
		group := slices.Sorted(slices.Values(stack[place-1:]))
		for _, member := range group {
			done[member] = true
		}
		if stack = stack[:place-1]; len(group) > 1 {
			groups = append(groups, group)
		}
	}
	for _, i := range members {
		if low[i] == 0 {
			visit(i)
		}
	}
	return groups
}

func (p *Plan) describeCycle(cycle []int) string {
	names := make([]string, len(cycle))
	for k, i := range cycle {
		names[k] = p.Steps[i].Name
	}
	return strings.Join(names, ", ") + " require each other's products in a cycle, and never run"
}

// Notes returns the warnings about the files that the plan came from, which its digest does not cover.
func (p *Plan) Notes() []string { return p.notes }

// ContractWarnings describes what loads, as it does in runa, but cannot work:
// mistyped keys and types, broken schemas, and every cycle.
func (p *Plan) ContractWarnings() []string {
	if !p.HasContracts() {
		return nil
	}
	warnings := slices.Clone(p.notes)
	var declared []string
	for _, t := range p.Types {
		declared = append(declared, t.Name)
		if _, err := schema.Compile(t.Schema); err != nil {
			warnings = append(warnings, fmt.Sprintf("schemas/%s.schema.json is broken, so no %s is valid: %v", t.Name, t.Name, err))
		}
	}
	for _, step := range p.Steps {
		if step.Contract == nil {
			continue
		}
		for _, name := range distinct(slices.Concat(step.Contract.Inputs(), step.Contract.Outputs())) {
			if p.Type(name) != nil || len(warnings) >= document.MaxFaults {
				continue
			}
			warning := fmt.Sprintf("%q names the undeclared type %q, which never has an instance", step.Name, name)
			if nearest, edits := document.Nearest(name, declared); edits <= 2 {
				warning += fmt.Sprintf("; did you mean %q?", nearest)
			}
			warnings = append(warnings, warning)
		}
	}
	for _, cycle := range slices.Concat(p.Order(false).Cycles, p.Order(true).Cycles) {
		warnings = append(warnings, p.describeCycle(cycle))
	}
	return warnings
}
