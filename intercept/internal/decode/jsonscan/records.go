package jsonscan

import (
	"bytes"
	"runtime"
	"slices"
	"sync/atomic"
)

// A Parser turns the records of an array into results.
//
// Chunks are parsed at a guess of where a record starts, so a Parser keeps its
// results to itself until Commit says that the guess was right.
type Parser interface {
	// Record reads one element. It keeps nothing if the cursor fails. Different
	// parsers run it at the same time.
	Record(c *Cursor)

	// Commit publishes the results held, and Discard forgets them. Both run on
	// the goroutine that called Records, in the file's order.
	Commit() error
	Discard()
}

// maxParsers bounds the memory that chunks and the parsers' own tables take.
const maxParsers = 17

// openArrays counts the calls of Records under way, which share the cores.
var openArrays atomic.Int32

// width returns how many chunks of one array are parsed at once.
func width() int {
	return min(runtime.GOMAXPROCS(0)/int(openArrays.Load())+2, maxParsers)
}

// A job is one chunk of an array with the parser that reads it. The chunk starts
// at the comma before a record.
type job struct {
	parser Parser
	cursor Cursor
	used   int  // bytes read without error
	closed bool // the array ended at used
	done   chan struct{}
}

func (j *job) run() {
	defer close(j.done)
	c := &j.cursor
	j.used = 0
	j.closed = false
	for !j.closed && c.Peek() != 0 {
		j.closed = readRecord(c, j.parser)
		if c.err != nil {
			return
		}
		j.used = c.pos
	}
}

// readRecord reads the next record, or the end of the array.
func readRecord(c *Cursor, p Parser) (closed bool) {
	if !c.Element() {
		return c.err == nil
	}
	p.Record(c)
	return false
}

// Records reads the next value, an array, on all cores.
//
// It cuts the input into chunks at commas that look as if they stand between records.
// The guess was right if the chunk before the comma parses to its very end. If it
// does not, Records discards the later chunks and reads them again.
func (s *Stream) Records(newParser func() Parser) error {
	if err := s.step((*Cursor).Array); err != nil {
		return err
	}
	openArrays.Add(1)
	defer openArrays.Add(-1)
	pool := jobPool{newParser: newParser, idle: []*job{{parser: newParser()}}}
	defer pool.wait()
	for first := true; ; first = false {
		closed, err := s.readSerially(pool.idle[0].parser, first)
		if err == nil && !closed {
			closed, err = s.readChunks(&pool)
		}
		if err != nil {
			return err
		}
		if closed {
			if more, err := s.recordsResume(); err != nil || !more {
				return err
			}
		}
	}
}

// readSerially reads on this goroutine: one record, or more near damage. Records calls it at
// the array's start, and after a failed chunk, to get past the place or find the error.
func (s *Stream) readSerially(p Parser, first bool) (closed bool, err error) {
	if s.recovery != nil {
		closed, err = s.recoverRecords(p, first)
	} else {
		err = s.step(func(c *Cursor) {
			c.first = first
			closed = readRecord(c, p)
		})
	}
	if err != nil {
		return false, err
	}
	return closed, p.Commit()
}

// A jobPool holds the jobs of one array.
type jobPool struct {
	newParser func() Parser
	running   []*job // oldest first
	idle      []*job
}

func (p *jobPool) take() *job {
	if len(p.idle) == 0 {
		return &job{parser: p.newParser()}
	}
	j := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return j
}

func (p *jobPool) wait() {
	for _, j := range p.running {
		<-j.done
	}
}

// readChunks parses chunk after chunk until the array closes or a chunk fails, and
// leaves the stream after the last record that was committed.
func (s *Stream) readChunks(pool *jobPool) (closed bool, err error) {
	for {
		for len(pool.running) == 0 || (len(pool.running) < width() && !s.eof) {
			if err := s.fill(s.chunk); err != nil {
				return false, err
			}
			pool.running = append(pool.running, s.start(pool.take()))
		}
		j := pool.running[0]
		<-j.done
		pool.running = pool.running[1:]
		pool.idle = append(pool.idle, j)
		if err := j.parser.Commit(); err != nil {
			return false, err
		}
		if j.cursor.err != nil || j.closed || j.used == 0 || j.used < len(j.cursor.buf) {
			s.rewind(j, pool)
			return j.closed, nil //nolint:nilerr // the record is read again, and fails then if it is to blame
		}
	}
}

// start runs j on the next chunk. The stream goes on reading into j's old buffer.
func (s *Stream) start(j *job) *job {
	chunk := s.buf[:guessBoundary(s.buf)]
	rest := s.buf[len(chunk):]
	s.buf = j.cursor.buf[:0] // recycled
	if !s.eof {
		s.buf = slices.Grow(s.buf, s.chunk)
	}
	s.buf = append(s.buf, rest...)
	j.cursor = s.cursor(chunk)
	j.done = make(chan struct{})
	s.base += int64(len(chunk))
	go j.run()
	return j
}

// rewind puts back what j did not use, and all of the later chunks.
func (s *Stream) rewind(j *job, pool *jobPool) {
	pool.wait()
	parts := [][]byte{j.cursor.buf[j.used:]}
	for _, later := range pool.running {
		later.parser.Discard()
		parts = append(parts, later.cursor.buf)
	}
	pool.idle = append(pool.idle, pool.running...)
	pool.running = nil
	parts = append(parts, s.buf)
	s.buf = slices.Concat(parts...)
	s.base = j.cursor.base + int64(j.used)
}

// guessBoundary returns the place of the last comma in b that seems to precede a
// record, or else len(b). It takes every record to open as the first in b does, with
// text such as `{"ph":`.
func guessBoundary(b []byte) int {
	const space = " \t\r\n"
	const maxOpeningBytes = 64
	record := bytes.TrimLeft(b, ","+space)
	colon := bytes.IndexByte(record[:min(len(record), maxOpeningBytes)], ':')
	if colon < 0 {
		return len(b)
	}
	opening := record[:colon+1]
	for end := bytes.LastIndex(b, opening); end >= 0; end = bytes.LastIndex(b[:end], opening) {
		before := bytes.TrimRight(b[:end], space)
		before, hasComma := bytes.CutSuffix(before, []byte(","))
		before = bytes.TrimRight(before, space)
		if hasComma && len(before) > 0 {
			return len(before)
		}
	}
	return len(b)
}
