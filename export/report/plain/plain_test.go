package plain

import "testing"

func TestTextStaysText(t *testing.T) {
	for _, c := range [][2]string{
		{Line("é\t\x1b[2J\r\n\u202e\u009b\xff"), "é\t" + `\x1b[2J\r\n\u202e\u009b` + "\uFFFD"},
		{Lines("a\r\nb\rc\n"), "a\nb\\rc\n"},
		{Clip("aéb", 2), "a…"},
		{Markdown(`<b>|\![x](http://www.y) @z`), `&lt;b&gt;\|\\!\[x\](http\://www\.y) @&#8288;z`},
		{Fenced("text", "a\n````\n"), "`````text\na\n````\n`````\n"},
		{Cell("=A1"), "'=A1"},
		{Cell(" -1"), "' -1"},
		{Cell("\t=A1\n"), `\t=A1\n`},
		{Cell(`a;"+1; b`), `a;'"+1; b`},
		{Cell("0012e4"), "'0012e4"},
		{Cell("0012f4"), "0012f4"},
		{Cell(""), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
