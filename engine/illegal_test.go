package engine_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const guarded = `
[policy]
commands = [["edit"], ["publish"], ["test"]]
write = ["src/**"]
[budgets]
max_repairs = 0
max_output_bytes = 100
max_write_bytes = 100
max_duration = "1m"
[[steps]]
name = "edit"
run = ["edit"]
timeout = "1s"
[[steps]]
name = "sign-off"
approval = "Ship?"
approvers = ["operator"]
expires = "1h"
[[steps]]
name = "publish"
run = ["publish"]
network = ["*"]
[[checks]]
name = "test"
run = ["test"]
`

// altered returns the next event of a good run, after change has had it.
func altered[P event.Payload](change func(*sim, P)) func(*sim) event.Payload {
	return func(m *sim) event.Payload {
		p := upTo[P](m)
		change(m, p)
		return p
	}
}

func toIntent(m *sim, step string) *event.AttemptStarted {
	return m.until(func(p event.Payload) bool {
		intent, ok := p.(*event.AttemptStarted)
		return ok && intent.Step == step
	}).(*event.AttemptStarted)
}

func toSignOff(m *sim) *event.ApprovalGranted {
	m.must(upTo[*event.ApprovalGranted](m))
	return upTo[*event.ApprovalGranted](m)
}

func changed(p *event.AttemptFinished, c event.Change) {
	p.Tree, p.Changes = treeID(2), []event.Change{c}
}

func TestApplyRefuses(t *testing.T) {
	type (
		started  = *event.AttemptStarted
		finished = *event.AttemptFinished
	)
	for want, forge := range map[string]func(*sim) event.Payload{
		"not been approved": func(m *sim) event.Payload { return &event.WorkspacePrepared{Stage: event.ForSteps, Tree: m.state.Tree} },
		"allowlist":         altered(func(_ *sim, p started) { p.Effect.Command = []string{"curl"} }),
		"plan declares":     altered(func(_ *sim, p started) { p.Effect.Command = []string{"test"} }),
		"is not ready":      altered(func(_ *sim, p started) { p.Step = "publish" }),
		"confinement":       altered(func(_ *sim, p started) { p.Network = true }),
		"names tree":        altered(func(_ *sim, p started) { p.Tree = treeID(9) }),
		"dated before":      altered(func(m *sim, _ started) { m.now = m.now.Add(-time.Second) }),
		"no open intent":    altered(func(_ *sim, p finished) { p.Attempt = 2 }),
		"exited with 1":     altered(func(_ *sim, p finished) { p.ExitCode = new(1) }),
		"no exit code":      altered(func(_ *sim, p finished) { p.ExitCode = nil }),
		"timed out":         altered(func(_ *sim, p finished) { p.DurationMS = 1001 }),
		"max_output_bytes":  altered(func(_ *sim, p finished) { p.Stdout = &event.Stream{Size: 101} }),
		"changes disagree":  altered(func(_ *sim, p finished) { p.Tree = treeID(2) }),
		"policy.write":      altered(func(_ *sim, p finished) { changed(p, event.Change{Path: "go.mod", Op: event.Add}) }),
		"src/../go.mod":     altered(func(_ *sim, p finished) { changed(p, event.Change{Path: "src/../go.mod", Op: event.Add}) }),
		"max_write_bytes":   altered(func(_ *sim, p finished) { changed(p, event.Change{Path: "src/a", Op: event.Add, Size: 101}) }),
		"undeclared":        altered(func(_ *sim, p *event.RunCompleted) { p.Outputs = []event.Output{{Path: "x"}} }),
		"max_duration": func(m *sim) event.Payload {
			m.must(toIntent(m, "publish"))
			return altered(func(_ *sim, p finished) { p.DurationMS = 60_000 })(m)
		},
		"changed the tracked file": func(m *sim) event.Payload {
			m.must(toIntent(m, "test"))
			return altered(func(_ *sim, p finished) { changed(p, event.Change{Path: "src/a", Op: event.Modify}) })(m)
		},
		"steps are not done": func(m *sim) event.Payload { return &event.RunCompleted{Tree: toIntent(m, "publish").Tree} },
		"has not passed":     func(m *sim) event.Payload { return &event.RunCompleted{Tree: toIntent(m, "test").Tree} },
		"has not passed on the result": func(m *sim) event.Payload {
			upTo[*event.RunCompleted](m)
			m.must(&event.ChangeAdopted{Origin: event.Edits, Tree: treeID(5)})
			m.must(toIntent(m, "test"))
			m.must(m.success(m.state.Open[0]))
			m.must(&event.RunResumed{Sandbox: confined})
			return &event.RunCompleted{Tree: treeID(5)}
		},
		"already completed": func(m *sim) event.Payload { m.must(upTo[*event.RunCompleted](m)); return &event.CancelRequested{} },
		"not been settled": func(m *sim) event.Payload {
			intent := toIntent(m, "publish")
			m.must(intent)
			m.must(&event.AttemptFinished{Attempt: intent.Attempt, Result: event.Stopped, StoppedBy: event.ByCrash})
			intent.Attempt++
			return intent
		},
		"max_repairs": func(m *sim) event.Payload {
			m.must(toIntent(m, "edit"))
			m.must(m.failure(m.state.Open[0]))
			m.advance()
			return &event.RunRepaired{}
		},
		"not among the approvers": func(m *sim) event.Payload { p := toSignOff(m); m.actor = "visitor"; return p },
		"had expired":             func(m *sim) event.Payload { p := toSignOff(m); m.now = m.now.Add(2 * time.Hour); return p },
		"than was asked":          func(m *sim) event.Payload { p := toSignOff(m); p.Tree = treeID(9); return p },
		"no question is open":     func(m *sim) event.Payload { p := toSignOff(m); m.must(p); return p },
		"no place in a run":       func(*sim) event.Payload { return &event.HoldPlaced{} },
	} {
		t.Run(want, func(t *testing.T) {
			m := newSim(t, guarded)
			err := m.try(forge(m))
			if _, illegal := errors.AsType[*engine.Illegal](err); !illegal || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v", err)
			}
			var before engine.State
			if err := engine.Replay(&before, linesOf(m.lines), nil); err != nil || !reflect.DeepEqual(&before, &m.state) {
				t.Errorf("the refused event changed the state (%v)", err)
			}
		})
	}
}

