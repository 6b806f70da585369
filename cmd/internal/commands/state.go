package commands

import (
	"bytes"
	"context"
	"fmt"

	"example.com/docket/cmd/internal/outcome"
	"example.com/docket/cmd/internal/text"
	"example.com/docket/engine"
	"example.com/docket/engine/briefing"
	"example.com/docket/engine/runner"
	"github.com/go-json-experiment/json"
	"github.com/urfave/cli/v3"
)

func stateCommand() command {
	return command{
		name: "state", args: "[RUN]", summary: "Say which protocols are ready, and what would unblock the others",
		details: "It scans the project first. Given RUN or --at, it reads the log alone.",
		example: "docket state\ndocket state --work-unit login --json\ndocket state --at 12",
		flags:   []cli.Flag{unitFlag(), countFlag("at", "show readiness as it was after event `SEQ`", 0)},
		run:     showState,
	}
}

type stateReport struct {
	Version      int                 `json:"version"`
	Methodology  string              `json:"methodology"`
	Run          string              `json:"run,omitempty"`
	Events       int64               `json:"events"`
	ScanWarnings []string            `json:"scan_warnings"`
	Warnings     []string            `json:"warnings"`
	Protocols    []briefing.Protocol `json:"protocols"`
	Broken       []brokenArtifact    `json:"broken_artifacts"`
	// Scoped says that other protocols need --work-unit to be seen.
	Scoped bool `json:"has_scoped,omitzero"`
}

func newStateReport(s *engine.State, unit string, withInputs bool) stateReport {
	name := s.Plan.Methodology
	if name == "" {
		name = s.Plan.Name
	}
	return stateReport{
		Version: 2, Methodology: name, Run: recordedRun(s), Events: s.Head.Seq, ScanWarnings: briefing.ScanWarnings(s),
		Protocols: briefing.Protocols(s, unit, withInputs), Broken: brokenArtifacts(s, unit), Scoped: unit == "" && hasScopedSteps(s.Plan),
	}
}

func showState(ctx context.Context, c *call) (outcome.Report, error) {
	if c.arg(0) != "" {
		_, run, err := c.findRun()
		if err != nil {
			return nil, err
		}
		return c.pastState(run)
	}
	m, err := loadContracts("")
	if err != nil {
		return nil, err
	}
	question, err := c.stateQuestion(ctx, m)
	if err != nil {
		return nil, err
	}
	if s, err := settings(); err == nil && m.plan.Open && !c.IsSet("at") {
		if answer, ok := runner.Recall(s, c.home, m.plan, m.path, question); ok {
			return recalledState(answer), nil
		}
	}
	p, err := c.project(ctx, m, false)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if c.IsSet("at") && !m.plan.Open {
		return nil, usageError("name the run, as in `docket state last --at 5`", "a mission has no open run to look back in")
	} else if c.IsSet("at") {
		return c.pastState(p.State().Run)
	}
	r := newStateReport(p.State(), c.String("work-unit"), c.json)
	r.Warnings = m.warnings(p)
	var answer bytes.Buffer
	if err := outcome.WriteJSON(&answer, r); err != nil {
		return nil, err
	}
	if !p.Outdated {
		p.Remember(question, answer.Bytes())
	}
	return recalledState(answer.Bytes()), nil
}

// stateQuestion names all that an answer depends on besides the plan, the log and the files.
func (c *call) stateQuestion(ctx context.Context, m contracted) (string, error) {
	settings, err := c.config(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%q %v %q %q %q", m.path, c.json, m.plan.Notes(), c.String("work-unit"), settings.Forge), nil
}

func (c *call) pastState(run string) (outcome.Report, error) {
	s, err := c.opened.Load(run, nil)
	if at := c.Int64("at"); err == nil && c.IsSet("at") {
		if at < 1 || at > s.Head.Seq {
			return nil, usageError("`docket events "+run+"` lists them", "run %s has the events 1 to %d", run, s.Head.Seq)
		}
		s, err = c.opened.LoadAt(run, at)
	}
	if err != nil {
		return nil, err
	}
	if s.Work == nil {
		return nil, usageError("`docket show "+run+"` says where it stands", "run %s has no contracts", run)
	}
	unit := c.String("work-unit")
	if !s.Plan.Open {
		unit = s.Work.Request.Unit
	}
	r := newStateReport(s, unit, c.json)
	r.Run = run
	return r, nil
}

// A recalledState is the JSON of a stateReport.
type recalledState []byte

// Encoded implements [outcome.Encoded].
func (r recalledState) Encoded() []byte { return bytes.TrimSpace(r) }

func (r recalledState) Print(p *text.Printer) {
	var report stateReport
	if err := json.Unmarshal(r, &report); err != nil {
		p.Line("The state cannot be shown: %v", err)
		return
	}
	report.Print(p)
}

func (r stateReport) Print(p *text.Printer) {
	if r.Run == "" {
		p.Line("%s", text.Bold.Of(r.Methodology))
	} else {
		p.Line("%s %s", text.Bold.Of(r.Methodology), text.Dim.Of(fmt.Sprintf("run %s, event %d", r.Run, r.Events)))
	}
	printProtocols(p, r.Protocols)
	printBroken(p, r.Broken)
	printWarnings(p, append(r.Warnings, r.ScanWarnings...)...)
	if r.Scoped {
		p.Line("%s", text.Dim.Of("Scoped protocols show with --work-unit ID."))
	}
}

func statusWord(status string) text.Styled {
	styles := map[string]text.Style{"ready": text.Green, "blocked": text.Red, "waiting": text.Yellow, "running": text.Cyan}
	if style, has := styles[status]; has {
		return style.Of(status)
	}
	return text.Dim.Of(status)
}

func printProtocols(p *text.Printer, protocols []briefing.Protocol) {
	rows := make([][]any, len(protocols))
	for i, protocol := range protocols {
		note := ""
		switch {
		case protocol.Attempt != 0:
			note = fmt.Sprintf("attempt %d has begun", protocol.Attempt)
		case protocol.Done:
			note = "nothing owed; to wake it, " + protocol.Unblock
		case protocol.Unblock != "":
			note = "to unblock it, " + protocol.Unblock
		}
		rows[i] = []any{statusWord(protocol.Status), protocol.Name, text.Dim.Of(note)}
	}
	p.Table("  ", rows)
}
