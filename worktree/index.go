package worktree

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Modes in git's trees.
const (
	modeFolder     = 0o040000
	modeFile       = 0o100644
	modeExecutable = 0o100755
	modeLink       = 0o120000
	modeSubmodule  = 0o160000
)

// entry is a path in a tree, and the stamp of a file known to hold its content.
type entry struct {
	path   string
	mode   uint32
	id     string
	stamp  stamp
	sparse bool // the user keeps it off their disk, so its absence is no change
}

func (e entry) sameContent(other entry) bool { return e.mode == other.mode && e.id == other.id }

func parseMode(octal string) uint32 {
	mode, _ := strconv.ParseUint(octal, 8, 32)
	return uint32(mode)
}

// parseListing reads what ls-tree or ls-files print, given the id's column.
func parseListing(out string, idColumn int) []entry {
	records := split(out, "\x00")
	entries := make([]entry, len(records))
	for i, record := range records {
		head, path, _ := strings.Cut(record, "\t")
		columns := strings.Fields(head)
		entries[i] = entry{path: path, mode: parseMode(columns[0]), id: columns[idColumn]}
	}
	return entries
}

func byPath(entries []entry) map[string]entry {
	m := make(map[string]entry, len(entries))
	for _, e := range entries {
		m[e.path] = e
	}
	return m
}

// Version 2 of the format in gitformat-index(5), which is the one that the
// store's git writes. The user's index and a step's are never read.
const (
	indexMagic     = "DIRC\x00\x00\x00\x02"
	indexStatBytes = 40
	indexNameMask  = 0x0fff
	indexAssumed   = 0x8000
)

var errBadIndex = errors.New("damaged index")

func (f objectFormat) readIndex(file string) ([]entry, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	be, sum := binary.BigEndian, f.hash()
	end := len(data) - sum.Size()
	if end < len(indexMagic)+4 || !bytes.HasPrefix(data, []byte(indexMagic)) {
		return nil, fmt.Errorf("%s: %w", file, errBadIndex)
	}
	if sum.Write(data[:end]); !bytes.Equal(sum.Sum(nil), data[end:]) {
		return nil, fmt.Errorf("%s: %w", file, errBadIndex)
	}
	count, rest := be.Uint32(data[len(indexMagic):]), data[len(indexMagic)+4:end]
	nameAt := indexStatBytes + sum.Size() + 2
	entries := make([]entry, 0, min(int(count), len(rest)/nameAt))
	for range count {
		length := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		size := (nameAt + length + 8) &^ 7
		if length <= 0 || size > len(rest) {
			return nil, fmt.Errorf("%s: %w", file, errBadIndex)
		}
		word := func(i int) uint32 { return be.Uint32(rest[4*i:]) }
		entries = append(entries, entry{
			path:   string(rest[nameAt : nameAt+length]),
			mode:   word(6),
			id:     hex.EncodeToString(rest[indexStatBytes : nameAt-2]),
			stamp:  stamp{word(0), word(1), word(2), word(3), word(5), word(7), word(8), word(9)},
			sparse: be.Uint16(rest[nameAt-2:])&indexAssumed != 0,
		})
		rest = rest[size:]
	}
	return entries, nil
}

// writeIndex writes the entries that are not folders as an index.
func (f objectFormat) writeIndex(file string, entries []entry) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.mode == modeFolder })
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.path, b.path) })
	be := binary.BigEndian
	data := be.AppendUint32([]byte(indexMagic), uint32(len(entries)))
	for _, e := range entries {
		start, s := len(data), e.stamp
		for _, word := range [...]uint32{s.Ctime, s.CtimeNano, s.Mtime, s.MtimeNano, 0, s.Inode, e.mode, s.UID, s.GID, s.Size} {
			data = be.AppendUint32(data, word)
		}
		flags := uint16(min(len(e.path), indexNameMask))
		if e.sparse {
			flags |= indexAssumed
		}
		data = append(be.AppendUint16(appendID(data, e.id), flags), e.path...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	sum := f.hash()
	sum.Write(data)
	os.Remove(file + ".lock") // left by a git that was killed; each index has one owner
	return replaceFile(filepath.Dir(file), file, sum.Sum(data), false)
}
