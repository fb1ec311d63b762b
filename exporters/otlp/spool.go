package otlp

import (
	"errors"
	"os"
	"slices"
)

var errSpoolFull = errors.New("the endpoint fell too far behind")

// A spool is a queue of requests in a temporary file, which is used as a ring.
type spool struct {
	limit int64
	file  *os.File
	queue []spooled
}

type spooled struct{ offset, size, spans int64 }

func (s *spool) push(message []byte, spans int64) (err error) {
	next := spooled{0, int64(len(message)), spans}
	room := s.limit
	if len(s.queue) > 0 {
		first, last := s.queue[0], s.queue[len(s.queue)-1]
		if next.offset = last.offset + last.size; last.offset < first.offset {
			room = first.offset
		} else if next.offset+next.size > s.limit {
			next.offset, room = 0, first.offset
		}
	}
	if next.offset+next.size > room {
		return errSpoolFull
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "kernspan-spool-*"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where that works, not even SIGKILL leaves it behind
	}
	if _, err := s.file.WriteAt(message, next.offset); err != nil {
		return err
	}
	s.queue = append(s.queue, next)
	return nil
}

// pop reads the oldest request into buf. It returns no spans if there is none.
func (s *spool) pop(buf []byte) (message []byte, spans int64, err error) {
	if len(s.queue) == 0 {
		return buf, 0, nil
	}
	first := s.queue[0]
	s.queue, message = s.queue[1:], slices.Grow(buf[:0], int(first.size))[:first.size]
	_, err = s.file.ReadAt(message, first.offset)
	return message, first.spans, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
