package order

import (
	"unsafe"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

const meterSlotBits = 13

// slackBytes is what a process holds beyond its events until they are written: the unused ends of
// its reader's blocks and of its sorters' arrays. It counts where processes are small and many.
const slackBytes = 20 << 10

// A meter estimates the memory that events hold.
type meter struct {
	bytes int64

	// seen remembers recent strings by address, so that an interned one is
	// counted about once. A collision only counts it again.
	seen [1 << meterSlotBits]uintptr
}

func (m *meter) add(e *event.Event) {
	// An event has two items: it is sorted by id, and then by time.
	const eventBytes = unsafe.Sizeof(*e) + 2*unsafe.Sizeof(extsort.Item{})
	m.bytes += int64(eventBytes) + int64(len(e.Extra))
	m.addInterned(e.Name)
	m.addInterned(string(e.Args))
	if e.HasStack() && m.isNew(unsafe.Pointer(e.Frame)) {
		m.bytes += int64(semantics.StackBytes(e.Frame))
	}
}

func (m *meter) addInterned(s string) {
	if m.isNew(unsafe.Pointer(unsafe.StringData(s))) {
		m.bytes += int64(len(s))
	}
}

// isNew reports whether the memory at an address has yet to be counted, and notes that it now is.
func (m *meter) isNew(pointer unsafe.Pointer) bool {
	address := uintptr(pointer)
	hash := uint64(address) * 0x9e3779b97f4a7c15
	slot := &m.seen[hash>>(64-meterSlotBits)]
	isNew := *slot != address
	*slot = address
	return isNew
}
