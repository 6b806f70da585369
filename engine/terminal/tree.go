package terminal

import (
	"os"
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
	const killPatience = 5 * time.Second // for a process that cannot be killed, such as root's
	known := map[int]int64{}
	start := time.Now()
	for pause := time.Millisecond; time.Since(start) < grace+killPatience; pause = min(2*pause, 50*time.Millisecond) {
		members := tree(leader, known)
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

// tree returns the live members of a session, those known from before, adopted
// orphans, and the descendants of all these.
func tree(leader int, known map[int]int64) (live []process) {
	self, _ := inspect(os.Getpid())
	children := map[int][]process{}
	var queue []process
	for _, p := range processes() {
		born, seen := known[p.pid]
		if p.session == leader || seen && born == p.born || adopting.Load() && p.parent == self.pid && p.session != self.session {
			queue = append(queue, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(queue); i++ {
		queue = append(queue, children[queue[i].pid]...)
		if !queue[i].zombie {
			live = append(live, queue[i])
		}
	}
	return live
}
