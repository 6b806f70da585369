package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// This architecture has only the calls that take a folder's descriptor.

func (*supervisor) olderMetadataRules() []rule { return nil }
func (*supervisor) olderGuardRules() []rule    { return nil }
func olderTruncationRules() []rule             { return nil }
