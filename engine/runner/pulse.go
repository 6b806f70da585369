package runner

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"example.com/docket/worktree"
	"golang.org/x/sys/unix"
)

// A runner touches a file while an attempt may write. Its commands die with it, so
// whatever changed after the last touch was changed by a person.

// pulseTiming says how often, and how late a starved runner's last touch may be. An
// open run takes later changes as they are. A mission stops to ask, so it must be sure.
func (r *session) pulseTiming() (interval, slack time.Duration) {
	if r.state.Plan.Open {
		return 5 * time.Millisecond, 5 * time.Millisecond
	}
	return 250 * time.Millisecond, 2 * time.Second
}

func (r *session) pulsePath() string { return filepath.Join(r.home.runDir(r.state.Run), "pulse") }

// pulse beats until ctx ends.
func (r *session) pulse(ctx context.Context, x *execution) {
	if !r.mayHaveWritten(x.attempt) {
		return
	}
	path := r.pulsePath()
	interval, _ := r.pulseTiming()
	beat := func() { _ = os.WriteFile(path, nil, 0o600) } // without it, recovery only asks more
	beat()
	r.workers.Go(func() {
		for sleep(ctx, interval) == nil {
			beat()
		}
	})
}

// timeOfDeath is the latest at which a dead runner's commands can have written.
func (r *session) timeOfDeath() time.Time {
	_, slack := r.pulseTiming()
	death := worktree.ChangedAt(r.pulsePath()).Add(slack)
	// A power loss takes the last touches with it, so all before the boot is in doubt.
	var awake unix.Timespec
	if unix.ClockGettime(sinceBoot, &awake) != nil {
		return death
	}
	if boot := time.Now().Add(-time.Duration(awake.Nano())); boot.After(death) && !r.state.Plan.Open {
		return boot
	}
	return death
}
