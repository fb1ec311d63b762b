package xplane

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxValueBytes bounds one event, one text, and the arguments of one event.
const maxValueBytes = 1 << 20

// An extent is a stretch of the file.
type extent struct{ from, to int64 }

func (x extent) size() int64 { return x.to - x.from }

// A window holds the part of the file that was read last.
type window struct {
	file      io.ReaderAt
	readAhead int64
	failure   *error // the first failed read of any window on the file

	held extent
	data []byte
}

// bytes returns the content of x, which is valid until the next call. It is shorter than x if the
// file ends or fails.
func (w *window) bytes(x extent) []byte {
	if x.from < w.held.from || x.to > w.held.to {
		size := max(x.size(), w.readAhead)
		if int64(cap(w.data)) < size {
			w.data = make([]byte, size)
		}
		n, err := w.file.ReadAt(w.data[:size], x.from)
		if *w.failure == nil && !errors.Is(err, io.EOF) {
			*w.failure = err
		}
		w.held = extent{from: x.from, to: x.from + int64(n)}
	}
	return w.data[x.from-w.held.from : min(x.to, w.held.to)-w.held.from]
}

// A message reads a protobuf message of any size field by field. It reads a nested message only
// when asked to, so skipping one costs nothing.
type message struct {
	window *window
	rest   extent

	number  protowire.Number
	value   uint64 // of a number
	content extent // of a text or a nested message
	broken  bool   // what is in rest is cut short, or is no protobuf
}

func (w *window) message(x extent) message { return message{window: w, rest: x} }

// next moves to the next field, and reports whether there is one.
func (m *message) next() bool {
	if m.rest.size() <= 0 {
		return false
	}
	const maxHeadBytes = 2 * binary.MaxVarintLen64
	head := m.window.bytes(extent{from: m.rest.from, to: min(m.rest.to, m.rest.from+maxHeadBytes)})
	number, typ, tagSize := protowire.ConsumeTag(head)
	value, valueSize := consumeValue(head[max(tagSize, 0):], typ)
	after := m.rest.from + int64(tagSize+valueSize)
	isNested := typ == protowire.BytesType
	m.broken = tagSize < 0 || valueSize < 0 || isNested && value > uint64(m.rest.to-after)
	if m.broken {
		return false
	}
	m.number = number
	m.value = value
	m.content = extent{from: after, to: after}
	if isNested {
		m.content.to += int64(value)
	}
	m.rest.from = m.content.to
	return true
}

// consumeValue reads a number, or the length of a text. Its size is negative if it is broken.
func consumeValue(b []byte, typ protowire.Type) (value uint64, size int) {
	switch typ {
	case protowire.VarintType, protowire.BytesType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		short, size := protowire.ConsumeFixed32(b)
		return uint64(short), size
	default:
		return 0, -1
	}
}

// nested returns the current field as a message.
func (m *message) nested() message { return m.window.message(m.content) }

// bytes returns the content of the current field, as [window.bytes] does, or nil if it is too large.
func (m *message) bytes() []byte {
	if m.content.size() > maxValueBytes {
		return nil
	}
	return m.window.bytes(m.content)
}

func (m *message) text() string { return string(m.bytes()) }
