package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
	"example.com/docket/ledger/chain"
	"example.com/docket/missions"
	"example.com/docket/policy/sandbox"
)

// An execution is an attempt being carried out.
type execution struct {
	attempt engine.Attempt
	step    *missions.Step
	box     *sandbox.Box // nil for a write
	prompt  []byte

	connections connections

	// Set by the time that it ends.
	duration       time.Duration
	exit           sandbox.Exit
	stdout, stderr capture
	terminal       *TerminalRecord
	cause          error // why its context ended, if that stopped it
	unmet          error // why its terminal script failed
	err            error
}

// intend asks policy about the task's effect, and records the intent or the
// refusal. It returns nil for a refusal.
func (r *session) intend(b *batch, task engine.Task) (*execution, error) {
	intent := r.intent(task)
	prompt, err := r.prompt(b, task, intent)
	if err == nil {
		err = b.record(runnerActor, intent)
	}
	if err != nil {
		return nil, err
	}
	// The stored event is what gets carried out.
	if _, ok := b.events[len(b.events)-1].Data.(*event.AttemptStarted); !ok {
		return nil, nil
	}
	x := &execution{attempt: r.state.Open[len(r.state.Open)-1], step: r.state.Step(task), prompt: prompt}
	x.box = r.takeBox(x.step)
	return x, nil
}

// intent gathers the facts that policy needs: where a write lands, and what the
// pinned scripts now hold.
func (r *session) intent(task engine.Task) event.Payload {
	s, ws := r.state, r.workspace(r.state.Stage)
	step := s.Step(task)
	effect := event.Effect{Command: s.Command(task)}
	effect.Scripts = hashScripts(ws.Path(), s.Plan.Policy.Pins(effect.Command))
	if step.Write != nil {
		effect.Write = &event.Write{Path: step.Write.Path, SHA256: chain.Sum([]byte(step.Write.Content))}
		path, err := ws.ResolveWrite(step.Write.Path)
		if err != nil {
			failure := s.Fault(task, event.PolicyViolation, hintOf(err), "denied: %v", err)
			return &event.EffectRefused{Phase: task.Phase, Step: step.Name, Effect: effect, Failure: *failure}
		}
		effect.Write.Path = path
	}
	intent := s.Intent(task, effect)
	if started, ok := intent.(*event.AttemptStarted); ok && step.NamesAgent() && r.cast.mediated(step.Agent) {
		started.How = event.Mediated
	}
	return intent
}

// hashScripts returns the SHA-256 of each of the files that is there.
func hashScripts(dir string, paths []string) (found map[string]string) {
	for _, path := range paths {
		if hash, err := hashFile(dir, path); err == nil {
			if found == nil {
				found = map[string]string{}
			}
			found[path] = hash.String()
		}
	}
	return found
}

// openRegular opens a file that a command may have made, so it follows no link
// out of dir and does not block on a pipe.
func openRegular(dir, path string) (*os.File, os.FileInfo, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(path + " is not an ordinary file")
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

func hashFile(dir, path string) (chain.Hash, error) {
	f, _, err := openRegular(dir, path)
	if err != nil {
		return chain.Hash{}, err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return chain.Hash(sum.Sum(nil)), err
}

// launch carries out an attempt whose intent is durable.
func (r *session) launch(ctx context.Context, x *execution) {
	// Commands end through stopAll alone, so that the cause is always known.
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	r.running[x.attempt.Attempt] = stop
	r.pulse(ctx, x)
	if write := x.attempt.Effect.Write; write != nil {
		x.err = r.workspace(r.state.Stage).WriteFile(write.Path, []byte(x.step.Write.Content))
		r.ended <- x
		return
	}
	command, timeout := sandbox.Command{Argv: x.attempt.Effect.Command, Env: r.environment(x)}, r.state.Timeout(x.attempt)
	var talk *conversation
	if x.step.NamesAgent() {
		talk = r.newConversation(ctx, x)
	} else {
		r.brief(ctx, x, &command)
	}
	x.stdout.limit, x.stderr.limit = int(r.state.Plan.Budgets.MaxOutputBytes), int(r.state.Plan.Budgets.MaxOutputBytes)
	r.workers.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		stdout, stderr := r.sink(x, &x.stdout), r.sink(x, &x.stderr)
		began := time.Now()
		if command.Stdout, command.Stderr = stdout, stderr; talk != nil {
			x.err = talk.run(ctx, stdout)
			x.exit.Stopped = x.err != nil && ctx.Err() != nil
		} else if x.step.Terminal != nil {
			x.exit, x.err = r.playInBox(ctx, x, command)
		} else {
			x.exit, x.err = r.runInBox(ctx, x, command)
		}
		x.duration = time.Since(began)
		if x.exit.Stopped {
			x.cause = context.Cause(ctx)
		}
		x.err = errors.Join(x.err, stdout.Close(), stderr.Close())
		r.ended <- x
	})
}

// sink redacts a stream before it is cut or shown, so that no cut splits a secret.
func (r *session) sink(x *execution, kept *capture) io.WriteCloser {
	if r.observer != nil {
		kept.show = func(text []byte) { r.observer.Output(x.attempt.Attempt, text) }
	}
	return r.redactor.Writer(kept)
}

// firing tells apart the times that a step with a contract fires, but not its retries.
func firing(a engine.Attempt) (key string) {
	for _, in := range a.Inputs {
		key += "\n" + in.Digest.String()
	}
	return key + a.Unit
}

// environment returns what a command gets beyond the sandbox's minimum.
func (r *session) environment(x *execution) []string {
	a := x.attempt
	env := []string{
		"DOCKET_RUN=" + r.state.Run,
		"DOCKET_STEP=" + a.Step,
		"DOCKET_STEP_KEY=" + chain.Sum([]byte(r.state.Run + "\n" + string(a.Phase) + "\n" + a.Step + firing(a))).String()[:32],
		"DOCKET_ATTEMPT=" + strconv.Itoa(a.Attempt),
	}
	for _, names := range [][]string{r.state.Plan.Policy.Env, x.step.Secrets} {
		for _, name := range names {
			if value, ok := os.LookupEnv(name); ok {
				env = append(env, name+"="+value)
			}
		}
	}
	return env
}
