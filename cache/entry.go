package cache

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
)

// InlineLimit is the largest content kept inside its entry. Larger values slow every bbolt write.
const InlineLimit = 4096

// A Blob names some content, and holds it too if it is small.
type Blob struct {
	Hash   Hash
	Size   int64
	Inline []byte `json:",omitempty"`
}

// InFile reports whether the content lies in a file of the store.
func (b Blob) InFile() bool { return b.Size > InlineLimit }

// A Part is one named piece of a result.
type Part struct {
	Name       string
	Executable bool `json:",omitempty"`
	Blob
}

// An Entry is the result of a piece of work.
type Entry struct {
	Parts   []Part
	Seconds float64
	// Origin is the text whose hash is the entry's key, kept to explain why a later key differs.
	Origin []byte `json:",omitempty"`
}

func (e *Entry) encode() []byte {
	data := binary.LittleEndian.AppendUint64(nil, math.Float64bits(e.Seconds))
	data = appendSized(data, e.Origin)
	for _, part := range e.Parts {
		data = appendSized(data, []byte(part.Name))
		sizeAndMode := uint64(part.Size) << 1
		if part.Executable {
			sizeAndMode |= 1
		}
		data = binary.LittleEndian.AppendUint64(data, sizeAndMode)
		data = append(data, part.Hash[:]...)
		data = appendSized(data, part.Inline)
	}
	return data
}

// decodeEntry reads bytes that passed their checksum. The entry keeps pointers into them.
func decodeEntry(data []byte) *Entry {
	e := &Entry{Seconds: math.Float64frombits(binary.LittleEndian.Uint64(data))}
	e.Origin, data = cutSized(data[8:])
	for len(data) > 0 {
		var name []byte
		name, data = cutSized(data)
		sizeAndMode := binary.LittleEndian.Uint64(data)
		part := Part{Name: string(name), Executable: sizeAndMode&1 == 1}
		part.Size, part.Hash = int64(sizeAndMode>>1), Hash(data[8:])
		part.Inline, data = cutSized(data[8+len(part.Hash):])
		e.Parts = append(e.Parts, part)
	}
	return e
}

func appendSized(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

func cutSized(data []byte) (field, rest []byte) {
	size, start := binary.Uvarint(data)
	end := start + int(size)
	return data[start:end:end], data[end:]
}

// seal appends a checksum that covers the value and the key under which it is stored.
func seal(key, value []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clip(value), checksum(key, value))
}

// unseal returns the value that seal was given, or nil if it is damaged.
func unseal(key, sealed []byte) []byte {
	end := len(sealed) - crc32.Size
	if end <= 0 || binary.LittleEndian.Uint32(sealed[end:]) != checksum(key, sealed[:end]) {
		return nil
	}
	return sealed[:end]
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
