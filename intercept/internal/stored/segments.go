package stored

import "github.com/kernspan/kernspan/pipeline/event"

// maxSegments bounds the segments of a block that are held at once.
const maxSegments = 1 << 13

// A segment is either plain packets of one sequence, or a single other packet. The decoder needs
// only its first packet and its length in time, so it can leave the events to a builder.
type segment struct {
	packets []byte
	elapsed event.Time // after the first packet

	// The decoder sets these.
	clock  event.Time // before the first packet
	tables *tables    // with the strings that the first packet interns
}

// advance returns the time of the segment's next packet.
func (s *segment) advance(p *packet) event.Time {
	if p.absolute {
		return p.time
	}
	s.clock += p.time
	return s.clock
}

// A splitter splits a block's packets into segments.
type splitter struct {
	segments []segment
	rest     []byte
	broken   bool // the packet after the segments is none of ours
}

// start makes a block's first segments.
func (s *splitter) start(packets []byte) {
	s.rest = packets
	s.broken = false
	s.more()
}

// more replaces the segments with the next ones.
func (s *splitter) more() {
	s.segments = s.segments[:0]
	for !s.done() && len(s.segments) < maxSegments && !s.broken {
		s.cutSegment()
	}
}

// done reports whether the segments reach the block's end.
func (s *splitter) done() bool { return len(s.rest) == 0 }

func (s *splitter) cutSegment() {
	var first, p packet
	rest, ok := first.cut(s.rest)
	if !ok {
		s.broken = true
		return
	}
	var elapsed event.Time
	for first.plain {
		after, ok := p.cut(rest)
		if !ok || !p.plain || p.sequence != first.sequence {
			break
		}
		elapsed += p.time
		rest = after
	}
	s.segments = append(s.segments, segment{packets: s.rest[:len(s.rest)-len(rest)], elapsed: elapsed})
	s.rest = rest
}
