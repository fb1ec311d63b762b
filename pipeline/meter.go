package pipeline

import (
	"unsafe"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A meter estimates the memory that events hold.
type meter struct {
	bytes int64

	// seen remembers recent strings by address, so that an interned one is
	// charged about once. A collision only charges it again.
	seen [1 << 13]uintptr
}

func (m *meter) add(e *event.Event) {
	const eventBytes = unsafe.Sizeof(*e) + 2*unsafe.Sizeof(item{}) // sorted by id, and then by time
	m.bytes += int64(eventBytes) + int64(len(e.Extra)) + m.shared(e.Name) + m.shared(string(e.Args))
}

func (m *meter) shared(s string) int64 {
	address := uintptr(unsafe.Pointer(unsafe.StringData(s)))
	slot := &m.seen[uint64(address)*0x9e3779b97f4a7c15>>(64-13)]
	if *slot == address {
		return 0
	}
	*slot = address
	return int64(len(s))
}
