package jsonscan

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// chunkBytes is how much is read at once, and handed to one goroutine. It
	// fits a core's second-level cache.
	chunkBytes = 512 << 10

	// maxValueBytes bounds a value that must be in memory whole: one record, or
	// one string.
	maxValueBytes = 16 << 20
)

var errTooLong = fmt.Errorf("one value is longer than %d MiB", maxValueBytes>>20)

// A Stream walks a JSON document of any size. Its errors give the byte offset.
type Stream struct {
	r     io.Reader
	buf   []byte // read but not yet consumed
	base  int64  // the offset of buf in the file
	eof   bool
	depth int
	chunk int
}

// NewStream returns a Stream at the start of r.
func NewStream(r io.Reader) *Stream { return &Stream{r: r, chunk: chunkBytes} }

// fill reads until buf holds n bytes or the input ends.
func (s *Stream) fill(n int) error {
	if s.eof || len(s.buf) >= n {
		return nil
	}
	s.buf = slices.Grow(s.buf, n-len(s.buf))
	for len(s.buf) < n && !s.eof {
		got, err := s.r.Read(s.buf[len(s.buf):n])
		s.buf = s.buf[:len(s.buf)+got]
		if s.eof = errors.Is(err, io.EOF); err != nil && !s.eof {
			return fmt.Errorf("byte %d: %w", s.base+int64(len(s.buf)), err)
		}
	}
	return nil
}

func (s *Stream) consume(n int) {
	s.buf = s.buf[n:]
	s.base += int64(n)
}

// step runs read at the current place, again with more bytes if it ran out.
func (s *Stream) step(read func(*Cursor)) error {
	for {
		c := Cursor{buf: s.buf, base: s.base}
		if read(&c); c.err == nil {
			s.consume(c.pos)
			return nil
		}
		if err := s.retry(&c); err != nil {
			return err
		}
	}
}

// retry reads more if that may mend c's error, and otherwise returns the error.
// The value that c failed in starts s.buf.
func (s *Stream) retry(c *Cursor) error {
	switch {
	case !errors.Is(c.err, errShort) || s.eof:
		return fmt.Errorf("byte %d: %w", c.base+int64(c.errAt), c.err)
	case len(s.buf) >= maxValueBytes:
		return fmt.Errorf("byte %d: %w", s.base, errTooLong)
	}
	return s.fill(min(2*len(s.buf)+s.chunk, maxValueBytes))
}

// Peek returns the first byte of the next value, or 0 at the end of the input.
func (s *Stream) Peek() (byte, error) {
	for {
		c := Cursor{buf: s.buf}
		b := c.Peek()
		if s.consume(c.pos); b != 0 || s.eof {
			return b, nil
		}
		if err := s.fill(s.chunk); err != nil {
			return 0, err
		}
	}
}

// Value brings the next value into memory whole and calls read on it, once.
func (s *Stream) Value(read func(*Cursor)) error {
	if err := s.step(func(c *Cursor) {
		if c.Skip(); c.err == nil {
			c.pos = 0
		}
	}); err != nil {
		return err
	}
	return s.step(read)
}

// Object calls field for each key of the next value, an object. Each call must
// consume the key's value.
func (s *Stream) Object(field func(key string) error) error {
	var key []byte
	return s.each((*Cursor).Object,
		func(c *Cursor) bool { return c.Field(&key) },
		func() error { return field(string(key)) })
}

// Array calls element for each value of the next value, an array. Each call must
// consume that value.
func (s *Stream) Array(element func() error) error {
	return s.each((*Cursor).Array, (*Cursor).Element, element)
}

func (s *Stream) each(enter func(*Cursor), next func(*Cursor) bool, visit func() error) error {
	if s.depth >= maxDepth {
		return fmt.Errorf("byte %d: %w", s.base, errTooDeep)
	}
	s.depth++
	defer func() { s.depth-- }()
	if err := s.step(enter); err != nil {
		return err
	}
	for first := true; ; first = false {
		var more bool
		err := s.step(func(c *Cursor) { c.first = first; more = next(c) })
		if err != nil || !more {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
}

// Skip passes over the next value, of any size.
func (s *Stream) Skip() error {
	b, err := s.Peek()
	if err != nil {
		return err
	}
	c := Cursor{buf: s.buf}
	switch c.Skip(); {
	case c.err == nil:
		s.consume(c.pos)
		return nil
	case b == '{':
		return s.Object(func(string) error { return s.Skip() })
	case b == '[':
		return s.Array(s.Skip)
	}
	return s.step((*Cursor).Skip)
}

// End checks that nothing follows the document. Reading to the end is also what
// makes a decompressor verify its checksum.
func (s *Stream) End() error {
	b, err := s.Peek()
	if err == nil && b != 0 {
		return fmt.Errorf("byte %d: more text follows the end of the JSON", s.base)
	}
	return err
}
