package engine

import (
	"container/heap"

	"example.com/docket/missions"
)

// graph tracks which steps are ready. A step's cost is that of its own edges,
// however long the plan is.
type graph struct {
	steps []missions.Step
	index map[string]int
	nodes []node
	// ready holds a queue per lane, in plan order. Below its top, a queue may
	// hold steps that are no longer ready.
	ready [laneCount]indexHeap
	// left counts steps that have not released their dependents.
	left int
	// begun counts the steps that have had an attempt, for max_steps.
	begun int
}

type node struct {
	dependents []int
	unmet      int
	begun      bool
	busy       bool
	done       bool
}

// A lane groups steps by what they may run beside.
type lane int

const (
	readers lane = iota
	writers
	questions
	laneCount
)

func laneOf(step *missions.Step) lane {
	switch {
	case step.Approval != nil:
		return questions
	case step.ReadOnly:
		return readers
	}
	return writers
}

// newGraph takes the steps of a valid plan. Call recount before using it.
func newGraph(steps []missions.Step) graph {
	g := graph{steps: steps, index: make(map[string]int, len(steps)), nodes: make([]node, len(steps))}
	for i := range steps {
		g.index[steps[i].Name] = i
	}
	for i := range steps {
		for _, name := range steps[i].After {
			before := &g.nodes[g.index[name]]
			before.dependents = append(before.dependents, i)
		}
	}
	return g
}

// recount derives readiness from scratch, after done flags were changed.
func (g *graph) recount() {
	g.ready, g.left = [laneCount]indexHeap{}, len(g.nodes)
	var roots []int
	for i := range g.nodes {
		if g.nodes[i].unmet = len(g.steps[i].After); g.nodes[i].unmet == 0 {
			roots = append(roots, i)
		}
	}
	g.reach(roots...)
}

// reopen makes a step, and every step after it, need doing again.
func (g *graph) reopen(i int) {
	for work := []int{i}; len(work) > 0; work = work[1:] {
		if n := &g.nodes[work[0]]; n.done {
			n.done, work = false, append(work, n.dependents...)
		}
	}
	g.recount()
}

// reach takes steps with nothing left to wait for. One that is already done
// releases its dependents only now, so a reopened step holds back all after it.
func (g *graph) reach(work ...int) {
	for len(work) > 0 {
		i := work[len(work)-1]
		work = work[:len(work)-1]
		if !g.nodes[i].done {
			// A step with a contract waits for its artifacts too, so it is in no queue.
			if g.steps[i].Contract == nil {
				heap.Push(&g.ready[laneOf(&g.steps[i])], i)
			}
			continue
		}
		g.left--
		for _, next := range g.nodes[i].dependents {
			if g.nodes[next].unmet--; g.nodes[next].unmet == 0 {
				work = append(work, next)
			}
		}
	}
	for l := range g.ready {
		for queue := &g.ready[l]; queue.Len() > 0 && !g.isReady((*queue)[0]); {
			heap.Pop(queue)
		}
	}
}

func (g *graph) isReady(i int) bool {
	n := &g.nodes[i]
	return n.unmet == 0 && !n.busy && !n.done
}

// first returns the earliest ready step in any of the lanes.
func (g *graph) first(lanes ...lane) (index int, ok bool) {
	for _, l := range lanes {
		if queue := g.ready[l]; len(queue) > 0 && (!ok || queue[0] < index) {
			index, ok = queue[0], true
		}
	}
	return index, ok
}

func (g *graph) start(i int) {
	n := &g.nodes[i]
	if !n.begun {
		n.begun = true
		g.begun++
	}
	n.busy = true
	g.reach()
}

// finish ends a step's attempt. Unless done, the step is ready again.
func (g *graph) finish(i int, done bool) {
	g.nodes[i].busy, g.nodes[i].done = false, done
	if g.nodes[i].unmet == 0 {
		g.reach(i)
	}
}

type indexHeap []int

func (h indexHeap) Len() int           { return len(h) }
func (h indexHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h indexHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *indexHeap) Push(x any)        { *h = append(*h, x.(int)) }

func (h *indexHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
