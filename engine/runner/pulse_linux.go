package runner

import "golang.org/x/sys/unix"

// sinceBoot is the clock that also counts while the machine sleeps.
const sinceBoot = unix.CLOCK_BOOTTIME
