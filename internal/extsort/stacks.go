package extsort

import (
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxStackBytes bounds the recorded Python stacks that a File keeps in memory.
const maxStackBytes = 32 << 20

// stackID returns the number of a stack, or 0 if the table has no room for it.
func (x *index) stackID(stack *event.Event) int64 {
	id, ok := x.stackIDs[stack]
	if ok || x.stackBytes > maxStackBytes {
		return id
	}
	if x.stackIDs == nil {
		x.stackIDs = map[*event.Event]int64{}
	}
	x.stackBytes += semantics.StackBytes(stack)
	x.tables.stacks = append(x.tables.stacks, stack)
	id = int64(len(x.tables.stacks))
	x.stackIDs[stack] = id
	return id
}

// writeStack writes the number of e's stack, or else 0 and its text.
func (w *blockWriter) writeStack(e *event.Event) {
	id := w.index.stackID(e.Frame)
	if id == 0 {
		id = w.localStacks[e.Frame]
	}
	w.writeInts(id)
	if id != 0 {
		return
	}
	if w.localStacks == nil {
		w.localStacks = map[*event.Event]int64{}
	}
	w.localStacks[e.Frame] = int64(-1 - len(w.localStacks))
	w.writeLiteral(e.Stack())
}

func (b *block) readStack(t *tables) *event.Event {
	id := b.readInt()
	switch {
	case id > 0:
		return t.stacks[id-1]
	case id < 0:
		return b.localStacks[-1-id]
	}
	stack := event.NewStack(b.readLiteral())
	b.localStacks = append(b.localStacks, stack)
	return stack
}
