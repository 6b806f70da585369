package sandbox

import (
	"fmt"
	"strings"
)

// seatbeltBase lets ordinary programs start, and grants no file of the user's.
const seatbeltBase = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
`

const seatbeltLoopback = `(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`

const seatbeltNetwork = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

// seatbeltProfile renders the view for macOS's sandbox-exec. As in a view,
// the last rule that matches a path decides it.
func seatbeltProfile(plan setup, self string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if plan.Network {
		profile.WriteString(seatbeltNetwork)
	} else {
		profile.WriteString(seatbeltLoopback)
	}
	for _, e := range plan.View {
		rule := func(text string) { fmt.Fprintf(&profile, "(%s (subpath \"%s\"))\n", text, quote(e.Path)) }
		switch e.Access {
		case hidden:
			rule("deny file-read-data file-read-xattr file-write* network-bind network-outbound")
		case readable:
			rule("allow file-read-data file-read-xattr file-map-executable")
			rule("deny file-write* network-bind network-outbound")
		case writable:
			rule("allow file-read-data file-read-xattr file-map-executable file-write* network-bind network-inbound network-outbound")
		}
	}
	fmt.Fprintf(&profile, "(allow file-read-data file-map-executable (literal \"%s\"))\n", quote(self))
	return profile.String()
}
