package commands

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/engine/runner"
	"example.com/docket/policy"
	"github.com/charmbracelet/x/ansi"
)

// A progress shows a sitting as it goes.
type progress interface {
	runner.Observer
	close()
}

func (c *call) newProgress() progress {
	if c.json {
		return &lineStream{app: c.app}
	}
	b := &board{out: text.NewPrinter(os.Stderr), done: make(chan struct{})}
	if b.live = b.out.Width() > 0; b.live {
		go b.animate()
	}
	return b
}

// A lineStream prints each event's stored line for --ndjson, and otherwise nothing.
type lineStream struct{ app *app }

func (l *lineStream) Event(_ *engine.State, e event.Event) {
	if !l.app.stream {
		return
	}
	store := l.app.opened.Ledger
	if c, err := store.Chain(store, e.Run); err == nil {
		for line := range c.LinesUpTo(store, e.Seq-1, e.Seq) {
			_, _ = os.Stdout.Write(append(line, '\n'))
		}
	}
}

func (*lineStream) Output(int, []byte) {}
func (*lineStream) close()             {}

// A board prints a line for each thing that is done. On a terminal it also keeps
// a few lines below those, redrawn, for the attempts in progress.
type board struct {
	out  *text.Printer
	live bool
	done chan struct{}

	mu     sync.Mutex
	active []*activity
	drawn  int // lines to erase before the next print
	greets bool
}

type activity struct {
	intent *event.AttemptStarted
	began  time.Time
	tail   []byte
}

func (b *board) Event(s *engine.State, e event.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.greets && s.Sandbox.Name != runner.UnchosenSandbox {
		b.greets = true
		b.print("%s %s %s", text.Bold.Of(s.Plan.Name), text.Dim.Of("run "+s.Run), text.Dim.Of("sandbox "+s.Sandbox.Name))
	}
	switch p := e.Data.(type) {
	case *event.AttemptStarted:
		b.active = append(b.active, &activity{intent: p, began: time.Now()})
	case *event.AttemptFinished:
		i := slices.IndexFunc(b.active, func(a *activity) bool { return a.intent.Attempt == p.Attempt })
		if i < 0 {
			b.print("  %s %s", resultMark(p.Result), describeEvent(e))
			return
		}
		a := b.active[i].intent
		b.active = slices.Delete(b.active, i, i+1)
		b.print("  %s %s %s %s", resultMark(p.Result), text.Dim.Of(string(a.Phase)), a.Step, text.Dim.Of(outcomeNote(p)))
		if s.Plan.Open && p.Tree != "" && p.Result != event.Succeeded {
			b.print("    `docket diff %s --event %d` has all that was undone, with any edits that you made meanwhile", e.Run, e.Seq)
		}
	case *event.EffectStarted:
		mark := text.Dim.Of("·")
		if p.Refusal != "" {
			mark = text.Yellow.Of("refused")
		}
		b.print("    %s %s %s", mark, p.Tool, text.Dim.Of(text.Clip(cmp.Or(p.Refusal, describeEffect(&p.Effect)), 120)))
	case *event.CallObserved:
		mark := text.Dim.Of("·")
		if p.Verdict == event.Deny {
			mark = text.Yellow.Of("refused")
		}
		b.print("    %s %s %s", mark, p.Tool, text.Dim.Of(text.Clip(cmp.Or(p.Reason, p.Command), 120)))
	case *event.ConnectionRequested:
		if !p.Allowed {
			b.print("    %s %s", text.Yellow.Of("refused"), text.Dim.Of("a connection to "+policy.HostEntry(p.Host, p.Port)))
		}
	case *event.ProviderDropped:
		b.print("    %s %s", text.Yellow.Of("!"), describeEvent(e))
	case *event.EffectRefused:
		b.print("  %s %s %s %s", resultMark(event.Failed), text.Dim.Of(string(p.Phase)), p.Step, text.Dim.Of("refused"))
	case *event.ApprovalGranted, *event.ChangeAdopted, *event.AttemptSettled:
		b.print("  %s %s", resultMark(event.Succeeded), describeEvent(e))
	case *event.ChangeSetAside:
		b.print("  %s %s; `docket diff %s --event %d` has them", resultMark(event.Succeeded), describeEvent(e), e.Run, e.Seq)
	}
}

func resultMark(r event.Result) text.Styled {
	switch r {
	case event.Succeeded:
		return text.Green.Of("✓")
	case event.Failed:
		return text.Red.Of("✗")
	}
	return text.Yellow.Of("■")
}

func (b *board) Output(attempt int, output []byte) {
	const tailBytes = 512
	if !b.live {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.active {
		if a.intent.Attempt == attempt {
			a.tail = append(a.tail[max(0, len(a.tail)-tailBytes):], output[max(0, len(output)-tailBytes):]...)
		}
	}
}

func (b *board) print(format string, args ...any) {
	b.erase()
	b.out.Line(format, args...)
}

func (b *board) erase() {
	if b.drawn > 0 {
		_, _ = fmt.Fprint(b.out, ansi.CursorUp(b.drawn), ansi.EraseScreenBelow)
		b.drawn = 0
	}
}

func (b *board) animate() {
	const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-b.done:
			return
		case <-tick.C:
			b.draw(string([]rune(spinner)[frame%len([]rune(spinner))]))
		}
	}
}

func (b *board) draw(glyph string) {
	const maxShown = 8
	b.mu.Lock()
	defer b.mu.Unlock()
	b.erase()
	for _, a := range b.active[:min(len(b.active), maxShown)] {
		doing := policy.Quote(a.intent.Effect.Command)
		if tail := bytes.TrimSpace(a.tail); len(tail) > 0 {
			doing = ansi.Strip(string(tail[bytes.LastIndexAny(tail, "\r\n")+1:]))
		}
		line := b.out.Sprintf("  %s %s %s %s  %s", text.Cyan.Of(glyph), text.Dim.Of(string(a.intent.Phase)), a.intent.Step,
			time.Since(a.began).Round(time.Second), text.Dim.Of(doing))
		// A line that wrapped could not be erased.
		_, _ = fmt.Fprintln(b.out, ansi.Truncate(strings.ReplaceAll(line, "\t", " "), b.out.Width()-1, "…"))
		b.drawn++
	}
}

func (b *board) close() {
	close(b.done)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.erase()
	b.active = nil
}
