package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// WholeNetwork reports whether a network list gives the host's own network, and
// so needs no proxy.
func WholeNetwork(list []string) bool { return slices.Contains(list, "*") }

// splitHost reads an entry of a network list. The port is "" if it has none.
func splitHost(entry string) (host, port string) {
	host = entry
	if i := strings.LastIndexByte(entry, ':'); i >= 0 && (strings.Count(entry, ":") == 1 || strings.HasSuffix(entry[:i], "]")) {
		host, port = entry[:i], entry[i+1:]
	}
	return canonicalHost(host), port
}

func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.Unmap().String()
	}
	// Only ASCII: some other letters have an ASCII lower case.
	return strings.TrimSuffix(strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, host), ".")
}

// CheckHost says what is wrong with an entry that should be host or host:port.
func CheckHost(entry string) error {
	host, port := splitHost(entry)
	_, notAddress := netip.ParseAddr(host)
	number, _ := strconv.Atoi(port)
	switch {
	case strings.Contains(entry, "/"):
		return fmt.Errorf("%q is not a host: leave out the scheme and the path", entry)
	case strings.Contains(entry, "*"):
		return fmt.Errorf("%q is a pattern, and each host must be named", entry)
	case notAddress != nil && (strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || slices.Contains(strings.Split(host, "."), "")):
		return fmt.Errorf("%q is not a host name in ASCII, or an IP address", entry)
	case notAddress != nil && strings.HasSuffix(entry, ":"), port != "" && (number < 1 || number > 65535 || strconv.Itoa(number) != port):
		return fmt.Errorf("%q has no port from 1 to 65535", entry)
	}
	return nil
}

// AllowHost returns nil if the list allows a connection. An entry with no port
// allows every port of that one host, and none of its subdomains.
func AllowHost(list []string, host, port string) *Refusal {
	host = canonicalHost(host)
	for _, entry := range list {
		if h, p := splitHost(entry); entry == "*" || h == host && (p == "" || p == port) {
			return nil
		}
	}
	entry := strconv.Quote(HostEntry(host, port))
	return &Refusal{Rule: "network", Reason: entry + " is not in the network list", Advice: "add " + entry + " to `network`"}
}

// HostEntry returns the entry that allows just this address.
func HostEntry(host, port string) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + port
}

// ListsLoopback reports whether a network list names this machine itself.
func ListsLoopback(list []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		host, _ := splitHost(entry)
		address, err := netip.ParseAddr(host)
		return host == "localhost" || err == nil && address.IsLoopback()
	})
}
