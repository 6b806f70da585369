package parse

import (
	"fmt"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\nplain\tend":      "red\nplain\tend",
		" 10%\r 55%\r100% done\r\n":               "100% done\n",
		"long first\r\x1b[Kshort":                 "short",
		"abcd\rXY":                                "XYcd",
		"tpyo\b\b\bypo é\x07":                     "typo é",
		"\x1b]0;title\x07\x1b[?2004hprompt$ \xff": "prompt$ \uFFFD",
	} {
		if got := Clean(raw); got != want {
			t.Errorf("%q gave %q", raw, got)
		}
	}
}

func TestReadTable(t *testing.T) {
	for text, want := range map[string]string{
		"CONTAINER ID   PORTS    NAMES\r\nab12           80/tcp   web  one\r\ncd34                    db\r\n": `["container_id" "ports" "names"] [["ab12" "80/tcp" "web one"] ["cd34" "" "db"]]`,
		"+---+---+\n| A | A |\n+---+---+\n|   | 2 |\n| - | - |\n":                                             `["a" "a_2"] [["" "2"] ["-" "-"]]`,
		" id | note\n----+-----\n  1 |\n\n":                                                                   `["id" "note"] [["1" ""]]`,
		"┌───┬───┐\n│ x │ % │\n├───┼───┤\n│ 1 │ 2 │\n└───┴───┘\n":                                             `["x" "column_2"] [["1" "2"]]`,
		"NAME    SIZE  USED\nroot  100000\n":                                                                  `["name" "size" "used"] [["root" "100000" ""]]`,
	} {
		if table := ReadTable(text, Auto); fmt.Sprintf("%q %q", table.Keys, table.Rows) != want {
			t.Errorf("%q gave %q", text, table)
		}
	}
}

func TestReadPairs(t *testing.T) {
	var got []string
	for _, p := range ReadPairs("# a: 1\n// b=2\nurl: http://x=y\non = True\nn=-3\nf: 0.50\nzip=007\nv=1.2.3\nnone\n") {
		got = append(got, fmt.Sprintf("%s %T %[2]v", p.Key, p.Value))
	}
	if want := "url string http://x=y|on bool true|n int64 -3|f float64 0.5|zip string 007|v string 1.2.3"; strings.Join(got, "|") != want {
		t.Error(got)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("A  B\n1\n\x1b[K|x|\rk=1.5")
	f.Fuzz(func(t *testing.T, text string) {
		if clean := Clean(text); strings.ContainsFunc(strings.ReplaceAll(clean, "\n", ""), isControl) {
			t.Errorf("%q is not clean", clean)
		}
		for _, layout := range []Layout{Auto, Pipe, Space} {
			table := ReadTable(text, layout)
			for _, row := range table.Rows {
				if len(row) != len(table.Keys) {
					t.Errorf("%q under %q", row, table.Keys)
				}
			}
		}
		ReadPairs(text)
	})
}
