package inflate

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	maxCodeBits = 15
	shortBits   = 10 // a code up to this length takes one look-up
)

// A code is a canonical Huffman code: its words are consecutive numbers, in order of length and
// then of the alphabet.
type code struct {
	short   [1 << shortBits]symbol // by the next bits of input; 0 where those start no short word
	counts  [maxCodeBits + 1]int   // of the words of each length
	symbols [288]symbol            // in the order of their words
}

// assign makes the code whose words have the given lengths. It reports false if they cannot all fit.
func (c *code) assign(lengths []uint8, alphabet []symbol) bool {
	clear(c.short[:])
	clear(c.counts[:])
	for _, n := range lengths {
		c.counts[n]++
	}
	c.counts[0] = 0 // those symbols are not used

	var nextWord, nextIndex [maxCodeBits + 1]int
	for n := 1; n <= maxCodeBits; n++ {
		nextWord[n] = 2 * (nextWord[n-1] + c.counts[n-1])
		nextIndex[n] = nextIndex[n-1] + c.counts[n-1]
		if nextWord[n]+c.counts[n] > 1<<n {
			return false
		}
	}
	for i, n := range lengths {
		if n > 0 {
			c.set(nextWord[n], nextIndex[n], alphabet[i].withCode(n))
			nextWord[n]++
			nextIndex[n]++
		}
	}
	return true
}

func (c *code) set(word, index int, s symbol) {
	c.symbols[index] = s
	n := s.codeBits()
	if n > shortBits {
		return
	}
	// A word arrives with its high bit first, and any bits may follow it.
	for next := int(bits.Reverse16(uint16(word)) >> (16 - n)); next < len(c.short); next += 1 << n {
		c.short[next] = s
	}
}

// long returns the symbol whose word starts the input, by trying one length after another.
func (c *code) long(input uint64) symbol {
	offset, index := 0, 0 // from the first word of a length, and that word's index
	for _, count := range c.counts[1:] {
		offset = 2*offset + int(input&1)
		if offset < count {
			return c.symbols[index+offset]
		}
		offset -= count
		index += count
		input >>= 1
	}
	return invalid
}

var (
	fixedLiteralLengths  = slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8))
	fixedDistanceLengths = run(5, 32)
)

func run(length uint8, n int) []uint8 { return bytes.Repeat([]uint8{length}, n) }

func (d *Decoder) useFixedCodes() bool { return d.useCodes(fixedLiteralLengths, fixedDistanceLengths) }

func (d *Decoder) useCodes(literals, distances []uint8) bool {
	return d.literals.assign(literals, literalAlphabet) && d.distances.assign(distances, distanceAlphabet)
}

// readCodes reads the head of a dynamic block. The lengths of its two codes are in a third code.
func (d *Decoder) readCodes() bool {
	literals := 257 + d.in.read(5)
	distances := 1 + d.in.read(5)
	order := [...]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var thirdLengths [len(order)]uint8
	for _, i := range order[:4+d.in.read(4)] {
		thirdLengths[i] = uint8(d.in.read(3))
	}
	var third code
	if !third.assign(thirdLengths[:], literalAlphabet) {
		return false
	}
	lengths, ok := d.readLengths(&third, literals+distances)
	return ok && d.useCodes(lengths[:literals], lengths[literals:])
}

func (d *Decoder) readLengths(c *code, count int) (lengths []uint8, ok bool) {
	const repeatLast, fewZeros, manyZeros = 16, 17, 18
	lengths = make([]uint8, 0, count)
	for len(lengths) < count && !d.in.overrun() {
		s := c.long(d.in.peek())
		d.in.position += s.codeBits()
		length := uint8(s.base())
		times := 1
		switch {
		case s.is(invalid), length == repeatLast && len(lengths) == 0:
			return nil, false
		case length == repeatLast:
			length, times = lengths[len(lengths)-1], 3+d.in.read(2)
		case length == fewZeros:
			length, times = 0, 3+d.in.read(3)
		case length == manyZeros:
			length, times = 0, 11+d.in.read(7)
		}
		for range times {
			lengths = append(lengths, length)
		}
	}
	return lengths, len(lengths) == count
}
