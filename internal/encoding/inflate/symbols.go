package inflate

// A symbol says what a code stands for. It is one word, so that tables of them stay in the cache:
//
//	bits 0-7    the length of the code and of the extra bits that follow it
//	bits 8-11   the length of the code
//	bits 12-15  flags; a length or a distance has none
//	bits 16-31  a literal, or the number to which the extra bits are added
type symbol uint32

// The flags of a symbol.
const (
	literal symbol = 1 << (12 + iota)
	endOfBlock
	invalid
)

func newSymbol(base, extraBits int) symbol { return symbol(base<<16 | extraBits) }

// withCode returns s as the meaning of a code of n bits.
func (s symbol) withCode(n uint8) symbol { return s + symbol(n)<<8 + symbol(n) }

func (s symbol) is(flag symbol) bool { return s&flag != 0 }
func (s symbol) allBits() uint       { return uint(s & 63) }
func (s symbol) codeBits() uint      { return uint(s >> 8 & 15) }
func (s symbol) base() int           { return int(s >> 16) }

// value returns a length or a distance, given the bits that start with its code.
func (s symbol) value(bits uint64) int {
	return s.base() + int(bits&(1<<s.allBits()-1)>>s.codeBits())
}

// literalAlphabet has the bytes, the end of a block, and the lengths of matches.
var literalAlphabet = func() (alphabet []symbol) {
	for b := range 256 {
		alphabet = append(alphabet, newSymbol(b, 0)|literal)
	}
	alphabet = append(alphabet, endOfBlock)
	alphabet = append(alphabet, ranges(3, 28, 4)...)
	return append(alphabet, newSymbol(maxMatch, 0), invalid, invalid)
}()

var distanceAlphabet = append(ranges(1, 30, 2), invalid, invalid)

// ranges returns count symbols that together cover the numbers from base. After the first two
// groups, each group of symbols has one more extra bit.
func ranges(base, count, group int) (symbols []symbol) {
	for i := range count {
		extraBits := max(0, i/group-1)
		symbols = append(symbols, newSymbol(base, extraBits))
		base += 1 << extraBits
	}
	return symbols
}
