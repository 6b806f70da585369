package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/export/report/plain"
)

// A timeline has at most this many rows of attempts, and as many of other events.
const maxTimelineRows = 40

// A Timeline says when things happened, in milliseconds from the run's opening.
type Timeline struct {
	Rows []Span `json:"rows"`
	// Omitted counts the approvals, refusals and the like that have no row.
	Omitted int `json:"omitted"`
}

// A Span is an attempt, a group of them in a long run, or a moment.
type Span struct {
	// Kind is a phase, or "person" or "run" for a moment.
	Kind    string `json:"kind"`
	Label   string `json:"label"`
	Tone    Tone   `json:"tone"`
	StartMS int64  `json:"start_ms"`
	EndMS   int64  `json:"end_ms"`
}

// IsMoment reports whether the span is an event rather than work.
func (s Span) IsMoment() bool { return s.Kind == "person" || s.Kind == "run" }

// took tells the result too, for those who cannot see its colour.
func (s Span) took() string {
	return duration(s.EndMS-s.StartMS) + map[Tone]string{Bad: ", failed", Caution: ", stopped"}[s.Tone]
}

// Tone returns the tone of an attempt's result.
func (a *Attempt) Tone() Tone { return toneOf(a.Result) }

func toneOf(result event.Result) Tone {
	switch result {
	case event.Succeeded:
		return Good
	case event.Failed:
		return Bad
	}
	return Caution
}

func drawTimeline(s *engine.State, log *Log) (t Timeline) {
	var moments []Span
	for _, e := range log.moments {
		if span := momentOf(e); span.Label != "" {
			span.Label, span.StartMS = clip(span.Label), e.Time.Sub(s.OpenedAt).Milliseconds()
			span.EndMS = span.StartMS
			moments = append(moments, span)
		}
	}
	t.Omitted = max(0, len(moments)-maxTimelineRows)
	moments = moments[t.Omitted:]
	for group := range slices.Chunk(log.Attempts, max(1, (len(log.Attempts)+maxTimelineRows-1)/maxTimelineRows)) {
		first := group[0]
		span := Span{Kind: string(first.Intent.Phase), Label: clip(first.Intent.Step), Tone: Good, StartMS: first.Began.Sub(s.OpenedAt).Milliseconds()}
		if len(group) > 1 {
			span.Kind, span.Label = "attempts", fmt.Sprintf("%d to %d", first.Intent.Attempt, first.Intent.Attempt+len(group)-1)
		}
		for _, try := range group {
			end := try.Began.Sub(s.OpenedAt).Milliseconds()
			if try.Outcome != nil {
				end += try.Outcome.DurationMS
			}
			if tone := toneOf(resultOf(try)); span.Tone != Bad && tone != Good {
				span.Tone = tone
			}
			span.EndMS = max(span.EndMS, end)
		}
		// Events of one commit share a time. An approval of the plan or a repair
		// then leads the attempt, and the run's end follows it.
		for len(moments) > 0 && (moments[0].StartMS < span.StartMS || moments[0].StartMS == span.StartMS && moments[0].Kind != "run") {
			t.Rows, moments = append(t.Rows, moments[0]), moments[1:]
		}
		t.Rows = append(t.Rows, span)
	}
	t.Rows = append(t.Rows, moments...)
	return t
}

func momentOf(e event.Event) Span {
	switch p := e.Data.(type) {
	case *event.ApprovalGranted:
		return Span{Kind: "person", Label: e.Actor + " approved " + cmp.Or(p.Step, "the plan"), Tone: Quiet}
	case *event.ApprovalRejected:
		return Span{Kind: "person", Label: e.Actor + " rejected " + cmp.Or(p.Step, "the plan"), Tone: Bad}
	case *event.EffectRefused:
		return Span{Kind: "run", Label: "refused " + p.Step, Tone: Bad}
	case *event.RunFailed:
		return Span{Kind: "run", Label: "failed", Tone: Bad}
	case *event.RunCompleted:
		return Span{Kind: "run", Label: "completed", Tone: Good}
	}
	if what := intervention(e.Data); what != "" {
		return Span{Kind: "person", Label: e.Actor + " " + what, Tone: Quiet}
	}
	return Span{}
}

// The picture's measures, in SVG units.
const (
	pictureWidth = 900
	plotLeft     = 300
	plotRight    = 770
	plotTop      = 26
	rowHeight    = 24
	foldWidth    = 22
	maxFolds     = 8
	labelBytes   = 34
)

// A Picture is a timeline laid out.
type Picture struct {
	Width, Height, Top int
	Bars               []Bar
	// Folds are the long waits, which are not drawn to scale.
	Folds []Bar
}

// A Bar is a span's place in the picture. A moment has no width.
type Bar struct {
	Span
	Short, Note string
	X, Width    float64
	Y           int
}

// waits returns the longest times with nothing running, if they would dwarf the
// work, in order; and the end of the last row.
func (t Timeline) waits() (waits []Span, end int64) {
	var worked int64
	for _, row := range t.Rows {
		if row.StartMS > end {
			waits = append(waits, Span{StartMS: end, EndMS: row.StartMS})
		}
		worked += max(0, row.EndMS-max(end, row.StartMS))
		end = max(end, row.EndMS)
	}
	waits = slices.DeleteFunc(waits, func(w Span) bool { return w.EndMS-w.StartMS < max(1000, worked/2) })
	slices.SortStableFunc(waits, func(a, b Span) int { return cmp.Compare(b.EndMS-b.StartMS, a.EndMS-a.StartMS) })
	waits = waits[:min(len(waits), maxFolds)]
	slices.SortFunc(waits, func(a, b Span) int { return cmp.Compare(a.StartMS, b.StartMS) })
	return waits, end
}

// Picture lays the timeline out. A wait of days for an approval is folded, so
// that seconds of work stay visible.
func (t Timeline) Picture() Picture {
	waits, drawn := t.waits()
	for _, w := range waits {
		drawn -= w.EndMS - w.StartMS
	}
	scale := float64(plotRight-plotLeft-len(waits)*foldWidth) / float64(max(drawn, 1))
	x := func(ms int64) float64 {
		at := plotLeft + float64(ms)*scale
		for _, w := range waits {
			if w.EndMS <= ms {
				at += foldWidth - float64(w.EndMS-w.StartMS)*scale
			}
		}
		return math.Round(at)
	}
	p := Picture{Width: pictureWidth, Height: plotTop + len(t.Rows)*rowHeight, Top: plotTop}
	labelled := math.Inf(-1)
	for _, w := range waits {
		fold := Bar{Span: w, X: x(w.StartMS), Width: foldWidth}
		if fold.Label = "waited " + duration(w.EndMS-w.StartMS); fold.X-labelled > 120 {
			fold.Note, labelled = fold.Label, fold.X
		}
		p.Folds = append(p.Folds, fold)
	}
	for i, row := range t.Rows {
		bar := Bar{Span: row, Short: plain.Clip(plain.Line(row.Label), labelBytes), X: x(row.StartMS), Y: plotTop + i*rowHeight}
		if !row.IsMoment() {
			bar.Width, bar.Note = max(3, x(row.EndMS)-bar.X), row.took()
		}
		p.Bars = append(p.Bars, bar)
	}
	return p
}
