package export

import (
	"fmt"
	"iter"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/ledger/merkle"
)

// MaxLeaves bounds the log of runs, which is read into memory.
const MaxLeaves = 10_000_000

// A Log is an installation's log of runs.
type Log struct {
	merkle.Tree
	Leaves []engine.Leaf
}

// ReadLog hashes and decodes leaves. It fails with a [*Rejection] on a malformed one.
func ReadLog(lines iter.Seq2[[]byte, error]) (*Log, error) {
	l := new(Log)
	for line, err := range lines {
		if err != nil {
			return nil, err
		}
		var leaf engine.Leaf
		if decode(line, &leaf) != nil || len(leaf.Run) != engine.RunIDLength || !chain.IsHex(leaf.Run) || leaf.Events < 1 {
			return nil, Damage(fmt.Errorf("entry %d of the log of runs is malformed", len(l.Leaves)+1))
		}
		if len(l.Leaves) == MaxLeaves {
			return nil, Damage(fmt.Errorf("the log of runs has more entries than the limit of %d", MaxLeaves))
		}
		l.Add(line)
		l.Leaves = append(l.Leaves, leaf)
	}
	return l, nil
}

// Witnessed returns the exports that a kept checkpoint covers, for [Trust].
func (l *Log) Witnessed(kept merkle.Checkpoint) (map[Signed]bool, error) {
	if err := l.Extends(kept); err != nil {
		return nil, Damage(err)
	}
	exports := map[Signed]bool{}
	for _, leaf := range l.Leaves[:kept.Size] {
		if leaf.Key != "" {
			exports[Signed{leaf.Statement, leaf.Key}] = true
		}
	}
	return exports, nil
}

// A Trail is the leaves of one run, in the order of the log.
type Trail []engine.Leaf

// Trails groups the leaves by run, in the order in which the runs opened.
func (l *Log) Trails() []Trail {
	var trails []Trail
	index := map[string]int{}
	for _, leaf := range l.Leaves {
		i, seen := index[leaf.Run]
		if !seen {
			i, index[leaf.Run], trails = len(trails), len(trails), append(trails, nil)
		}
		trails[i] = append(trails[i], leaf)
	}
	return trails
}

// Last returns the leaf at which the run had come furthest.
func (t Trail) Last() engine.Leaf {
	last := t[0]
	for _, leaf := range t {
		if leaf.Events > last.Events {
			last = leaf
		}
	}
	return last
}

// follow returns a visitor for the run's events, and a function that then says
// whether they passed through every leaf.
func (t Trail) follow() (visit func(event.Event), check func() error) {
	found := map[int64]chain.Hash{}
	for _, leaf := range t {
		found[leaf.Events] = chain.Hash{}
	}
	visit = func(e event.Event) {
		if _, wanted := found[e.Seq]; wanted && e.Run == t[0].Run {
			found[e.Seq] = e.Hash
		}
	}
	return visit, func() error {
		for _, leaf := range t {
			if found[leaf.Events] != leaf.Head {
				return &chain.Error{Seq: leaf.Events, Reason: "missing, or not the one that the log of runs recorded"}
			}
		}
		return nil
	}
}
