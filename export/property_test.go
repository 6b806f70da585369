package export

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/docket/ledger/chain"
	"pgregory.net/rapid"
)

// realBundles returns the files that docket itself exported into testdata, with
// one that has every kind of entry. ourKey signed them all.
func realBundles() (bundles [][]byte) {
	for _, path := range must(filepath.Glob("testdata/format1/*" + Suffix)) {
		if data := must(os.ReadFile(path)); !isPeriod(data) {
			bundles = append(bundles, data)
		}
	}
	return append(bundles, countersigned(newStory("a").bundle(Options{HMAC: testSecret}), otherKey))
}

func isPeriod(data []byte) bool { return IsPeriod(bytes.NewReader(data), int64(len(data))) }

// meaning is all that a bundle says, as another zip reader finds it. The
// signatures say nothing of their own.
func meaning(data []byte) map[string]string {
	all := unzip(data)
	said := map[string]string{"statement": string(all.payload())}
	for _, f := range all {
		if !strings.HasSuffix(f.name, ".json") && !strings.HasSuffix(f.name, "/") {
			said[path.Clean(f.name)] += string(f.content) + "\x00"
		}
	}
	return said
}

// passesChanged returns an error if changed verifies and means anything but what one of the originals does.
func passesChanged(changed []byte, originals ...[]byte) error {
	_, err := open(changed, trusting(ourKey))
	if _, rejected := errors.AsType[*Rejection](err); rejected {
		return nil
	}
	if err == nil && slices.ContainsFunc(originals, func(o []byte) bool { return maps.Equal(meaning(o), meaning(changed)) }) {
		return nil
	}
	return fmt.Errorf("a changed bundle gave %v", err) //nolint:errorlint // it may be nil
}

// Bundles that a release wrote verify for ever, so these are never made again.
func TestKeptFilesVerify(t *testing.T) {
	paths := must(filepath.Glob("testdata/format1/*" + Suffix))
	if len(paths) < 5 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		data := must(os.ReadFile(path))
		_, err := open(data, trusting(ourKey))
		if isPeriod(data) {
			_, _, err = openPeriod(data, nil)
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestNoFlippedByteChangesTheMeaning(t *testing.T) {
	bundles := realBundles()
	for _, data := range [][]byte{bundles[0], bundles[len(bundles)-1]} {
		for i := range data {
			changed := slices.Clone(data)
			changed[i] ^= 1 << (i % 8)
			if err := passesChanged(changed, data); err != nil {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
	}
}

// disturb drops, repeats or moves a part of a list.
func disturb[T any](t *rapid.T, list []T) []T {
	if len(list) == 0 {
		return list
	}
	from := rapid.IntRange(0, len(list)-1).Draw(t, "from")
	to := rapid.IntRange(from+1, len(list)).Draw(t, "to")
	rest := slices.Concat(list[:from], list[to:])
	switch rapid.SampledFrom([]string{"drop", "repeat", "move"}).Draw(t, "how") {
	case "drop":
		return rest
	case "repeat":
		rest = slices.Clone(list)
	}
	return slices.Insert(rest, rapid.IntRange(0, len(rest)).Draw(t, "at"), list[from:to]...)
}

func flip(t *rapid.T, data []byte) []byte {
	data = slices.Clone(data)
	if len(data) > 0 {
		data[rapid.IntRange(0, len(data)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
	}
	return data
}

func TestNoTamperingChangesTheMeaning(t *testing.T) {
	bundles := realBundles()
	for i, data := range bundles {
		for _, level := range []string{"zip", "entries", "lines", "content"} {
			t.Run(fmt.Sprint(i, level), rapid.MakeCheck(func(t *rapid.T) {
				all := unzip(data)
				f := &all[rapid.IntRange(0, len(all)-1).Draw(t, "entry")]
				bytewise := rapid.SampledFrom([]func(*rapid.T, []byte) []byte{flip, disturb[byte]}).Draw(t, "change")
				switch level {
				case "entries":
					all = disturb(t, all)
				case "lines":
					f = all.find(eventsEntry)
					f.content = bytes.Join(disturb(t, slices.Collect(bytes.Lines(f.content))), nil)
				case "content":
					f.content = bytewise(t, f.content)
				}
				changed := all.zip()
				if level == "zip" {
					changed = bytewise(t, data)
				}
				if err := passesChanged(changed, data); err != nil {
					t.Fatal(err)
				}
			}))
		}
	}
}

// FuzzOpen changes whole files. It also takes the data as one entry of a sound
// zip, signed again, since checksums and signatures would otherwise keep the
// fuzzer from the readers behind them.
func FuzzOpen(f *testing.F) {
	bundles := realBundles()
	base := unzip(bundles[len(bundles)-1])
	for _, data := range append(bundles, newInstallation().period(Span{})) {
		f.Add(data, uint8(0))
	}
	f.Add(base.find(eventsEntry).content, uint8(1))
	f.Add(base.find(patchEntry).content, uint8(2))
	f.Add(base.payload(), uint8(3))
	f.Add(base.find(attestationEntry).content, uint8(4))
	base = base.without(base.find(countersFolder).name)
	f.Fuzz(func(t *testing.T, data []byte, part uint8) {
		var err error
		switch part % 5 {
		case 0:
			if isPeriod(data) {
				_, _, err = openPeriod(data, nil)
			} else {
				err = passesChanged(data, bundles...)
			}
		case 1:
			_, err = open(base.withLines(rechain(data)).resigned(nil).zip(), trusting(ourKey))
		case 2:
			_, err = open(base.with(patchEntry, data).resigned(nil).zip(), trusting(ourKey))
		case 3:
			_, err = open(base.signing(data).zip(), trusting(ourKey))
		case 4:
			err = passesChanged(base.with(attestationEntry, data).zip(), bundles...)
		}
		if _, rejected := errors.AsType[*Rejection](err); err != nil && !rejected {
			t.Fatal(err)
		}
	})
}

// rechain mends the number and the link at the start of each line.
func rechain(data []byte) (lines [][]byte) {
	var prev chain.Hash
	for line := range bytes.Lines(data) {
		_, rest, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(`,"run":`))
		line = fmt.Appendf(nil, `{"seq":%d,"prev":"%s","run":%s`, len(lines)+1, prev, rest)
		lines, prev = append(lines, line), chain.Sum(line)
	}
	return lines
}
