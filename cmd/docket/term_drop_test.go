package main

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/docket/cmd/internal/evidence"
	"example.com/docket/engine/runner"
	"example.com/docket/engine/terminal"
	"example.com/docket/export"
	"example.com/docket/ledger/chain"
)

func TestTerminalRunDropsOldestOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t, asking)
	home := strings.TrimSpace(s.expect(0, "sh", "-c", "echo $DOCKET_HOME"))
	h, err := runner.Open(runner.Settings{Dir: home, Actor: "operator", Version: "test"})
	s.check(err)
	defer h.Close()
	begin := func() *runner.TerminalRecord {
		record, err := h.RecordTerminal("loud", terminal.Spec{Argv: []string{"loud"}, Dir: home}, nil)
		s.check(err)
		return record
	}
	stretch := func(n int) []byte {
		return fmt.Appendf(bytes.Repeat([]byte("........ .......\r"), 15000), "\nstretch %d.\n", n)
	}
	play := func(record *runner.TerminalRecord, from, to int) string {
		for n := from; n < to; n++ {
			record.Output(stretch(n))
			record.Input([]byte("\x1b[A"), false) // which ends the stretch
		}
		run, err := record.Flush()
		s.check(err)
		return run
	}
	other, loud := begin(), begin()
	otherRun, run := play(other, 0, 1), play(loud, 0, 4)
	s.check(other.Close(0, false))
	early, err := evidence.Source(t.Context(), h, run)
	s.check(err)
	play(loud, 4, 135)
	play(loud, 1, 2)
	s.check(loud.Close(0, false))

	if _, err := early.CopyBlob(new(bytes.Buffer), chain.Sum(stretch(2))); !errors.Is(err, export.ErrDropped) {
		t.Errorf("a reader that began before the drop got %v", err)
	}
	if _, size, err := h.Ledger.Sizes(); err != nil || size > 32<<20 {
		t.Errorf("%d bytes are stored: %v", size, err)
	}
	cast := s.expect(0, "docket", "term", "cast", run)
	for text, want := range map[string]bool{"dropped output": true, `stretch 2.\n"`: false, `stretch 1.\n"`: true, `stretch 134.\n"`: true} {
		if strings.Contains(cast, text) != want {
			t.Errorf("%q in the cast: want %v", text, want)
		}
	}
	s.contains(s.expect(0, "docket", "term", "cast", otherRun), "stretch 0.")
	bundle := filepath.Join(t.TempDir(), "run.zip")
	s.expect(0, "docket", "export", run, "--output", bundle)
	s.contains(s.expect(0, "docket", "verify", bundle), "withheld")
	s.expect(0, "docket", "verify", "--all")
	s.expect(0, "docket", "report", run)
	s.expect(0, "docket", "doctor")
	s.expect(0, "docket", "backup", filepath.Join(t.TempDir(), "copy"))

	db, err := sql.Open("sqlite", filepath.Join(home, "ledger.db"))
	s.check(err)
	defer db.Close()
	lost := chain.Sum(stretch(134)).String()
	_, err = db.Exec("DELETE FROM blobs WHERE sha256 LIKE ?", lost+"%")
	s.check(err)
	if code, out := s.try("docket", "verify", run); code == 0 || !strings.Contains(out, lost) {
		t.Errorf("a blob that went without a record gave exit %d: %s", code, out)
	}
}
