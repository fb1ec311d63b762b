package emit

import "strings"

const arenaBytes = 32 << 10

// An arena makes strings in blocks of memory that many of them share.
type arena struct {
	block  strings.Builder
	blocks growth
}

// copy returns b as a string.
func (a *arena) copy(b []byte) string {
	if a.block.Cap()-a.block.Len() < len(b) {
		a.block.Reset()
		a.block.Grow(max(a.blocks.next(arenaBytes), len(b)))
	}
	start := a.block.Len()
	a.block.Write(b)
	return a.block.String()[start:]
}

// A growth is the sum of the blocks of one sort that have been allocated. The first blocks are
// small, since a cluster's many small files would otherwise waste most of theirs.
type growth int

// next returns the size of the next block: an eighth of the sum so far, up to the full size.
func (g *growth) next(full int) int {
	size := min(max(int(*g)/8, full/64), full)
	*g += growth(size)
	return size
}