func TestASignedApprovalIsGoodOnce(t *testing.T) {
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	fingerprint := ssh.FingerprintSHA256(signer.PublicKey())
	m := newSim(t, fmt.Sprintf("[[steps]]\nname = \"a\"\napproval = \"?\"\napprovers = [%q]\n", fingerprint))
	sign := func(p *event.ApprovalGranted, granted bool) *event.ApprovalGranted {
		sig, err := sshsig.Sign(bytes.NewReader(m.state.Question.Statement(granted)), signer, sshsig.HashSHA512, engine.SignatureNamespace)
		if err != nil {
			t.Fatal(err)
		}
		p.Signature = string(sshsig.Armor(sig))
		return p
	}
	m.advance()
	if m.actor = fingerprint; m.try(m.grant()) == nil {
		t.Fatal("a name stood in for a key")
	}
	if m.try(sign(m.grant(), false)) == nil {
		t.Fatal("a signed no counted as a yes")
	}
	signed := sign(m.grant(), true)
	if m.must(signed); m.state.Approvals[0].Key != fingerprint {
		t.Fatalf("recorded %+v", m.state.Approvals)
	}
	m.must(&event.ChangeAdopted{Origin: event.Edits, Tree: treeID(2)})
	m.must(&event.ChangeAdopted{Origin: event.Edits, Tree: treeID(1)})
	upTo[*event.ApprovalGranted](m)
	if m.try(signed) == nil {
		t.Fatal("one signature answered two requests")
	}
}
