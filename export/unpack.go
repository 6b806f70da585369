package export

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"iter"

	"example.com/docket/ledger/chain"
	"github.com/klauspost/compress/flate"
)

// An unpacker reads one entry at a time. Entries that lie in order share reads.
type unpacker struct {
	file io.ReaderAt
	// raw buffers the file, and position is where the current entry's data ends.
	raw      *bufio.Reader
	position int64
	limited  io.LimitedReader
	// packed ends with the entry's data, so that what deflate leaves unread shows.
	packed   *bufio.Reader
	inflater io.ReadCloser

	entry   *entry
	content io.Reader
	size    int64
	crc     uint32
	sum     hash.Hash
	ended   error
	scratch []byte
}

// rawBufferBytes holds the longest zip header.
const rawBufferBytes = 66 << 10

func (a *archive) unpacker() *unpacker {
	return &unpacker{
		file: a.file, position: -1, sum: sha256.New(), scratch: make([]byte, 32<<10),
		raw: bufio.NewReaderSize(nil, rawBufferBytes), packed: bufio.NewReaderSize(nil, 32<<10),
	}
}

// open starts on e. Reading then gives [io.EOF] only if all about e is in order.
func (u *unpacker) open(e *entry) error {
	if !errors.Is(u.ended, io.EOF) || u.entry.end != e.start {
		u.raw.Reset(io.NewSectionReader(u.file, e.start, 1<<62))
	}
	u.entry, u.size, u.crc, u.ended = e, 0, 0, nil
	u.sum.Reset()
	header, err := e.readLocal(u.raw)
	if err != nil {
		return e.fault(err)
	}
	u.position = e.start + header + e.packed
	u.limited = io.LimitedReader{R: u.raw, N: e.packed}
	u.packed.Reset(&u.limited)
	switch {
	case e.method == stored:
		u.content = u.packed
	case u.inflater == nil:
		u.inflater = flate.NewReader(u.packed)
		u.content = u.inflater
	default:
		u.content = u.inflater
		return u.inflater.(flate.Resetter).Reset(u.packed, nil)
	}
	return nil
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.ended != nil {
		return 0, u.ended
	}
	n, err := u.content.Read(p)
	u.crc = crc32.Update(u.crc, crc32.IEEETable, p[:n])
	u.sum.Write(p[:n])
	switch u.size += int64(n); {
	case u.size > u.entry.size:
		n, u.ended = 0, u.entry.fault(errors.New("it is longer than the zip says"))
	case errors.Is(err, io.EOF):
		if u.ended = u.entry.fault(u.finish()); u.ended == nil {
			u.ended = io.EOF
		}
	default:
		u.ended = u.entry.fault(err)
	}
	return n, u.ended
}

func (u *unpacker) finish() error {
	switch e := u.entry; {
	case u.limited.N > 0 || u.packed.Buffered() > 0:
		return errors.New("it has data after the end of its content")
	case u.size != e.size || u.crc != e.crc:
		return errors.New("its content does not match the zip's size and checksum")
	default:
		return e.checkDescriptor(u.raw, e.end-u.position)
	}
}

// digest returns the SHA-256 of what has been read of the entry.
func (u *unpacker) digest() chain.Hash { return chain.Hash(u.sum.Sum(u.scratch[:0])) }

// copy writes the content of e to w, and returns its SHA-256.
func (u *unpacker) copy(w io.Writer, e *entry) (chain.Hash, error) {
	if err := u.open(e); err != nil {
		return chain.Hash{}, err
	}
	_, err := io.CopyBuffer(w, u, u.scratch)
	return u.digest(), err
}

// bytes returns the content of a small entry.
func (u *unpacker) bytes(e *entry, limit int64) ([]byte, error) {
	if e.size > limit {
		return nil, e.fault(fmt.Errorf("its %d bytes are over the limit of %d", e.size, limit))
	}
	content := bytes.NewBuffer(make([]byte, 0, e.size+bytes.MinRead))
	_, err := u.copy(content, e)
	return content.Bytes(), err
}

// lines yields the lines of e, each good until the next.
func (u *unpacker) lines(e *entry) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := u.open(e); err != nil {
			yield(nil, err)
			return
		}
		Lines(u, e.name)(yield)
	}
}

// Lines yields the exact lines of r, each good until the next. Every line must
// end with a newline. Errors call r by name.
func Lines(r io.Reader, name string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), chain.MaxLineBytes+1)
		count := 0
		scanner.Split(func(data []byte, atEnd bool) (int, []byte, error) {
			if i := bytes.IndexByte(data, '\n'); i >= 0 {
				return i + 1, data[:i], nil
			}
			if atEnd && len(data) > 0 {
				return 0, nil, fmt.Errorf("line %d of %s has no newline", count+1, name)
			}
			return 0, nil, nil
		})
		for ; scanner.Scan(); count++ {
			if !yield(scanner.Bytes(), nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("line %d of %s is over the limit of %d bytes", count+1, name, chain.MaxLineBytes))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// A readFault is a failure of the disk, which says nothing about the evidence.
type readFault struct{ error }

func (f readFault) Unwrap() error { return f.error }

// faultMarker tells a file's errors apart from those about its content.
type faultMarker struct{ io.ReaderAt }

func (m faultMarker) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.ReaderAt.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = readFault{err}
	}
	return n, err
}

func isReadFault(err error) bool {
	_, is := errors.AsType[readFault](err)
	return is
}
