package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// onSmallDisk runs a shell script with DOCKET_HOME on a 4 MB file system of its own.
func (s *site) onSmallDisk(script string) string {
	s.Helper()
	private := []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-uc"}
	mount := `mkdir -p "$DOCKET_HOME" && mount -t tmpfs -o size=4m tmpfs "$DOCKET_HOME" || exit` + "\n"
	if code, out := s.try(append(private, mount)...); code != 0 {
		unavailable(s.T, "no private mounts here: "+out)
	}
	return s.expect(0, append(private, mount+script)...)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, appending)
	// With a little more room each time, the disk fills at a different write.
	out := s.onSmallDisk(`
docket run --approve --json | grep -o '"tree":"[0-9a-f]*"' > ../want
for room in 0 16 32 48 64 80 96 128 160 192 256 320; do
	docket run --approve --pause-after one >/dev/null 2>&1
	cat /dev/zero > "$DOCKET_HOME/ballast" 2>/dev/null
	truncate -s -${room}K "$DOCKET_HOME/ballast"
	docket resume last > ../out 2>&1; code=$?
	rm "$DOCKET_HOME/ballast"
	case $code in
	0) ;;
	6) grep -qi 'space\|room' ../out && echo refused clearly || { cat ../out; exit 1; } ;;
	1) docket repair last > ../out 2>&1 || { cat ../out; exit 1; } ;;
	*) cat ../out; exit 1 ;;
	esac
	docket resume last --json > ../out && grep -qFf ../want ../out && docket verify last >/dev/null || { cat ../out; exit 1; }
	docket cleanup last --confirm >/dev/null
done`)
	if !strings.Contains(out, "refused clearly") {
		t.Errorf("the disk never filled:\n%s", out)
	}
}

func TestReadOnlyHome(t *testing.T) {
	t.Parallel()
	out := newSite(t, appending).onSmallDisk(`
docket run --approve --pause-after one >/dev/null 2>&1
mount -o remount,ro,bind "$DOCKET_HOME"
docket resume last; echo "exit $?"
mount -o remount,rw,bind "$DOCKET_HOME"
docket resume last`)
	if !strings.Contains(out, "exit 6") || !strings.Contains(out, "writable") {
		t.Error(out)
	}
}

func TestDamagedDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t, appending)
	s.data(3, "run", "--approve", "--pause-after", "one")
	path := filepath.Join(s.home, "ledger.db")
	whole, err := os.ReadFile(path)
	s.check(err)
	for _, from := range []int{0, 4096} {
		damaged := append(whole[:from:from], strings.Repeat("?", len(whole)-from)...)
		s.check(os.WriteFile(path, damaged, 0o600))
		if out := s.expect(6, "docket", "resume", "last"); !strings.Contains(out, "restore a backup") {
			t.Error(out)
		}
		s.expect(1, "docket", "doctor", "--repair")
		if after, _ := os.ReadFile(path); string(after) != string(damaged) {
			t.Error("the damaged file was written to")
		}
	}
	s.check(os.WriteFile(path, whole, 0o600))
	s.data(0, "resume", "last")
}
