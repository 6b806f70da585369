package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// This architecture keeps older forms of the calls that name files.

func (s *supervisor) olderMetadataRules() []rule {
	return []rule{
		ask(unix.SYS_CHMOD, s.change(byPath(0), setMode(1))),
		ask(unix.SYS_CHOWN, s.change(byPath(0), setOwner(1))),
		ask(unix.SYS_LCHOWN, s.change(byPath(0).itself(), setOwner(1))),
		ask(unix.SYS_UTIME, s.change(byPath(0), setTimes(1, 0))),
		ask(unix.SYS_UTIMES, s.change(byPath(0), setTimes(1, 1000))),
		ask(unix.SYS_FUTIMESAT, s.change(byPathAt(0), setTimes(2, 1000))),
	}
}

func (s *supervisor) olderGuardRules() []rule {
	first, second := byPath(0).itself(), byPath(1).itself()
	return []rule{
		ask(unix.SYS_OPEN, s.guard(byPath(0)), hasAny(1, openToChange)),
		ask(unix.SYS_CREAT, s.guard(byPath(0))),
		ask(unix.SYS_MKDIR, s.guard(first)),
		ask(unix.SYS_MKNOD, s.guard(first)),
		ask(unix.SYS_RMDIR, s.guard(first)),
		ask(unix.SYS_UNLINK, s.guard(first)),
		ask(unix.SYS_SYMLINK, s.guard(second)),
		ask(unix.SYS_LINK, s.guard(first, second)),
		ask(unix.SYS_RENAME, s.guard(first, second)),
	}
}

func olderTruncationRules() []rule { return refuseTruncatingRead(unix.SYS_OPEN, 1) }
