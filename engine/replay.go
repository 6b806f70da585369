package engine

import (
	"iter"
	"runtime"
	"sync"

	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
)

// Read checks that line follows head, and decodes it. It fails with a
// [*chain.Error], or with an [*Illegal] if only the payload is at fault.
func Read(head chain.Head, line []byte) (event.Event, error) {
	var d decoded
	d.decode(line)
	return d.after(head)
}

// decoded is all that can be known of a line without the lines before it.
type decoded struct {
	event event.Event
	prev  chain.Hash
	// malformed is about the envelope, and unreadable about the payload.
	malformed, unreadable error
}

func (d *decoded) decode(line []byte) {
	envelope, err := chain.Parse(line)
	if err != nil {
		*d = decoded{malformed: err}
		return
	}
	*d = decoded{prev: envelope.Prev, event: event.Event{
		Head: chain.Head{Seq: envelope.Seq, Hash: chain.Sum(line)},
		Run:  envelope.Run, Time: envelope.Time, Actor: envelope.Actor,
	}}
	d.event.Data, d.unreadable = event.Decode(envelope.Type, envelope.Data)
}

func (d *decoded) after(head chain.Head) (event.Event, error) {
	if d.malformed != nil {
		return event.Event{}, &chain.Error{Seq: head.Seq + 1, Reason: d.malformed.Error()}
	}
	if err := head.Admit(&chain.Envelope{Seq: d.event.Seq, Prev: d.prev}); err != nil {
		return event.Event{}, err
	}
	if d.unreadable != nil {
		return d.event, &Illegal{Seq: d.event.Seq, Err: d.unreadable}
	}
	return d.event, nil
}

func (d *decoded) apply(s *State, visit func(event.Event)) error {
	e, err := d.after(s.Head)
	if err == nil {
		err = Apply(s, e)
	}
	if err == nil && visit != nil {
		visit(e)
	}
	return err
}

const (
	// inlineLines are decoded as they come: a short tail is not worth a goroutine.
	inlineLines = 64
	batchBytes  = 128 << 10
	maxBatches  = 8
)

// Replay folds lines into s, and shows each event to visit (if not nil) once it
// is applied. Both lines and visit run on the caller's goroutine, but lines may
// be read ahead, while others decode them. No line is kept after it is yielded.
func Replay(s *State, lines iter.Seq2[[]byte, error], visit func(event.Event)) error {
	p := pipeline{state: s, visit: visit}
	count := 0
	for line, err := range lines {
		// A huge line is not read ahead either, so that memory stays that of one.
		if count++; err == nil && count > inlineLines && len(line) < batchBytes {
			if err := p.add(line); err != nil {
				return err
			}
			continue
		}
		if err := firstOf(p.drain(), err); err != nil {
			return err
		}
		var d decoded
		d.decode(line)
		if err := d.apply(s, visit); err != nil {
			return err
		}
	}
	return p.drain()
}

// A pipeline decodes batches of lines side by side, and applies them in order.
// Each goroutine ends with its batch, so an abandoned pipeline leaks none.
type pipeline struct {
	state *State
	visit func(event.Event)

	filling *batch
	queue   []*batch
}

type batch struct {
	text    []byte
	ends    []int
	decoded []decoded
	done    sync.WaitGroup
}

func (b *batch) decode() {
	start := 0
	for _, end := range b.ends {
		b.decoded = append(b.decoded, decoded{})
		b.decoded[len(b.decoded)-1].decode(b.text[start:end])
		start = end
	}
}

func (p *pipeline) add(line []byte) error {
	if p.filling == nil {
		p.filling = new(batch)
	}
	b := p.filling
	b.text = append(b.text, line...)
	b.ends = append(b.ends, len(b.text))
	// Counting the lines bounds a batch of empty ones too.
	if len(b.text)+len(b.ends)*64 < batchBytes {
		return nil
	}
	if p.dispatch(); len(p.queue) < min(4*runtime.GOMAXPROCS(0), maxBatches) {
		return nil
	}
	return p.applyOldest()
}

func (p *pipeline) dispatch() {
	if b := p.filling; b != nil && len(b.ends) > 0 {
		b.done.Go(b.decode)
		p.filling, p.queue = nil, append(p.queue, b)
	}
}

// applyOldest leaves that batch to be filled again.
func (p *pipeline) applyOldest() error {
	b := p.queue[0]
	b.done.Wait()
	for i := range b.decoded {
		if err := b.decoded[i].apply(p.state, p.visit); err != nil {
			return err
		}
	}
	b.text, b.ends, b.decoded = b.text[:0], b.ends[:0], b.decoded[:0]
	p.filling, p.queue = b, p.queue[1:]
	return nil
}

func (p *pipeline) drain() error {
	for p.dispatch(); len(p.queue) > 0; {
		if err := p.applyOldest(); err != nil {
			return err
		}
	}
	return nil
}
