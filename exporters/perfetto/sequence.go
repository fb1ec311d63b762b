package perfetto

import (
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kernspan/kernspan/internal/wire"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/protos"
)

// maxInternedBytes bounds a sequence's tables. Past it they start afresh.
const maxInternedBytes = 8 << 20

// A sequence encodes packets that share interned strings and a running clock.
// An event is built by begin, then arguments and flows, then write.
type sequence struct {
	out   *output
	id    uint64
	clock event.Time

	categories, names, keys, values table
	args                            map[event.Args][]byte // encoded
	internedBytes                   int

	event, interned, scratch []byte
}

// A table interns one kind of string.
type table struct {
	field uint64
	ids   map[string]uint64
}

func (f *file) newSequence(start event.Time) *sequence {
	f.sequences++
	s := &sequence{out: f.out, id: f.sequences, clock: start}
	s.reset()
	return s
}

// reset empties the tables and tells the reader so.
func (s *sequence) reset() {
	s.categories, s.names = table{internedCategories, map[string]uint64{}}, table{internedNames, map[string]uint64{}}
	s.keys, s.values = table{internedKeys, map[string]uint64{}}, table{internedValues, map[string]uint64{}}
	s.args, s.internedBytes = map[event.Args][]byte{}, 0
	now := new(uint64(s.clock))
	s.out.packets = s.appendPacket(s.out.packets, &protos.TracePacket{
		SequenceFlags:       new(uint32(flagCleared)),
		TracePacketDefaults: &protos.TracePacketDefaults{TimestampClockId: new(uint32(clockDelta))},
		ClockSnapshot: &protos.ClockSnapshot{Clocks: []*protos.ClockSnapshot_Clock{
			{ClockId: new(uint32(clockBoottime)), Timestamp: now},
			{ClockId: new(uint32(clockDelta)), Timestamp: now, IsIncremental: new(true)},
		}},
	})
}

// appendPacket encodes one of the rare packets, which are not worth doing by hand.
func (s *sequence) appendPacket(b []byte, p *protos.TracePacket) []byte {
	p.TrustedPacketSequenceId = new(uint32(s.id))
	encoded, _ := proto.Marshal(p) // proto2 with no required field cannot fail
	return wire.Bytes(b, tracePacket, encoded)
}

func (s *sequence) intern(t *table, text string) uint64 {
	id, ok := t.ids[text]
	if !ok {
		id = uint64(len(t.ids) + 1)
		t.ids[strings.Clone(text)] = id // or the table would pin the text's whole arena
		s.internedBytes += len(text) + 64
		entry := wire.Bytes(wire.Varint(nil, internedID, id), internedText, wire.Valid(text))
		s.interned = wire.Bytes(s.interned, t.field, entry)
	}
	return id
}

// begin starts a slice or an instant.
func (s *sequence) begin(typ, track uint64, category, name string) {
	if s.internedBytes > maxInternedBytes {
		s.reset()
	}
	b := wire.Varint(wire.Varint(s.event[:0], eventType, typ), eventTrack, track)
	b = wire.Varint(b, eventCategory, s.intern(&s.categories, category))
	s.event = wire.Varint(b, eventName, s.intern(&s.names, name))
}

// end starts the end of the innermost slice on a track.
func (s *sequence) end(track uint64) {
	s.event = wire.Varint(wire.Varint(s.event[:0], eventType, typeEnd), eventTrack, track)
}

// sharedArgs adds arguments that other events have too, and so encodes them once.
func (s *sequence) sharedArgs(args event.Args) {
	if encoded, ok := s.args[args]; ok || args == "" {
		s.event = append(s.event, encoded...)
		return
	}
	start := len(s.event)
	for a := range args.All() {
		if a.Type == event.Text {
			s.textArg(a.Key, a.Text)
		} else {
			s.arg(&a)
		}
	}
	s.args[event.Args(strings.Clone(string(args)))] = append([]byte(nil), s.event[start:]...)
	s.internedBytes += len(args) + len(s.event) - start + 64
}

// arg adds an argument without interning its value.
func (s *sequence) arg(a *event.Arg) {
	switch a.Type {
	case event.Int:
		s.intArg(a.Key, a.Int)
	case event.Float:
		s.endArg(wire.Fixed64(s.beginArg(a.Key), argFloat, math.Float64bits(a.Float)))
	default:
		s.endArg(wire.Bytes(s.beginArg(a.Key), argText, wire.Valid(a.Text)))
	}
}

func (s *sequence) intArg(key string, v int64) {
	s.endArg(wire.Varint(s.beginArg(key), argInt, uint64(v)))
}

func (s *sequence) textArg(key, text string) {
	s.endArg(wire.Varint(s.beginArg(key), argInterned, s.intern(&s.values, text)))
}

func (s *sequence) beginArg(key string) []byte {
	return wire.Varint(s.scratch[:0], argKey, s.intern(&s.keys, key))
}

func (s *sequence) endArg(arg []byte) {
	s.scratch, s.event = arg, wire.Bytes(s.event, eventArg, arg)
}

// flow puts one end of an arrow on the event.
func (s *sequence) flow(field, id uint64) { s.event = wire.Fixed64(s.event, field, id) }

// write finishes the event. Its time is a step of the running clock, unless that
// step would be backwards.
func (s *sequence) write(at event.Time) {
	if at < s.clock {
		s.writeAside(at)
		return
	}
	s.finish(wire.Varint(s.scratch[:0], packetTimestamp, uint64(at-s.clock)))
	s.clock = at
}

// writeAside finishes the event with an absolute time, and leaves the running
// clock alone.
func (s *sequence) writeAside(at event.Time) {
	s.finish(wire.Varint(wire.Varint(s.scratch[:0], packetTimestamp, uint64(at)), packetClock, clockBoottime))
}

func (s *sequence) finish(packet []byte) {
	packet = wire.Varint(wire.Varint(packet, packetSequence, s.id), packetFlags, flagNeedsState)
	if len(s.interned) > 0 {
		packet, s.interned = wire.Bytes(packet, packetInterned, s.interned), s.interned[:0]
	}
	s.scratch = wire.Bytes(packet, packetEvent, s.event)
	s.out.packets = wire.Bytes(s.out.packets, tracePacket, s.scratch)
	s.out.endPacket()
}
