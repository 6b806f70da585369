package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func live(s *Screen) string { return strings.TrimRight(strings.Join(s.liveLines(), "\n"), "\n") }

// The screens in testdata are those that tmux rendered from the same bytes.
func TestRecordingsHoweverTheyAreSplit(t *testing.T) {
	var cases []struct {
		Name       string
		Rows, Cols int
	}
	if err := json.Unmarshal(read(t, "index.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range cases {
		input, want := read(t, c.Name+".bin"), strings.TrimRight(string(read(t, c.Name+".screen.txt")), "\n")
		for _, size := range []int{len(input), 1, 2, 3, 7, 64} {
			s := New(c.Rows, c.Cols)
			for piece := range slices.Chunk(input, size) {
				_, _ = s.Write(piece)
			}
			if got := s.String(); got != want {
				t.Fatalf("%s in pieces of %d:\n%s\nwant:\n%s", c.Name, size, got, want)
			}
		}
	}
}

func TestRandomSequencesAgainstTmux(t *testing.T) {
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	const rows, cols = 8, 20
	dir := t.TempDir()
	tmux := func(args ...string) string {
		out, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", dir + "/s"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %v: %v\n%s", args, err, out)
		}
		return strings.TrimRight(string(out), "\n")
	}
	defer tmux("kill-server")
	pieces := strings.Fields(`abc defghijkl 0123456789012345678901234 \r \n \r\n \t \b ^7 ^8 ^M ^D ^E ^[#A ^[#B ^[#C ^[#D ^[#G ^[#d ^[#;#H ^[#;#r ^[r
		^[K ^[1K ^[2K ^[J ^[1J ^[#X ^[#P ^[#S ^[#T ^[Z ^[1;31m ^[?1049h ^[?1049l ^[?7l ^[?7h ^[?7h`)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var input strings.Builder
		for range 60 {
			piece := strings.NewReplacer(`\r`, "\r", `\n`, "\n", `\t`, "\t", `\b`, "\b", "^", "\x1b").Replace(pieces[random.IntN(len(pieces))])
			for strings.Contains(piece, "#") {
				piece = strings.Replace(piece, "#", fmt.Sprint(1+random.IntN(9)), 1)
			}
			input.WriteString(piece)
		}
		name := fmt.Sprint("case", seed)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(input.String()+"\x1b]2;shown\a"), 0o600); err != nil {
			t.Fatal(err)
		}
		tmux("new-session", "-d", "-s", name, "-x", fmt.Sprint(cols), "-y", fmt.Sprint(rows), "-c", dir, "stty -opost; cat "+name+"; sleep 600")
		for tmux("display-message", "-p", "-t", "="+name+":", "#{pane_title}") != "shown" {
			time.Sleep(5 * time.Millisecond)
		}
		s := New(rows, cols)
		_, _ = s.Write([]byte(input.String()))
		if want := tmux("capture-pane", "-p", "-t", "="+name+":"); s.String() != want {
			t.Errorf("seed %d: %q\n%s\ntmux:\n%s", seed, input.String(), s, want)
		}
	}
}

func TestWhatOnlyTheProgramWouldNotice(t *testing.T) {
	s := New(3, 5)
	write := func(text string) { _, _ = s.Write([]byte(text)) }
	write("gone\r\nwrapped line\x1b[6n\x1b[c\x1b]133;D;7\a\x1b[?2004h")
	if got := string(s.TakeReplies()); got != "\x1b[3;3R\x1b[?62;22c" || s.TakeReplies() != nil {
		t.Errorf("replied %q", got)
	}
	if got := s.Unwrapped(1); got != "gone\nwrapped line" || s.Marks() != (Marks{PasteEnabled: 1, Commands: 1, ExitCode: 7}) {
		t.Errorf("%q, %+v", got, s.Marks())
	}
	before := s.String()
	if write("\x1b[?2026h\x1b[2J\x1b[H\x1b(0lqk"); s.String() != before {
		t.Errorf("half a frame: %q", s)
	}
	if write("\x1b[?2026l"); s.String() != "┌─┐" {
		t.Errorf("the whole frame: %q", s)
	}
}

func FuzzSplittingChangesNothing(f *testing.F) {
	f.Add(read(f, "cjk-right-margin.bin"), uint8(3), uint8(7))
	f.Add(read(f, "scroll-margins.bin"), uint8(1), uint8(1))
	f.Add([]byte("e\u0301\x1b[4h漢\x1b[99999@\x1b[?6h\x1b[9b\x1b[?1049h\xe2\x82"), uint8(2), uint8(2))
	f.Fuzz(func(t *testing.T, input []byte, rows, cols uint8) {
		whole, split := New(5, 9), New(5, 9)
		for _, half := range [][]byte{input[:len(input)/2], input[len(input)/2:]} {
			_, _ = whole.Write(half)
			for piece := range slices.Chunk(half, 1) {
				_, _ = split.Write(piece)
			}
			if live(whole) != live(split) || whole.Unwrapped(9) != split.Unwrapped(9) {
				t.Fatalf("%q, split %q", live(whole), live(split))
			}
			for _, l := range whole.lines {
				if len(l.cells) > whole.cols || len(whole.lines) != whole.rows {
					t.Fatalf("a line of %d cells", len(l.cells))
				}
			}
			whole.Resize(int(rows), int(cols))
			split.Resize(int(rows), int(cols))
		}
	})
}

func BenchmarkPlainOutput(b *testing.B) {
	s, text := New(40, 120), bytes.Repeat([]byte("\x1b[32mok\x1b[0m  example.com/some/package/with/a/long/name 0.012s\r\n"), 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = s.Write(text)
	}
}
