package stored

import (
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The tags of the fields that a plain packet has, in their order.
const (
	packetTag    = pftrace.TracePacket<<3 | wire.IsBytes
	sequenceTag  = pftrace.PacketSequence<<3 | wire.IsVarint
	flagsTag     = pftrace.PacketFlags<<3 | wire.IsVarint
	eventTag     = pftrace.PacketEvent<<3 | wire.IsBytes
	timestampTag = pftrace.PacketTimestamp<<3 | wire.IsVarint
)

// A packet is a TracePacket. Nearly all are plain: an event, and the time since the one before.
type packet struct {
	message  []byte
	event    []byte
	sequence uint64
	time     event.Time
	plain    bool

	absolute  bool // the time is no delta
	interns   bool
	describes bool // it starts a sequence, describes a track or has a thread trace's totals
}

// cut reads the first of some packets, and returns the rest. It reports false if that is no packet of ours.
func (p *packet) cut(packets []byte) (rest []byte, ok bool) {
	size, start := wire.Expect(packets, 0, packetTag)
	if start == 0 || size > uint64(len(packets)-start) {
		return nil, false
	}
	p.message = packets[start:][:size]
	p.plain = p.parsePlain()
	ok = p.plain || p.parseAny()
	return packets[start+len(p.message):], ok && p.sequence != 0
}

func (p *packet) parsePlain() bool {
	sequence, at := wire.Expect(p.message, 0, sequenceTag)
	_, at = wire.Expect(p.message, at, flagsTag)
	size, at := wire.Expect(p.message, at, eventTag)
	if size > uint64(len(p.message)-at) {
		return false
	}
	p.event = p.message[at:][:size]
	delta, at := wire.Expect(p.message, at+len(p.event), timestampTag)
	p.sequence = sequence
	p.time = event.Time(delta)
	p.absolute = false
	return at == len(p.message)
}

func (p *packet) parseAny() bool {
	*p = packet{message: p.message}
	r := wire.Read(p.message)
	for r.Next() {
		switch r.Number {
		case pftrace.PacketSequence:
			p.sequence = r.Value
		case pftrace.PacketTimestamp:
			p.time = event.Time(r.Value)
		case pftrace.PacketClock:
			p.absolute = true
		case pftrace.PacketEvent:
			p.event = r.Bytes
		case pftrace.PacketInterned:
			p.interns = true
		case pftrace.PacketClocks, pftrace.PacketTrack, pftrace.PacketThreadTrace:
			p.describes = true
		}
	}
	return !r.Broken
}
