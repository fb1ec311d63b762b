package inflate

import "encoding/binary"

// padding follows the input, so that a word can be loaded from any place in it.
const padding = 8

// A bitReader reads bits, from the least significant of each byte.
type bitReader struct {
	padded   []byte
	position uint // in bits
}

func (r *bitReader) reset(input []byte) {
	r.padded = append(r.padded[:0], input...)
	r.padded = append(r.padded, make([]byte, padding)...)
	r.position = 0
}

func (r bitReader) overrun() bool { return int(r.position/8)+padding > len(r.padded) }

// peek returns the next 57 bits or more. r must not be overrun.
func (r bitReader) peek() uint64 {
	return binary.LittleEndian.Uint64(r.padded[r.position/8:]) >> (r.position % 8)
}

// read reads a number of n bits. Past the input, all bits are 0.
func (r *bitReader) read(n uint) int {
	if r.overrun() {
		return 0
	}
	bits := r.peek()
	r.position += n
	return int(bits & (1<<n - 1))
}

// bytes skips the rest of a byte, and reads n whole ones.
func (r *bitReader) bytes(n int) (_ []byte, ok bool) {
	start := int((r.position + 7) / 8)
	if start+n+padding > len(r.padded) {
		return nil, false
	}
	r.position = uint(start+n) * 8
	return r.padded[start : start+n], true
}
