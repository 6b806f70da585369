package terminal

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"example.com/docket/missions"
)

// DefaultActionTimeout bounds each wait in a script.
const DefaultActionTimeout = 30 * time.Second

// CheckScript refuses a script that names an unknown key.
func CheckScript(script []missions.Action) error {
	for i, a := range script {
		for _, name := range a.Keys {
			if _, err := keyBytes(name, false); err != nil {
				return fmt.Errorf("action %d: %w", i+1, err)
			}
		}
	}
	return nil
}

// Play carries out a script, and stops at the first action that fails.
func (s *Session) Play(ctx context.Context, script []missions.Action) error {
	for i, a := range script {
		if err := cmp.Or(ctx.Err(), s.act(ctx, a)); err != nil {
			return fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *Session) act(ctx context.Context, a missions.Action) (err error) {
	if a.Pause != "" {
		select {
		case <-time.After(a.Pause.Duration()):
		case <-ctx.Done():
		}
		return nil
	}
	until := Until{Timeout: cmp.Or(a.Timeout.Duration(), DefaultActionTimeout), Bounds: Bounds{Tail: 1}}
	unmet := func(what string, r Result) error {
		return &Error{Code: "script_failed", Next: "compare the script with the output, or give the action a longer timeout",
			Message: fmt.Sprintf("%s did not come (%s)", what, r.Signal)}
	}
	if a.WaitFor != "" {
		if until.Pattern, err = regexp.Compile("(?m)" + a.WaitFor); err != nil {
			return err
		}
		if r := s.Wait(ctx, until); r.Signal != Matched {
			return unmet(fmt.Sprintf("%q", a.WaitFor), r)
		}
		return nil
	}
	in := Input{Text: a.SendKeys, Keys: a.Keys}
	if a.Send != nil {
		// Typed early, a password would be echoed, or thrown away.
		if r := s.Wait(ctx, until); r.Signal == Timeout {
			return unmet("a prompt", r)
		}
		in = Input{Text: *a.Send, Enter: true}
	}
	ctx, cancel := context.WithTimeout(ctx, until.Timeout)
	defer cancel()
	_, err = s.Type(ctx, in)
	return err
}
