package wire

import "google.golang.org/protobuf/encoding/protowire"

// The tag of a field is its number, shifted left by 3, and one of these.
const (
	IsVarint = byte(protowire.VarintType)
	IsBytes  = byte(protowire.BytesType)
)

// Expect reads the varint or the length that follows a tag of one byte at message[at]. It inlines,
// so for fields whose order is known it is several times faster than a [Reader].
//
// If another field is there, or none that is whole, it returns 0 and at.
func Expect(message []byte, at int, tag byte) (value uint64, end int) {
	if at < len(message) && message[at] == tag {
		for i, b := range message[at+1:] {
			value |= uint64(b&0x7f) << (7 * i & 63)
			if b < 0x80 {
				return value, at + i + 2
			}
		}
	}
	return 0, at
}
