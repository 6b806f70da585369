package export

import (
	"archive/zip"
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"

	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/flate"
)

// A packer writes a zip within the limits that a verifier holds it to. The same
// entries always give the same bytes.
type packer struct {
	zip     *zip.Writer
	buffer  *bufio.Writer
	small   bytes.Buffer
	entries int
	total   int64
	current io.Writer
}

func newPacker(w io.Writer) *packer {
	z := &packer{zip: zip.NewWriter(bufio.NewWriterSize(w, 64<<10)), buffer: bufio.NewWriterSize(nil, 64<<10)}
	// Hashes make up much of the events, so higher levels gain little.
	const level = 3
	deflater, _ := flate.NewWriter(nil, level) // The level is valid.
	z.zip.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	return z
}

// Write adds to the current entry.
func (z *packer) Write(p []byte) (int, error) {
	if z.total += int64(len(p)); z.total > MaxBytes {
		return 0, fmt.Errorf("the bundle would unpack to more than the limit of %d GiB", MaxBytes>>30)
	}
	return z.current.Write(p)
}

func (z *packer) begin(create func(*zip.FileHeader) (io.Writer, error), h *zip.FileHeader) (err error) {
	if z.entries++; z.entries > MaxEntries {
		return fmt.Errorf("the bundle would have more entries than the limit of %d", MaxEntries)
	}
	const firstDay = 1<<5 | 1 // 1 January 1980: events carry the times that matter
	h.ModifiedDate = firstDay //nolint:staticcheck // Modified would add an extra field to every entry
	h.CreatorVersion, h.ReaderVersion = 20, 20
	h.SetMode(0o644)
	z.current, err = create(h)
	return err
}

// stream adds an entry of any size, and returns its SHA-256.
func (z *packer) stream(name string, write func(io.Writer) error) (chain.Hash, error) {
	return z.streamAs(zip.Deflate, name, write)
}

func (z *packer) streamAs(method uint16, name string, write func(io.Writer) error) (chain.Hash, error) {
	if err := z.begin(z.zip.CreateHeader, &zip.FileHeader{Name: name, Method: method}); err != nil {
		return chain.Hash{}, err
	}
	sum := sha256.New()
	z.buffer.Reset(io.MultiWriter(z, sum))
	err := write(z.buffer)
	if err == nil {
		err = z.buffer.Flush()
	}
	return chain.Hash(sum.Sum(nil)), err
}

// sized adds an entry, and compresses it only if it is large enough to gain.
func (z *packer) sized(name string, size int64, write func(io.Writer) error) error {
	const leastDeflated = 512
	if size >= leastDeflated {
		if err := z.begin(z.zip.CreateHeader, &zip.FileHeader{Name: name, Method: zip.Deflate}); err != nil {
			return err
		}
		return write(z)
	}
	z.small.Reset()
	if err := write(&z.small); err != nil {
		return err
	}
	n := uint64(z.small.Len())
	err := z.begin(z.zip.CreateRaw, &zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE(z.small.Bytes()), CompressedSize64: n, UncompressedSize64: n})
	if err == nil {
		_, err = z.Write(z.small.Bytes())
	}
	return err
}

func (z *packer) bytes(name string, content []byte) error {
	return z.sized(name, int64(len(content)), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// signAndClose ends the zip with the signatures over a statement.
func (z *packer) signAndClose(statement any, opts Options) (Signed, error) {
	payload, err := json.Marshal(statement)
	if err != nil {
		return Signed{}, fmt.Errorf("encode the statement: %w", err)
	}
	content, err := sign(payload, opts.Key)
	if err == nil {
		err = z.bytes(attestationEntry, content)
	}
	if err == nil && opts.HMAC != nil {
		if content, err = opts.HMAC.seal(payload); err == nil {
			err = z.bytes(hmacEntry, content)
		}
	}
	if err == nil {
		err = z.zip.Close()
	}
	return Signed{Statement: chain.Sum(payload), Key: fingerprintOf(opts.Key)}, err
}
