package runner

import "testing"

func TestOnlyEchoedInputIsKept(t *testing.T) {
	for _, c := range []struct {
		input, output string
		kept          bool
	}{
		{"ls -l\r", "\x1b[1mls\x1b[m -l\r\n", true},
		{"\x1b[A", "", true},
		{"hunter2\r", "*******\r\n", false},
		{"me\rhunter2\r", "me\r\nPassword:", false},
		{"h", "a screen that happens to hold the letter", false},
	} {
		if echoed(c.input, c.output) != c.kept {
			t.Errorf("%q, then %q: want %v", c.input, c.output, c.kept)
		}
	}
}

func TestAStepKeepsItsLatestStretches(t *testing.T) {
	for size, want := range map[int]int{1: maxStepStretches, 1000: 6} {
		record := &TerminalRecord{room: 10_000}
		for range 300 {
			_, _ = record.begin().output.Write(make([]byte, size))
		}
		if kept := len(record.stretches); kept != want || record.omitted != 300-want || record.stretches[kept-1] != record.open {
			t.Errorf("stretches of %d bytes: kept %d and omitted %d, want %d kept", size, kept, record.omitted, want)
		}
	}
}
