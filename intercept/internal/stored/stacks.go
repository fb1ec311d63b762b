package stored

import (
	"sync"

	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxSharedStackBytes bounds the memory of the stacks that a decoder remembers.
const maxSharedStackBytes = 32 << 20

// sharedStacks makes each Python stack once, though every process and part of a file spells it out.
// Any goroutine may use it.
type sharedStacks struct {
	mu     sync.Mutex
	byText map[string]*event.Event
	byID   map[stackID]*event.Event // saves reading the text
	bytes  int
}

// A stackID is an interned value in one generation of a sequence's tables.
type stackID struct {
	generation *generation
	value      uint64
}

// get returns the stack whose text is one of a sequence's interned values.
func (t *sharedStacks) get(interned *tables, value uint64) *event.Event {
	const entryBytes = 64
	t.mu.Lock()
	defer t.mu.Unlock()
	id := stackID{generation: interned.generation, value: value}
	stack, ok := t.byID[id]
	if ok {
		return stack
	}
	if t.byID == nil || t.bytes > maxSharedStackBytes {
		t.byText = map[string]*event.Event{}
		t.byID = map[stackID]*event.Event{}
		t.bytes = 0
	}
	text := interned.values.get(value)
	stack, ok = t.byText[text]
	if !ok {
		stack = event.NewStack(text)
		t.byText[text] = stack
		t.bytes += len(text) + semantics.StackBytes(stack)
	}
	t.byID[id] = stack
	t.bytes += entryBytes
	return stack
}
