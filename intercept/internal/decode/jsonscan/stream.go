package jsonscan

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
)

const (
	// chunkBytes is how much is read at once, and handed to one goroutine. It
	// fits a core's second-level cache.
	chunkBytes = 512 << 10

	// maxValueBytes bounds a value that must be in memory whole: one record, or
	// one string.
	maxValueBytes = 16 << 20
)

var (
	errTooLong  = fmt.Errorf("one value is longer than %d MiB", maxValueBytes>>20)
	errTrailing = errors.New("more text follows the end of the JSON")
)

// firstChunks holds the first buffers of streams that have ended. A small file needs no other.
var firstChunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A Stream walks a JSON document of any size. Its errors give the byte offset.
type Stream struct {
	r     io.Reader
	buf   []byte // read but not yet consumed
	base  int64  // the offset of buf in the file
	eof   bool
	depth int // of the open containers
	chunk int // chunkBytes, except in tests

	firstChunk *[chunkBytes]byte

	closer        byte      // of the innermost open container
	recovery      *recovery // nil if damage is an error
	inBrokenValue bool      // Skip is inside a broken value, which may never close
	resumed       bool      // at a key that was found after damage, so no comma is due
}

// NewStream returns a Stream at the start of r.
func NewStream(r io.Reader) *Stream {
	first := firstChunks.Get().(*[chunkBytes]byte)
	return &Stream{r: r, buf: first[:0], chunk: chunkBytes, firstChunk: first}
}

// fill reads until buf holds n bytes or the input ends.
func (s *Stream) fill(n int) error {
	if s.eof || len(s.buf) >= n {
		return nil
	}
	s.buf = slices.Grow(s.buf, n-len(s.buf))
	for len(s.buf) < n && !s.eof {
		got, err := s.r.Read(s.buf[len(s.buf):n])
		s.buf = s.buf[:len(s.buf)+got]
		switch {
		case s.recovery != nil && errors.Is(err, input.ErrDamaged):
			s.recovery.cut = err
			s.eof = true
		case errors.Is(err, io.EOF):
			s.eof = true
		case err != nil:
			return fmt.Errorf("byte %d: %w", s.base+int64(len(s.buf)), err)
		}
	}
	return nil
}

func (s *Stream) consume(n int) {
	s.buf = s.buf[n:]
	s.base += int64(n)
}

func (s *Stream) cursor(buf []byte) Cursor {
	return Cursor{buf: buf, base: s.base, strict: s.recovery != nil}
}

// step runs read at the current place, and again with more bytes if it ran out. If read
// succeeds, step consumes what it read.
func (s *Stream) step(read func(*Cursor)) error {
	for {
		c := s.cursor(s.buf)
		read(&c)
		if c.err == nil {
			s.consume(c.pos)
			return nil
		}
		if err := s.retry(&c); err != nil {
			return err
		}
	}
}

// retry reads more if c failed for want of bytes, and otherwise returns c's error.
// The value in which c failed is at the start of s.buf.
func (s *Stream) retry(c *Cursor) error {
	if !errors.Is(c.err, errShort) || s.eof {
		return &syntaxError{offset: c.base + int64(c.errAt), err: c.err}
	}
	return s.grow()
}

// grow reads more of the value that starts s.buf.
func (s *Stream) grow() error {
	if len(s.buf) >= maxValueBytes {
		return &syntaxError{offset: s.base, err: errTooLong}
	}
	return s.fill(min(2*len(s.buf)+s.chunk, maxValueBytes))
}

// Peek returns the first byte of the next value, or 0 at the end of the input.
func (s *Stream) Peek() (byte, error) {
	for {
		c := Cursor{buf: s.buf}
		b := c.Peek()
		s.consume(c.pos)
		if b != 0 || s.eof {
			return b, nil
		}
		if err := s.fill(s.chunk); err != nil {
			return 0, err
		}
	}
}

// Value brings the next value into memory whole and calls read on it, once.
func (s *Stream) Value(read func(*Cursor)) error {
	err := s.step(func(c *Cursor) {
		c.Skip()
		if c.err == nil {
			c.pos = 0 // the value is in memory now; consume nothing yet
		}
	})
	if err == nil {
		return s.step(read)
	}
	damage := s.damage(err)
	if damage == nil {
		return err
	}
	var called bool
	mended, err := s.mend(s.closer, damage, func(c *Cursor) {
		if called {
			c.Fail(errBeyondRepair)
			return
		}
		called = true
		read(c)
	})
	if mended || err != nil {
		return err
	}
	return damage
}

// Object calls field for each key of the next value, an object. Each call must
// consume the key's value.
func (s *Stream) Object(field func(key string) error) error {
	var key []byte
	next := func(c *Cursor) bool { return c.Field(&key) }
	visit := func() error {
		name := string(key)
		if s.recovery != nil {
			s.recovery.noteKey(name)
		}
		return field(name)
	}
	return s.each('}', (*Cursor).Object, next, visit)
}

// Array calls element for each value of the next value, an array. Each call must
// consume that value.
func (s *Stream) Array(element func() error) error {
	return s.each(']', (*Cursor).Array, (*Cursor).Element, element)
}

// each walks a container: enter opens it, next moves to a member, and visit reads it.
func (s *Stream) each(closer byte, enter func(*Cursor), next func(*Cursor) bool, visit func() error) error {
	if s.depth >= maxDepth {
		return &syntaxError{offset: s.base, err: errTooDeep}
	}
	outerCloser := s.closer
	s.closer = closer
	s.depth++
	defer func() {
		s.closer = outerCloser
		s.depth--
	}()
	if err := s.step(enter); err != nil {
		return err
	}
	for first := true; ; first = false {
		if s.recovery != nil {
			first = first || s.resumed
			s.resumed = false
			if more, err := s.member(first, next, visit); err != nil || !more {
				return err
			}
			continue
		}
		var more bool
		err := s.step(func(c *Cursor) {
			c.first = first
			more = next(c)
		})
		if err != nil || !more {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
}

// Skip passes over the next value, of any size. A container that is not in memory whole,
// or is broken, is skipped member by member.
func (s *Stream) Skip() error {
	b, err := s.Peek()
	if err != nil {
		return err
	}
	c := s.cursor(s.buf)
	if s.inBrokenValue && (b == '{' || b == '[') {
		c.Fail(errBeyondRepair) // the bracket that seems to close it may belong to the outermost object
	}
	c.Skip()
	broken := c.err != nil && (s.eof || !errors.Is(c.err, errShort))
	if broken && s.recovery != nil && !s.inBrokenValue {
		s.inBrokenValue = true
		defer func() { s.inBrokenValue = false }()
	}
	switch {
	case c.err == nil:
		s.consume(c.pos)
		return nil
	case b == '{':
		return s.Object(func(string) error { return s.Skip() })
	case b == '[':
		return s.Array(s.Skip)
	}
	return s.Value((*Cursor).Skip)
}

// End checks that nothing follows the document. Reading to the end is also what
// makes a decompressor verify its checksum. The stream must not be used afterwards.
func (s *Stream) End() error {
	defer firstChunks.Put(s.firstChunk)
	b, err := s.Peek()
	switch {
	case err != nil:
		return err
	case s.recovery != nil:
		return s.endRecovery(b != 0)
	case b != 0:
		return &syntaxError{offset: s.base, err: errTrailing}
	}
	return nil
}
