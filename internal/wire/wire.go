// Package wire appends protobuf fields, for the exporters' hot paths. Its
// functions inline, so a constant field number costs nothing.
package wire

import (
	"encoding/binary"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

func tag(b []byte, field uint64, typ protowire.Type) []byte {
	return binary.AppendUvarint(b, field<<3|uint64(typ))
}

// Varint appends an integer or an enum.
func Varint(b []byte, field, v uint64) []byte {
	return binary.AppendUvarint(tag(b, field, protowire.VarintType), v)
}

// Fixed64 appends a fixed64, or the bits of a double.
func Fixed64(b []byte, field, v uint64) []byte {
	return binary.LittleEndian.AppendUint64(tag(b, field, protowire.Fixed64Type), v)
}

// Head appends the start of a field whose n bytes the caller appends next.
func Head(b []byte, field uint64, n int) []byte {
	return binary.AppendUvarint(tag(b, field, protowire.BytesType), uint64(n))
}

// Bytes appends bytes, a string, or a message that is already encoded.
func Bytes[T []byte | string](b []byte, field uint64, v T) []byte {
	return append(Head(b, field, len(v)), v...)
}

// Valid returns text as valid UTF-8, which protobuf requires of a string.
func Valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
