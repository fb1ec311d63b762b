package jsonscan

import (
	"bytes"
	"encoding/binary"
	"strings"
)

const (
	// maxShapeBytes bounds a table of shapes. Past it the table starts afresh.
	maxShapeBytes = 2 << 20

	// A shape costs several parses to learn, so where records do not repeat only one
	// in lessonCost is learnt, once the first lessons are used up.
	lessonCost, firstLessons = 16, 4096

	// gap stands for a number in the text of a shape.
	gap = "\x00"
)

// Shapes knows records by their text. A program does the same in every step, so its
// records differ from earlier ones only in a few numbers, and comparing the rest is
// several times quicker than parsing it. A T is what a reader made of that rest.
//
// The zero value knows none.
type Shapes[T any] struct {
	root  node[T]
	bytes int
	debt  int
}

// A node is a step in a radix tree of shapes.
type node[T any] struct {
	text         string
	words, masks [2]uint64 // the start of text
	number       *node[T]  // what follows a number that follows text
	firsts       string    // the first byte of each of next
	next         []*node[T]
	value        *T // if a record ends here
}

// A Gap is where a record has a number that varies, as offsets in the file.
type Gap struct{ Start, End int64 }

// IsNumber reports whether text may fill a Gap: it is digits, perhaps with a point.
func IsNumber(text []byte) bool { return len(text) > 0 && numberLength(text) == len(text) }

func numberLength(b []byte) int {
	n := digitsLength(b)
	if n > 0 && n+1 < len(b) && b[n] == '.' && b[n+1]-'0' <= 9 {
		n += 1 + digitsLength(b[n+1:])
	}
	return n
}

// Match passes over the record at c if it has a known shape, and returns that with
// the text in each gap appended to numbers. Otherwise it returns nil.
func (s *Shapes[T]) Match(c *Cursor, numbers [][]byte) (*T, [][]byte) {
	s.debt = max(s.debt-1, 0)
	c.Peek()
	rest := c.buf[c.pos:]
	for n := &s.root; n != nil && n.starts(rest); {
		if rest = rest[len(n.text):]; n.value != nil {
			c.pos, c.first = len(c.buf)-len(rest), false
			return n.value, numbers
		}
		if len(rest) == 0 {
			break
		}
		if n.number != nil && rest[0]-'0' <= 9 {
			length := numberLength(rest)
			numbers, rest, n = append(numbers, rest[:length]), rest[length:], n.number
		} else {
			n = n.child(rest[0])
		}
	}
	return nil, numbers
}

// starts reports whether b starts with n's text. Most are a few words long, for which
// a call costs more than the comparison.
func (n *node[T]) starts(b []byte) bool {
	if len(n.text) > 16 || len(b) < 16 {
		return len(b) >= len(n.text) && string(b[:len(n.text)]) == n.text
	}
	return (binary.LittleEndian.Uint64(b)^n.words[0])&n.masks[0]|(binary.LittleEndian.Uint64(b[8:])^n.words[1])&n.masks[1] == 0
}

func (n *node[T]) setText(text string) *node[T] {
	n.text, n.words, n.masks = text, [2]uint64{}, [2]uint64{}
	for i := range min(len(text), 16) {
		n.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		n.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return n
}

func (n *node[T]) child(first byte) *node[T] {
	for i := range len(n.firsts) {
		if n.firsts[i] == first {
			return n.next[i]
		}
	}
	return nil
}

// Teachable reports whether s would Learn a shape now.
func (s *Shapes[T]) Teachable() bool { return s.debt < firstLessons*lessonCost }

// Learn notes the object that c has just read, from the offset start. Its gaps are
// in order, and whether a number is one must depend only on the text before it.
func (s *Shapes[T]) Learn(c *Cursor, start int64, gaps []Gap, value *T) {
	if bytes.Contains(c.buf[start-c.base:c.pos], []byte(gap)) {
		return
	}
	var shape strings.Builder
	for _, g := range gaps {
		shape.Write(c.buf[start-c.base : g.Start-c.base])
		shape.WriteString(gap)
		start = g.End
	}
	shape.Write(c.buf[start-c.base : c.pos])
	const overheadBytes = 600 // the nodes and the value, which repeats some of the text
	if s.debt, s.bytes = s.debt+lessonCost, s.bytes+2*shape.Len()+overheadBytes; s.bytes > maxShapeBytes {
		s.root, s.bytes = node[T]{}, 0
	}
	s.root.insert(shape.String(), value)
}

func (n *node[T]) insert(shape string, value *T) {
	for {
		common := 0
		for common < min(len(shape), len(n.text)) && shape[common] == n.text[common] {
			common++
		}
		if common < len(n.text) {
			tail := *n
			*n = node[T]{firsts: tail.text[common:][:1], next: []*node[T]{&tail}}
			n.setText(tail.text[:common])
			tail.setText(tail.text[common:])
		}
		if shape = shape[common:]; shape == "" {
			n.value = value
			return
		}
		after, isNumber := strings.CutPrefix(shape, gap)
		literal, _, _ := strings.Cut(after, gap)
		switch {
		case isNumber && n.number == nil:
			n.number = new(node[T]).setText(literal)
		case !isNumber && n.child(shape[0]) == nil:
			n.firsts, n.next = n.firsts+shape[:1], append(n.next, new(node[T]).setText(literal))
		}
		if isNumber {
			n = n.number
		} else {
			n = n.child(shape[0])
		}
		shape = after
	}
}
