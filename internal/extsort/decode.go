package extsort

import "github.com/kernspan/kernspan/pipeline/event"

// A block holds the events that a blockWriter wrote, decoded.
type block struct {
	events []event.Event
	items  []Item
	local  []string // the strings spelled out so far

	localStacks []*event.Event // likewise

	data   string
	offset int
}

// decode replaces b's events with those in data. Their strings point into data.
func (b *block) decode(data string, count int, t *tables) []Item {
	b.events = resize(b.events, count)
	b.items = resize(b.items, count)
	b.local = b.local[:0]
	b.localStacks = b.localStacks[:0]
	b.data, b.offset = data, 0

	var major, start int64
	for i := range b.events {
		e := &b.events[i]
		major += b.readInt()
		b.items[i] = Item{major: major, minor: b.readInt(), Event: e}
		start += b.readInt()
		e.Start = event.Time(start)
		e.End = event.Time(start + b.readInt())
		e.Track = t.tracks[b.readInt()]
		header := b.readInt()
		e.Kind = event.Kind(header)
		e.Flags = event.Flags(header >> flagsShift)
		if header&hasLinks != 0 {
			e.Correlation = event.Correlation(b.readInt())
			e.Ancestor = event.Correlation(b.readInt())
			e.Joined = uint32(b.readInt())
			e.Fanout = uint32(b.readInt())
		} else {
			e.Correlation, e.Ancestor = 0, 0
			e.Joined, e.Fanout = 0, 0
		}
		e.Name = b.readInterned(t)
		e.Args = event.Args(b.readInterned(t))
		e.Extra = event.Args(b.readLiteral())
		e.Frame = nil
		if header&hasStack != 0 {
			e.Frame = b.readStack(t)
		}
	}
	return b.items
}

// readInt is [encoding/binary.Varint] for a string that is known to be well formed.
func (b *block) readInt() int64 {
	var zigzag uint64
	data, offset := b.data, b.offset
	for shift := uint(0); ; shift += 7 {
		c := data[offset]
		offset++
		zigzag |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			b.offset = offset
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
}

func (b *block) readInterned(t *tables) string {
	id := b.readInt()
	switch {
	case id > 0:
		return t.strings[id-1]
	case id < 0:
		return b.local[-1-id]
	}
	s := b.readLiteral()
	b.local = append(b.local, s)
	return s
}

func (b *block) readLiteral() string {
	length := int(b.readInt())
	if length == 0 {
		return "" // an empty slice of the data would keep all of it alive
	}
	start := b.offset
	b.offset += length
	return b.data[start:b.offset]
}
