package engine

import (
	"iter"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// Read checks that line follows head, and decodes it. It fails with a
// [*chain.Error], or with an [*Illegal] if only the payload is at fault.
func Read(head chain.Head, line []byte) (event.Event, error) {
	envelope, err := chain.Parse(line)
	if err != nil {
		return event.Event{}, &chain.Error{Seq: head.Seq + 1, Reason: err.Error()}
	}
	if err := head.Admit(&envelope); err != nil {
		return event.Event{}, err
	}
	e := event.Event{
		Head: chain.Head{Seq: envelope.Seq, Hash: chain.Sum(line)},
		Run:  envelope.Run, Time: envelope.Time, Actor: envelope.Actor,
	}
	if e.Data, err = event.Decode(envelope.Type, envelope.Data); err != nil {
		return e, &Illegal{Seq: e.Seq, Err: err}
	}
	return e, nil
}

// Replay folds lines into s, and shows each event to visit (if not nil) once it
// is applied. The lines must stay unchanged after they are yielded.
func Replay(s *State, lines iter.Seq2[[]byte, error], visit func(event.Event)) error {
	for line, err := range lines {
		if err != nil {
			return err
		}
		e, err := Read(s.Head, line)
		if err != nil {
			return err
		}
		if err := Apply(s, e); err != nil {
			return err
		}
		if visit != nil {
			visit(e)
		}
	}
	return nil
}
