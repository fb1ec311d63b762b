package extsort

import (
	"context"
	"unsafe"

	"github.com/kernspan/kernspan/pipeline/event"
)

// eventBytes is what an event and its item take, apart from text.
const eventBytes = int64(unsafe.Sizeof(event.Event{}) + unsafe.Sizeof(Item{}))

// ByKey sorts e by two numbers of the caller's choice.
func ByKey(e *event.Event, major, minor int64) Item {
	return Item{major: major, minor: minor, Event: e}
}

// Key returns the numbers that [ByKey] was given.
func (a Item) Key() (major, minor int64) { return a.major, a.minor }

// A Spool is a [Sorter] with a file of its own, to which it writes whenever it holds
// more than its budget.
type Spool struct {
	budget int64
	held   int64          // bytes
	shared map[*byte]bool // the names and arguments that held counts already
	sorter Sorter
	file   File
}

// NewSpool returns a spool that keeps about budget bytes in memory, and the rest in a
// file in tempDir. The default for that is [os.TempDir].
func NewSpool(budget int64, tempDir string) *Spool {
	return &Spool{budget: budget, file: File{Dir: tempDir}, shared: map[*byte]bool{}}
}

// Close removes the temporary file.
func (s *Spool) Close() { s.file.Close() }

// Add adds an item, and keeps its event.
func (s *Spool) Add(ctx context.Context, it Item) error {
	e := it.Event
	s.sorter.Add(it)
	s.held += eventBytes + int64(len(e.Extra)) + s.newBytes(e.Name) + s.newBytes(string(e.Args))
	if s.held <= s.budget {
		return nil
	}
	s.held = 0
	clear(s.shared)
	return s.sorter.Write(ctx, s.sorter.TakeChunks(), &s.file)
}

// newBytes returns the size of an interned string, unless it has been counted.
func (s *Spool) newBytes(text string) int64 {
	address := unsafe.StringData(text)
	if s.shared[address] {
		return 0
	}
	s.shared[address] = true
	return int64(len(text))
}

// Drain yields the items in order, and closes s. An event is valid until yield
// returns, and its strings for as long as they are held.
func (s *Spool) Drain(ctx context.Context, yield func(Item) error) error {
	defer s.Close()
	return Merge(ctx, s.sorter.Cursors(ReuseEvents), yield)
}
