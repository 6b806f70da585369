package export

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"testing"
	"time"
)

func TestOtherWritersZipsVerify(t *testing.T) {
	all := append(unzip(newStory("a").bundle(Options{})), file{name: blobsFolder}, file{name: countersFolder})
	slices.Reverse(all)
	data := all.zipWith(func(h *zip.FileHeader) { h.Method, h.Modified = zip.Deflate, time.Now() })
	if _, err := open(data, trusting(ourKey)); err != nil {
		t.Error(err)
	}
	if _, err := open(append(all, file{}).zipWith(func(h *zip.FileHeader) { h.Name = "./" + h.Name }), trusting(ourKey)); err != nil {
		t.Error(err)
	}
}

// zipRaw writes the patch's entry with the given packed bytes.
func (all files) zipRaw(method uint16, size int, packed []byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range all.without(patchEntry) {
		must(must(w.Create(f.name)).Write(f.content))
	}
	must(must(w.CreateRaw(&zip.FileHeader{
		Name: patchEntry, Method: method, CRC32: crc32.ChecksumIEEE(all.find(patchEntry).content),
		UncompressedSize64: uint64(size), CompressedSize64: uint64(len(packed)),
	})).Write(packed))
	must(0, w.Close())
	return out.Bytes()
}

func deflate(content []byte) []byte {
	var out bytes.Buffer
	w := must(flate.NewWriter(&out, 1))
	must(w.Write(content))
	must(0, w.Close())
	return out.Bytes()
}

func TestZipsThatReadersCouldDisagreeOn(t *testing.T) {
	good := newStory("a").bundle(Options{})
	all := unzip(good)
	patch := all.find(patchEntry).content
	changed := func(data []byte, at int, to ...byte) []byte {
		return slices.Replace(slices.Clone(data), at, at+len(to), to...)
	}
	end, directory := len(good)-endBytes, bytes.Index(good, []byte(centralMagic))
	second := directory + centralBytes + len(eventsEntry)
	withOffset := func() []byte {
		out := bytes.NewBufferString("#!/bin/sh\n")
		w := zip.NewWriter(out)
		w.SetOffset(int64(out.Len()))
		for _, f := range all {
			must(must(w.Create(f.name)).Write(f.content))
		}
		must(0, w.Close())
		return out.Bytes()
	}
	// An entry that only a reader of local headers sees.
	hidden := append(slices.Clone(all), file{name: "x"}).zip()
	hidden = slices.Delete(hidden, len(hidden)-endBytes-centralBytes-1, len(hidden)-endBytes)
	tail := hidden[len(hidden)-endBytes:]
	tail[8], tail[10] = tail[8]-1, tail[10]-1
	le.PutUint32(tail[12:], le.Uint32(tail[12:])-centralBytes-1)

	if _, err := open(all.zipRaw(zip.Deflate, len(patch), deflate(patch)), trusting(ourKey)); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		data   []byte
		reason string
	}{
		"empty":               {nil, "not a zip"},
		"cut short":           {good[:len(good)-1], "not a zip"},
		"data after":          {append(slices.Clone(good), 0), "not a zip"},
		"comment":             {append(changed(good, end+20, 1), 'x'), "not a zip"},
		"two zips":            {slices.Concat(good, good), "not where its end says"},
		"data before":         {withOffset(), "data before its first entry"},
		"understated count":   {changed(good, end+8, 1, 0, 1), "holds more than its entries"},
		"hidden entry":        {hidden, "belongs to none"},
		"local name":          {changed(good, localBytes, 'E'), "headers disagree"},
		"local method":        {changed(good, 8, stored), "headers disagree"},
		"local size":          {changed(good, 22, 1), "headers disagree"},
		"descriptor":          {changed(good, bytes.Index(good, []byte(descriptorMagic))+8, 0, 0), "headers disagree"},
		"shared data":         {changed(good, second+42, 0, 0, 0, 0), "overlaps"},
		"encrypted":           {changed(good, directory+8, 9), "encrypted"},
		"other method":        {all.zipRaw(12, len(patch), patch), "other than deflate"},
		"data after deflate":  {all.zipRaw(zip.Deflate, len(patch), append(deflate(patch), 0)), "data after the end of its content"},
		"longer than it says": {all.zipRaw(zip.Deflate, len(patch), deflate(make([]byte, 1<<20))), "longer than the zip says"},
		"over the limit":      {all.zipRaw(zip.Deflate, MaxBytes, deflate(patch)), "limit of 64 GiB"},
		"link":                {all.zipWith(func(h *zip.FileHeader) { h.SetMode(fs.ModeSymlink | 0o777) }), "not a regular file"},
		"entry comment":       {all.zipWith(func(h *zip.FileHeader) { h.Comment = "approved" }), "comment"},
		"second name":         {all.zipWith(func(h *zip.FileHeader) { h.Extra = []byte("\x75\x70\x06\x00\x01crc.x") }), "second name"},
		"malformed extra":     {all.zipWith(func(h *zip.FileHeader) { h.Extra = []byte("\x01\x00\xff\x00") }), "malformed extra"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := open(c.data, trusting(ourKey))
			wantFault(t, err, Damaged, c.reason)
		})
	}
}

func TestLimits(t *testing.T) {
	all := unzip(newStory("a").bundle(Options{}))
	_, err := open(all.with(hmacEntry, make([]byte, 5000)).zip(), trusting(ourKey))
	wantFault(t, err, Damaged, "over the limit of 4096")
	for i := range MaxCountersignatures + 1 {
		all = all.with(fmt.Sprint(countersFolder, i, ".json"), all.find(attestationEntry).content)
	}
	_, err = open(all.zip(), trusting(ourKey))
	wantFault(t, err, Damaged, "limit of 64")
}

func TestZip64Directory(t *testing.T) {
	all := make(files, 1<<16+1)
	for i := range all {
		all[i].name = fmt.Sprint(i)
	}
	data := all.zip()
	if a := must(readArchive(bytes.NewReader(data), int64(len(data)))); len(a.entries) != len(all) || a.entries[1<<16].name != "65536" {
		t.Errorf("read %d entries", len(a.entries))
	}
}
