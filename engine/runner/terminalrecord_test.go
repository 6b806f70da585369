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
