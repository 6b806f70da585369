package chain

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func follow(lines [][]byte) (head Head, err error) {
	for _, line := range lines {
		e, err := Parse(line)
		if err == nil {
			err = head.Admit(&e)
		}
		if err != nil {
			return head, err
		}
		head = Head{Seq: e.Seq, Hash: Sum(line)}
	}
	return head, nil
}

func TestLineIsFormatOne(t *testing.T) {
	e := Envelope{Seq: 1, Run: "r", Time: time.Date(2027, 1, 2, 3, 4, 5, 6000, time.FixedZone("", 3600)), Type: "run.opened", Actor: `Zoë "z"`, Data: []byte(`{}`)}
	line, err := e.Encode()
	want := `{"seq":1,"prev":"0000000000000000000000000000000000000000000000000000000000000000","run":"r",` +
		`"time":"2027-01-02T02:04:05.000006Z","type":"run.opened","actor":"Zoë \"z\"","data":{}}`
	if err != nil || string(line) != want {
		t.Fatalf("got %s, %v", line, err)
	}
}

// Whatever is done to a chain, it breaks or ends in another head.
func TestAnyDamageShows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines [][]byte
		var head Head
		for _, actor := range rapid.SliceOfN(rapid.String(), 2, 8).Draw(t, "actors") {
			e := Envelope{Seq: head.Seq + 1, Prev: head.Hash, Run: "r", Time: time.Unix(head.Seq, 0), Type: "t", Actor: actor, Data: []byte(`{"a":1}`)}
			line, err := e.Encode()
			if back, _ := Parse(line); err != nil || back.Actor != actor {
				t.Fatalf("%q came back as %q, %v", actor, back.Actor, err)
			}
			lines, head = append(lines, line), Head{e.Seq, Sum(line)}
		}
		if got, err := follow(lines); err != nil || got != head {
			t.Fatalf("a whole chain gave %v, %v", got, err)
		}
		i := rapid.IntRange(0, len(lines)-2).Draw(t, "event")
		switch rapid.IntRange(0, 2).Draw(t, "damage") {
		case 0:
			lines[i][rapid.IntRange(0, len(lines[i])-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		case 1:
			lines = append(lines[:i], lines[i+1:]...)
		case 2:
			lines[i], lines[i+1] = lines[i+1], lines[i]
		}
		if _, err := follow(lines); err == nil {
			t.Fatal("a damaged chain passed")
		}
	})
}

// Whatever Parse accepts, a general JSON reader reads the same way.
func FuzzParse(f *testing.F) {
	line, _ := (&Envelope{Seq: 12, Run: "r", Type: "t", Actor: "é\n", Data: []byte(`{"a":[1]}`)}).Encode()
	f.Add(line)
	f.Add(bytes.Replace(line, []byte("12"), []byte("012"), 1))
	f.Fuzz(func(t *testing.T, line []byte) {
		e, err := Parse(line)
		if err != nil || !json.Valid(e.Data) {
			return
		}
		var other struct {
			Seq              int64
			Prev             Hash
			Run, Type, Actor string
		}
		if err := json.Unmarshal(line, &other); err != nil {
			t.Fatal(err)
		}
		if other.Seq != e.Seq || other.Prev != e.Prev || other.Run != e.Run || other.Type != e.Type || other.Actor != e.Actor {
			t.Fatalf("%+v is not %+v", e, other)
		}
	})
}
