package export

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// Zip is read here, not by archive/zip, which is lenient where two readers can
// be made to disagree, and holds several hundred bytes for each entry. Every
// byte of the file must belong to exactly one entry or to the directory.

const (
	localMagic      = "PK\x03\x04"
	centralMagic    = "PK\x01\x02"
	descriptorMagic = "PK\x07\x08"
	endMagic        = "PK\x05\x06"
	end64Magic      = "PK\x06\x06"
	locatorMagic    = "PK\x06\x07"

	localBytes, centralBytes           = 30, 46
	endBytes, end64Bytes, locatorBytes = 22, 56, 20

	stored, deflated = 0, 8

	hasDescriptor = 1 << 3
	// The others give a compression level, or say that names are UTF-8.
	harmlessFlags = hasDescriptor | 1<<1 | 1<<2 | 1<<11

	zip64Field, unicodePathField = 0x0001, 0x7075
	maxNameBytes                 = 128
)

var le = binary.LittleEndian

// An entry is a file or folder as the zip's directory describes it.
type entry struct {
	name string
	// start and end bound its local header, data and descriptor.
	start, end    int64
	packed, size  int64
	crc           uint32
	method, flags uint16
	// dotted means that the zip spells the name after "./", as bsdtar does.
	dotted bool
}

// An archive lists its entries in the order in which they lie.
type archive struct {
	file    io.ReaderAt
	entries []entry
}

var errNotZip = errors.New("not a zip file, or one that was cut short or has data after its end")

func readArchive(file io.ReaderAt, size int64) (*archive, error) {
	count, start, end, err := findDirectory(file, size)
	if err != nil {
		return nil, err
	}
	if count > MaxEntries {
		return nil, fmt.Errorf("the zip has %d entries, over the limit of %d", count, MaxEntries)
	}
	a := &archive{file: file, entries: make([]entry, count)}
	directory := bufio.NewReaderSize(io.NewSectionReader(file, start, end-start), int(min(end-start, 128<<10)))
	var total int64
	for i := range a.entries {
		e := &a.entries[i]
		if err := e.readCentral(directory); err != nil {
			return nil, err
		}
		if total += min(e.size, MaxBytes+1); total > MaxBytes {
			return nil, fmt.Errorf("the zip unpacks to more than the limit of %d GiB", MaxBytes>>30)
		}
	}
	if _, err := directory.ReadByte(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("the zip's directory holds more than its entries"))
	}
	slices.SortFunc(a.entries, func(x, y entry) int { return cmp.Compare(x.start, y.start) })
	for i := range slices.Backward(a.entries) {
		e := &a.entries[i]
		if e.end, start = start, e.start; e.end-e.start < localBytes || e.end-e.start < e.packed {
			return nil, e.fault(errors.New("it overlaps another part of the zip"))
		}
	}
	if start != 0 {
		return nil, errors.New("the zip has data before its first entry")
	}
	return a, nil
}

// findDirectory reads the records that end a zip. They allow no comment.
func findDirectory(file io.ReaderAt, size int64) (count, start, end int64, err error) {
	if size < endBytes {
		return 0, 0, 0, errNotZip
	}
	var tail [end64Bytes + locatorBytes + endBytes]byte
	n := min(size, int64(len(tail)))
	if _, err := io.ReadFull(io.NewSectionReader(file, size-n, n), tail[int64(len(tail))-n:]); err != nil {
		return 0, 0, 0, err
	}
	wide, locator, last := tail[:end64Bytes], tail[end64Bytes:][:locatorBytes], tail[end64Bytes+locatorBytes:]
	if string(last[:4]) != endMagic || le.Uint16(last[20:]) != 0 {
		return 0, 0, 0, errNotZip
	}
	agree := le.Uint32(last[4:]) == 0 && le.Uint16(last[8:]) == le.Uint16(last[10:])
	count, end = int64(le.Uint16(last[10:])), size-endBytes
	length, start := int64(le.Uint32(last[12:])), int64(le.Uint32(last[16:]))
	if string(locator[:4]) == locatorMagic {
		end -= end64Bytes + locatorBytes
		agree = agree && string(wide[:4]) == end64Magic && le.Uint64(wide[4:]) == end64Bytes-12 &&
			le.Uint64(wide[16:]) == 0 && le.Uint64(wide[24:]) == le.Uint64(wide[32:]) &&
			le.Uint32(locator[4:]) == 0 && int64(le.Uint64(locator[8:])) == end && le.Uint32(locator[16:]) <= 1
		widen := func(short *int64, unset int64, field []byte) {
			long := int64(le.Uint64(field))
			agree = agree && long >= 0 && (*short == unset || *short == long)
			*short = long
		}
		widen(&count, math.MaxUint16, wide[32:])
		widen(&length, math.MaxUint32, wide[40:])
		widen(&start, math.MaxUint32, wide[48:])
	}
	if !agree || start > end || length != end-start || count > length/centralBytes {
		return 0, 0, 0, errors.New("the zip's directory is not where its end says: data was added or removed")
	}
	return count, start, end, nil
}

// take returns the next n bytes, which are good until the next read.
func take(r *bufio.Reader, n int) ([]byte, error) {
	b, err := r.Peek(n)
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return nil, errors.New("a zip header is cut short")
	}
	if err == nil {
		_, err = r.Discard(n)
	}
	return b, err
}

