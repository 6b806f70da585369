package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/docket/engine"
	"example.com/docket/ledger"
	"example.com/docket/ledger/chain"
)

func init() {
	suites["ledger"] = largeLedger
	suites["control"] = control
}

// cloneLastRun fills the ledger with copies of its one run, each rehashed under a new id.
func (b *bench) cloneLastRun(repo string, copies int) {
	lines := bytes.Split([]byte(b.run(repo, "docket", "events", "last", "--ndjson").stdout), []byte("\n"))
	l := must(ledger.Open(b.home))
	defer l.Close()
	for first := 0; first < copies; first += 200 {
		var chains []*ledger.Chain
		check(l.Update(func(tx *ledger.Tx) error {
			for i := first; i < min(first+200, copies); i++ {
				c, head := l.NewChain(chain.Sum(fmt.Append(nil, i)).String()[:engine.RunIDLength]), chain.Head{}
				chains = append(chains, c)
				for _, line := range lines {
					e := must(chain.Parse(line))
					e.Run, e.Prev = c.Run, head.Hash
					head = must(tx.Append(c, head, must(e.Encode())))
				}
			}
			return nil
		}))
		for _, c := range chains {
			check(c.Close())
		}
	}
}

func largeLedger(b *bench) {
	const runs, steps = 10_000, 49
	repo, mission := b.smallRepository(), b.trueMission(steps)
	b.newHome()
	b.run(repo, "docket", "run", mission)
	small := *b
	b.newHome()
	defer b.newHome()
	b.run(repo, "docket", "run", mission)
	b.cloneLastRun(repo, runs-1)

	var rebuilt struct{ Data struct{ Runs, Events int } }
	s := b.run(repo, "docket", "rebuild", "--json")
	check(json.Unmarshal([]byte(s.stdout), &rebuilt))
	rate := float64(rebuilt.Data.Events) / s.wall.Seconds()
	figure(fmt.Sprintf("`rebuild` of %d runs, %d events", rebuilt.Data.Runs, rebuilt.Data.Events),
		fmt.Sprintf("%.0f events/s", rate), "at least 200,000", rate >= 200_000)
	for _, command := range []string{"runs", "show last"} {
		argv := strings.Fields("docket " + command)
		took := medians(31, b.timer(repo, argv...), small.timer(repo, argv...))
		compare("`"+command+"` on that ledger", took[0], "on a ledger of one run", took[1], 2)
	}
}

func control(b *bench) {
	repo := b.smallRepository()
	resumeLastStep := func(steps int) func() time.Duration {
		mission := b.trueMission(steps)
		return func() time.Duration {
			b.runFor(3, repo, "docket", "run", mission, "--pause-after", fmt.Sprint("s", steps-1))
			return b.run(repo, "docket", "resume", "last").wall
		}
	}
	took := medians(3, resumeLastStep(10_000), resumeLastStep(2))
	added := took[0] - took[1]
	figure("What 10,000 earlier steps add to `resume`", millis(added), "under 200 ms", added < 200*time.Millisecond)

	sleeping := b.mission(1, `["sleep", "60"]`, "", "read_only = true")
	var delays []time.Duration
	for i := range 11 {
		b.newHome()
		runner := b.command(repo, "docket", "run", sleeping)
		check(runner.Start())
		for out := []byte(nil); !bytes.Contains(out, []byte("attempt.started")); {
			out, _ = b.command(repo, "docket", "events", "last").Output()
		}
		time.Sleep(time.Duration(i) * 2 * time.Millisecond) // to land anywhere between two polls
		b.run(repo, "docket", "pause", "last", "--now")
		_ = runner.Wait()
		lines := strings.Split(b.run(repo, "docket", "events", "last", "--ndjson").stdout, "\n")
		delays = append(delays, eventTime(lines, "run.paused").Sub(eventTime(lines, "pause.requested")))
	}
	worst := slices.Max(delays)
	figure("From `pause --now` to the run being paused, worst of 11", millis(worst), "under 50 ms", worst < 50*time.Millisecond)
}
