package heap

import (
	"runtime/debug"
	"sync"
	"syscall"
)

var advised sync.Once

// PreferHugePages asks Linux to back the next so many bytes of the heap with huge pages.
// Where Linux gives them only on request, faulting in small pages takes a tenth of a
// conversion's time.
//
// It allocates a block, advises the kernel about it, and frees it untouched. The runtime
// reuses those addresses first. Only the first call counts: the advice lasts, and a later block
// would have to be cleared, which touches all of it.
func PreferHugePages(bytes int64) {
	advised.Do(func() {
		_ = syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE) // it is only advice
		debug.FreeOSMemory()
	})
}