func (e *entry) readCentral(r *bufio.Reader) error {
	h, err := take(r, centralBytes)
	if err != nil {
		return err
	}
	*e = entry{
		flags: le.Uint16(h[8:]), method: le.Uint16(h[10:]), crc: le.Uint32(h[16:]),
		packed: int64(le.Uint32(h[20:])), size: int64(le.Uint32(h[24:])), start: int64(le.Uint32(h[42:])),
	}
	nameBytes, extraBytes, commentAndDisk := int(le.Uint16(h[28:])), int(le.Uint16(h[30:])), le.Uint32(h[32:])
	attributes := le.Uint32(h[38:])
	if string(h[:4]) != centralMagic || nameBytes == 0 || nameBytes > maxNameBytes {
		return errors.New("the zip's directory is malformed, or names an entry that has no place here")
	}
	rest, err := take(r, nameBytes+extraBytes)
	if err != nil {
		return err
	}
	if e.name = string(rest[:nameBytes]); e.name != topFolder {
		e.name, e.dotted = strings.CutPrefix(e.name, topFolder)
	}
	const unixType, unixFile, unixFolder, dosFolder, dosLabel = 0o170000, 0o100000, 0o040000, 0x10, 0x08
	kind := attributes >> 16 & unixType
	isFile := (kind == 0 || kind == unixFile) && attributes&(dosFolder|dosLabel) == 0
	switch {
	case e.flags&^harmlessFlags != 0 || e.method != stored && e.method != deflated:
		return e.fault(errors.New("it is encrypted, or compressed by a method other than deflate"))
	case commentAndDisk != 0:
		return e.fault(errors.New("it has a comment, which nothing signs"))
	case !isFile && (!e.isFolder() || kind != 0 && kind != unixFolder):
		return e.fault(errors.New("it is not a regular file"))
	}
	return e.fault(e.readExtra(rest[nameBytes:], &e.size, &e.packed, &e.start))
}

const topFolder = "./"

func (e *entry) spelledAs(name []byte) bool {
	ok := true
	if e.dotted {
		name, ok = bytes.CutPrefix(name, []byte(topFolder))
	}
	return ok && string(name) == e.name
}

func (e *entry) isFolder() bool { return e.name[len(e.name)-1] == '/' }

// readExtra checks a header's extra fields, and fills in those of numbers that
// did not fit in 32 bits.
func (e *entry) readExtra(extra []byte, numbers ...*int64) error {
	malformed := func() error { return errors.New("its zip header has a malformed extra field") }
	for widened := false; len(extra) > 0; {
		if len(extra) < 4 || len(extra)-4 < int(le.Uint16(extra[2:])) {
			return malformed()
		}
		id, field := le.Uint16(extra), extra[4:][:le.Uint16(extra[2:])]
		extra = extra[4+len(field):]
		switch id {
		case unicodePathField:
			if len(field) < 5 || !e.spelledAs(field[5:]) {
				return errors.New("its zip header gives it a second name")
			}
		case zip64Field:
			if widened {
				return malformed()
			}
			widened = true
			for _, n := range numbers {
				if *n != math.MaxUint32 {
					continue
				}
				if len(field) < 8 || le.Uint64(field) > math.MaxInt64 {
					return malformed()
				}
				*n, field = int64(le.Uint64(field)), field[8:]
			}
		}
	}
	return nil
}

var errHeadersDisagree = errors.New("its zip headers disagree")

// readLocal requires the header before the data to repeat the directory, and
// returns its length.
func (e *entry) readLocal(r *bufio.Reader) (int64, error) {
	h, err := take(r, localBytes)
	if err != nil {
		return 0, err
	}
	crc, packed, size := int64(le.Uint32(h[14:])), int64(le.Uint32(h[18:])), int64(le.Uint32(h[22:]))
	nameBytes := int(le.Uint16(h[26:]))
	length := nameBytes + int(le.Uint16(h[28:]))
	if string(h[:4]) != localMagic || le.Uint16(h[6:]) != e.flags || le.Uint16(h[8:]) != e.method || nameBytes > maxNameBytes {
		return 0, errHeadersDisagree
	}
	rest, err := take(r, length)
	if err != nil {
		return 0, err
	}
	if err := e.readExtra(rest[nameBytes:], &size, &packed); err != nil {
		return 0, err
	}
	// A writer that cannot seek leaves zeros, and gives the numbers after the data.
	same := func(local, central int64) bool { return local == central || local == 0 && e.flags&hasDescriptor != 0 }
	if !e.spelledAs(rest[:nameBytes]) || !same(crc, int64(e.crc)) || !same(packed, e.packed) || !same(size, e.size) {
		return 0, errHeadersDisagree
	}
	return int64(localBytes + length), nil
}

// checkDescriptor takes the n bytes between an entry's data and what follows it.
func (e *entry) checkDescriptor(r *bufio.Reader, n int64) error {
	const longest = 24
	if n == 0 && e.flags&hasDescriptor == 0 {
		return nil
	}
	if n < 0 || n > longest || e.flags&hasDescriptor == 0 {
		return errors.New("it overlaps the next entry, or is followed by data that belongs to none")
	}
	got, err := take(r, int(n))
	if err != nil {
		return err
	}
	if n%8 == 0 {
		got = bytes.TrimPrefix(got, []byte(descriptorMagic))
	}
	want := le.AppendUint32(make([]byte, 0, longest), e.crc)
	if len(got) == 12 && max(e.packed, e.size) <= math.MaxUint32 {
		want = le.AppendUint32(le.AppendUint32(want, uint32(e.packed)), uint32(e.size))
	} else {
		want = le.AppendUint64(le.AppendUint64(want, uint64(e.packed)), uint64(e.size))
	}
	if !bytes.Equal(got, want) {
		return errHeadersDisagree
	}
	return nil
}

// fault names the entry in err, which may be nil.
func (e *entry) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("entry %q: %w", e.name, err)
}
