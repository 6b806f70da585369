package redact

import (
	"errors"
	"io"
	"slices"
)

// chunkBytes is the most that a stream takes in at once.
const chunkBytes = 64 << 10

// A stream holds the text that its scanner has not settled.
type stream struct {
	scanner
	buf []byte
}

// redact appends to out all that is settled, and forgets it.
func (st *stream) redact(out []byte, final bool) []byte {
	done := max(st.pos, st.covered)
	for found, ok := st.next(st.buf, final); ok; found, ok = st.next(st.buf, final) {
		out = append(out, st.buf[done:found.start]...)
		if found.name != "" {
			out = appendMarker(out, found.name)
		}
		done = found.end
	}
	out = append(out, st.buf[done:max(done, st.pos)]...)
	st.forget()
	return out
}

func (st *stream) forget() {
	if n := st.pos - lookBehind; n > 0 {
		st.buf = st.buf[:copy(st.buf, st.buf[n:])]
		st.shift(n)
	}
}

// Writer returns a writer that passes redacted text on to w. It holds back only
// what may be the start of a secret; Close flushes that, and leaves w open. The
// result is that of String, however the text is split. One goroutine at a time
// may use it.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	return &writer{from: r, w: w}
}

type writer struct {
	stream
	from *Redactor
	w    io.Writer
	out  []byte
	err  error
}

var errClosed = errors.New("write to a closed redactor")

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		chunk := p[written:min(len(p), written+chunkBytes)]
		w.buf = append(w.buf, chunk...)
		if w.flush(false); w.err == nil {
			written += len(chunk)
		}
	}
	return written, w.err
}

func (w *writer) Close() error {
	if w.err == nil {
		w.flush(true)
	}
	if w.err != nil && !errors.Is(w.err, errClosed) {
		return w.err
	}
	w.err = errClosed
	return nil
}

func (w *writer) flush(final bool) {
	w.r = w.from.latest()
	if w.out = w.redact(w.out[:0], final); len(w.out) > 0 {
		_, w.err = w.w.Write(w.out)
	}
}

// FindSecret returns the name of the first declared secret in src, or "".
func (r *Redactor) FindSecret(src io.Reader) (name string, err error) {
	err = r.eachSecret(src, func(found string) bool {
		name = found
		return false
	})
	return name, err
}

// CountSecrets counts, by name, the markers that declared secrets would leave in src.
func (r *Redactor) CountSecrets(src io.Reader) (map[string]int, error) {
	counts := map[string]int{}
	err := r.eachSecret(src, func(name string) bool {
		counts[name]++
		return true
	})
	return counts, err
}

func (r *Redactor) eachSecret(src io.Reader, yield func(name string) bool) error {
	r = r.latest()
	st := stream{scanner: scanner{r: r, declaredOnly: true}}
	for final := !r.declared; !final; st.forget() {
		st.buf = slices.Grow(st.buf, chunkBytes/4)
		n, err := src.Read(st.buf[len(st.buf):cap(st.buf)])
		st.buf = st.buf[:len(st.buf)+n]
		if final = errors.Is(err, io.EOF); err != nil && !final {
			return err
		}
		for found, ok := st.next(st.buf, final); ok; found, ok = st.next(st.buf, final) {
			if found.name != "" && !yield(found.name) {
				return nil
			}
		}
	}
	return nil
}
