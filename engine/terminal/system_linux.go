package terminal

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	getTermios   = unix.TCGETS
	maxLineBytes = 4095
)

// AdoptOrphans makes this process the parent of every orphaned descendant, so that
// Stop finds even a daemon. It is for a process that holds one terminal, and
// starts no other session.
func AdoptOrphans() { adopting.Store(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil) }

// ReapOrphans collects adopted orphans as they end, until the program does.
func (s *Session) ReapOrphans() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	defer signal.Stop(ended)
	self, _ := inspect(os.Getpid())
	for {
		select {
		case <-s.done:
			return
		case <-ended:
		}
		for _, pid := range children(self.pid) {
			if p, ok := inspect(pid); ok && p.zombie && pid != s.Pid() && p.session != self.session {
				_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	}
}

func inspect(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name before the fields may hold anything.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 {
		return process{}, false
	}
	number := func(i int) int { n, _ := strconv.Atoi(fields[i]); return n }
	return process{pid: pid, parent: number(1), group: number(2), session: number(3), born: int64(number(19)), zombie: fields[0] == "Z" && number(17) <= 1}, true
}

func environment(pid int) []string {
	entries, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return strings.Split(string(entries), "\x00")
}

func numbers(words []string) (list []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			list = append(list, n)
		}
	}
	return list
}

func numberedEntries(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	return numbers(names)
}

func processes() (all []process) {
	for _, pid := range numberedEntries("/proc") {
		if p, ok := inspect(pid); ok {
			all = append(all, p)
		}
	}
	return all
}

func threads(pid int) []int { return numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) }

// listsChildren reports whether the kernel was built to.
var listsChildren = sync.OnceValue(func() bool { return unix.Access("/proc/thread-self/children", unix.R_OK) == nil })

func children(pid int) (list []int) {
	if !listsChildren() {
		for _, p := range processes() {
			if p.parent == pid {
				list = append(list, p.pid)
			}
		}
		return list
	}
	for _, thread := range threads(pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))
		list = append(list, numbers(strings.Fields(string(text)))...)
	}
	return list
}

// groupMembers returns the processes of a group in the session that leader began.
func groupMembers(leader, group int) (members []int) {
	var family []int
	if listsChildren() {
		family = []int{leader}
		for i := 0; i < len(family); i++ {
			family = append(family, children(family[i])...)
		}
	} else {
		family = numberedEntries("/proc")
	}
	for _, pid := range family {
		if its, err := unix.Getpgid(pid); err == nil && its == group {
			members = append(members, pid)
		}
	}
	return members
}
