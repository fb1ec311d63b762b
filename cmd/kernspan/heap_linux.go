package main

import (
	"runtime/debug"
	"syscall"
)

// preferHugePages asks for huge pages behind the next so many bytes of the heap. Where
// Linux gives them only on request, faulting in small ones is a tenth of a conversion.
// The block is never touched, and its addresses are the first to be used again.
func preferHugePages(bytes int64) {
	_ = syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE) // it is only advice
	debug.FreeOSMemory()
}
