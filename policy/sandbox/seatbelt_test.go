package sandbox

import (
	"strings"
	"testing"
)

func TestSeatbeltProfile(t *testing.T) {
	w := newWorld(t, Mechanism{Name: SandboxExec})
	w.Tree = w.root + `/state/a "quoted\ tree`
	w.write(`state/a "quoted\ tree/.git/config`, "")
	w.Read, w.Overlays = []string{w.root}, []Overlay{{Path: ".git"}}
	plan, err := w.Mechanism.prepare(w.Spec)
	check(t, err)

	rest := strings.ReplaceAll(seatbeltProfile(plan, "/opt/docket"), w.root, "ROOT")
	for _, want := range []string{
		"(deny default)",
		`(allow network-outbound (remote ip "localhost:*"))`,
		`(allow file-read-data file-read-xattr file-map-executable (subpath "ROOT"))`,
		`(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath "ROOT/my sourcé"))`,
		`(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath "ROOT/state"))`,
		`file-write* network-bind network-inbound network-outbound (subpath "ROOT/state/a \"quoted\\ tree"))`,
		`(deny file-write* network-bind network-outbound (subpath "ROOT/state/a \"quoted\\ tree/.git"))`,
		`(literal "/opt/docket")`,
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("want %s next in:\n%s", want, rest)
		}
		rest = after
	}
	for _, plan.Network = range []bool{false, true} {
		if open := strings.Contains(seatbeltProfile(plan, "/opt/docket"), `(remote ip "*:*")`); open != plan.Network {
			t.Errorf("with network %v, the profile's network is open: %v", plan.Network, open)
		}
	}
}
