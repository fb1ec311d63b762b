// Package inflate unpacks small zlib streams (RFC 1950 and 1951) from memory into memory.
//
// It is a shortcut, which saves a third of the time of a reader that must keep a window and take
// its input a byte at a time. It does not say why it gives up on a stream: ask such a reader.
package inflate

import (
	"encoding/binary"
	"hash/adler32"
)

const (
	maxMatch  = 258
	copyBytes = 16 // a match is copied in steps of this size, so the last may overshoot

	// Slack is the room that the output needs after its end.
	Slack = maxMatch + copyBytes
)

// The types of a block.
const (
	storedBlock = iota
	fixedBlock
	dynamicBlock
)

// A Decoder holds memory that it reuses from stream to stream. The zero value is ready.
type Decoder struct {
	in      bitReader
	out     []byte
	written int

	literals, distances code // of the current block; literals has the lengths of matches too
}

// Zlib unpacks the stream at the start of packed into out, and returns its size. It reports
// false if the stream is damaged, or leaves out with less than [Slack].
func (d *Decoder) Zlib(out, packed []byte) (size int, ok bool) {
	d.in.reset(packed)
	d.out = out
	d.written = 0
	if !d.header() {
		return 0, false
	}
	for last := false; !last; {
		last = d.in.read(1) == 1
		if !d.block() {
			return 0, false
		}
	}
	sum, ok := d.in.bytes(4)
	return d.written, ok && binary.BigEndian.Uint32(sum) == adler32.Checksum(out[:d.written])
}

func (d *Decoder) header() bool {
	const deflate, maxWindowLog, hasDictionary = 8, 7, 0x20
	h, ok := d.in.bytes(2)
	if !ok || binary.BigEndian.Uint16(h)%31 != 0 {
		return false
	}
	return h[0]&0xf == deflate && h[0]>>4 <= maxWindowLog && h[1]&hasDictionary == 0
}

func (d *Decoder) block() bool {
	switch d.in.read(2) {
	case storedBlock:
		return d.stored()
	case fixedBlock:
		return d.useFixedCodes() && d.symbols()
	case dynamicBlock:
		return d.readCodes() && d.symbols()
	}
	return false
}

func (d *Decoder) stored() bool {
	head, ok := d.in.bytes(4)
	if !ok {
		return false
	}
	size := binary.LittleEndian.Uint16(head)
	complement := binary.LittleEndian.Uint16(head[2:])
	data, ok := d.in.bytes(int(size))
	if !ok || size != ^complement || d.written+len(data) > len(d.out)-Slack {
		return false
	}
	d.written += copy(d.out[d.written:], data)
	return true
}

// symbols unpacks the literals and matches of a block.
func (d *Decoder) symbols() bool {
	in := d.in // a copy stays in registers
	out := d.out
	n := d.written
	for n <= len(out)-Slack && !in.overrun() {
		bits := in.peek() // enough for a whole match
		s := d.literals.short[bits%(1<<shortBits)]
		if s == 0 {
			s = d.literals.long(bits)
		}
		if s.is(literal) {
			for range 4 { // bits has that many, if all but the first are short
				out[n] = byte(s.base())
				n++
				in.position += s.allBits()
				bits >>= s.allBits()
				s = d.literals.short[bits%(1<<shortBits)]
				if !s.is(literal) {
					break
				}
			}
			continue
		}
		switch {
		case s.is(endOfBlock):
			d.in.position = in.position + s.codeBits()
			d.written = n
			return true
		case s.is(invalid):
			return false
		}
		length := s.value(bits)
		bits >>= s.allBits()
		in.position += s.allBits()

		s = d.distances.short[bits%(1<<shortBits)]
		if s == 0 {
			s = d.distances.long(bits)
		}
		distance := s.value(bits)
		in.position += s.allBits()
		if s.is(invalid) || distance > n {
			return false
		}
		repeat(out, n, distance, length)
		n += length
	}
	return false
}

// repeat copies length bytes to out[at:] from distance bytes before. The two may overlap.
func repeat(out []byte, at, distance, length int) {
	end := at + length
	for ; distance < copyBytes && at < end; at++ {
		out[at] = out[at-distance]
	}
	for ; at < end; at += copyBytes {
		*(*[copyBytes]byte)(out[at:]) = [copyBytes]byte(out[at-distance:])
	}
}
