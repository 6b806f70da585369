package terminal

import (
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

type process struct {
	pid, parent, group, session int
	// born tells it from a later process with the same id.
	born   int64
	zombie bool
}

// adopting says that this process holds one terminal, and inherits its orphans.
var adopting atomic.Bool

// Born returns a number that tells the live process pid from any other with that id, or 0.
func Born(pid int) int64 {
	if p, ok := inspect(pid); ok && !p.zombie {
		return p.born
	}
	return 0
}

// EndTree ends the session that leader began, and all that descends from it. What
// is left after the grace is killed.
func EndTree(leader int, grace time.Duration) {
	self, _ := inspect(os.Getpid())
	end(grace, func(p process) bool {
		return p.session == leader || adopting.Load() && p.parent == self.pid && p.session != self.session
	})
}

// EndStrays ends what is left of a terminal that nothing holds any more: all that has
// the entry mark in its environment, the session of leader, and their descendants.
func EndStrays(mark string, leader int, born int64, grace time.Duration) {
	marked := func(p process) bool { return mark != "" && slices.Contains(environment(p.pid), mark) }
	// The id may have passed to a stranger's session, unless one of ours still holds it.
	ours := slices.ContainsFunc(processes(), func(p process) bool {
		return p.session == leader && (p.pid == leader && p.born == born || marked(p))
	})
	end(grace, func(p process) bool { return ours && p.session == leader || marked(p) })
}

func end(grace time.Duration, isRoot func(process) bool) {
	const killPatience = 5 * time.Second // for a process that cannot be killed, such as root's
	known := map[int]int64{}
	start := time.Now()
	for pause := time.Millisecond; time.Since(start) < grace+killPatience; pause = min(2*pause, 50*time.Millisecond) {
		members := tree(isRoot, known)
		if len(members) == 0 {
			return
		}
		for _, p := range members {
			// Errors mean that it has gone, or is not ours to end.
			if time.Since(start) >= grace {
				_ = unix.Kill(p.pid, unix.SIGKILL)
			} else if known[p.pid] != p.born {
				_, _, _ = unix.Kill(p.pid, unix.SIGHUP), unix.Kill(p.pid, unix.SIGTERM), unix.Kill(p.pid, unix.SIGCONT)
			}
			known[p.pid] = p.born
		}
		time.Sleep(pause)
	}
}

// tree returns the live roots, those known from before, and the descendants of
// all these, except this process.
func tree(isRoot func(process) bool, known map[int]int64) (live []process) {
	children := map[int][]process{}
	var queue []process
	for _, p := range processes() {
		born, seen := known[p.pid]
		if seen && born == p.born || isRoot(p) {
			queue = append(queue, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(queue); i++ {
		queue = append(queue, children[queue[i].pid]...)
		if !queue[i].zombie && queue[i].pid != os.Getpid() {
			live = append(live, queue[i])
		}
	}
	return live
}
