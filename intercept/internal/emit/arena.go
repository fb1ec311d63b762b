package emit

import "strings"

const arenaBytes = 32 << 10

// An arena makes strings in blocks of memory that many of them share.
type arena struct{ block strings.Builder }

// copy returns b as a string.
func (a *arena) copy(b []byte) string {
	if a.block.Cap()-a.block.Len() < len(b) {
		a.block.Reset()
		a.block.Grow(max(arenaBytes, len(b)))
	}
	start := a.block.Len()
	a.block.Write(b)
	return a.block.String()[start:]
}
