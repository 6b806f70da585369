package runner

import (
	"context"

	"example.com/docket/engine"
	"example.com/docket/engine/event"
)

// Pause asks a run to stop, and returns once it has. With now, attempts in
// progress are ended and rolled back. A run that is not running is left as it is.
func (h *Home) Pause(ctx context.Context, run string, now bool) (*engine.State, error) {
	j, err := h.openJournal(run)
	if err != nil {
		return nil, err
	}
	defer j.close()
	s := j.state
	if err := needRunner(s); err != nil {
		return nil, err
	}
	// A runner that holds the lock may be about to resume, so ask until it lets go.
	err = j.whileLive(ctx, func(b *batch) error {
		if s.Status != engine.Running || s.Pause != nil && (s.Pause.Now || !now) {
			return nil
		}
		return b.record(h.Actor, &event.PauseRequested{Now: now})
	})
	return s, err
}

// Cancel ends a run for good, and returns once none of its processes is left.
func (h *Home) Cancel(ctx context.Context, run, reason string) (*engine.State, error) {
	j, err := h.openJournal(run)
	if err != nil {
		return nil, err
	}
	defer j.close()
	s := j.state
	err = j.commit(func(b *batch) error {
		if s.Cancel != nil || s.Status.Ended() {
			return nil
		}
		return b.record(h.Actor, &event.CancelRequested{Reason: reason})
	})
	if err == nil && s.Status == engine.Completed {
		return s, problem(Denied, "run_ended", "", "run %s has already completed", run)
	}
	for err == nil {
		if err = j.whileLive(ctx, nil); err != nil || s.Status.Ended() {
			break
		}
		if err = j.cancelStopped(); isBusy(err) {
			err = nil
		}
	}
	return s, err
}

// cancelStopped honours the request in the place of a runner.
func (j *journal) cancelStopped() error {
	l, err := j.home.lockRun(j.state.Run)
	if err != nil {
		return err
	}
	defer l.release()
	return j.commit(func(b *batch) error {
		if j.state.Status.Ended() {
			return nil
		}
		return b.record(runnerActor, &event.RunCancelled{})
	})
}

// whileLive commits each (if not nil) again and again until no runner holds the
// run, and leaves the state up to date.
func (j *journal) whileLive(ctx context.Context, each func(*batch) error) error {
	for j.home.Live(j.state.Run) {
		if each != nil {
			if err := j.commit(each); err != nil {
				return err
			}
		}
		if err := sleep(ctx, pollInterval/4); err != nil {
			return err
		}
	}
	return j.refresh()
}
