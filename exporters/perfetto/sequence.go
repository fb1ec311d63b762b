package perfetto

import (
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kernspan/kernspan/internal/pftrace"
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

	categories, names, values table
	keys                      [pftrace.KeyClasses]table
	args                      map[event.Args][]byte // encoded
	internedBytes             int

	event, interned, scratch []byte
}

// A table interns one kind of string.
type table struct {
	field, last, step uint64
	ids               map[string]uint64
}

func newTable(field, last, step uint64) table { return table{field, last, step, map[string]uint64{}} }

func (f *file) newSequence(start event.Time) *sequence {
	f.sequences++
	s := &sequence{out: f.out, id: f.sequences, clock: start}
	s.reset()
	return s
}

// reset empties the tables and tells the reader so.
func (s *sequence) reset() {
	s.categories, s.names = newTable(pftrace.InternedCategories, 0, 1), newTable(pftrace.InternedNames, 0, 1)
	s.values = newTable(pftrace.InternedValues, 0, 1)
	for class := range s.keys {
		s.keys[class] = newTable(pftrace.InternedKeys, uint64(class), pftrace.KeyClasses)
	}
	s.args, s.internedBytes = map[event.Args][]byte{}, 0
	now := new(uint64(s.clock))
	s.out.packets = s.appendPacket(s.out.packets, &protos.TracePacket{
		SequenceFlags:       new(uint32(pftrace.FlagCleared)),
		TracePacketDefaults: &protos.TracePacketDefaults{TimestampClockId: new(uint32(pftrace.ClockDelta))},
		ClockSnapshot: &protos.ClockSnapshot{Clocks: []*protos.ClockSnapshot_Clock{
			{ClockId: new(uint32(pftrace.ClockBoottime)), Timestamp: now},
			{ClockId: new(uint32(pftrace.ClockDelta)), Timestamp: now, IsIncremental: new(true)},
		}},
	})
}

// appendPacket encodes one of the rare packets, which are not worth doing by hand.
func (s *sequence) appendPacket(b []byte, p *protos.TracePacket) []byte {
	p.TrustedPacketSequenceId = new(uint32(s.id))
	encoded, _ := proto.Marshal(p) // proto2 with no required field cannot fail
	return wire.Bytes(b, pftrace.TracePacket, encoded)
}

func (s *sequence) intern(t *table, text string) uint64 {
	id, ok := t.ids[text]
	if !ok {
		t.last += t.step
		id = t.last
		t.ids[strings.Clone(text)] = id // or the table would pin the text's whole arena
		s.internedBytes += len(text) + 64
		entry := wire.Bytes(wire.Varint(nil, pftrace.InternedID, id), pftrace.InternedText, wire.Valid(text))
		s.interned = wire.Bytes(s.interned, t.field, entry)
	}
	return id
}

// begin starts a slice or an instant.
func (s *sequence) begin(typ, track uint64, category, name string) {
	if s.internedBytes > maxInternedBytes {
		s.reset()
	}
	b := wire.Varint(wire.Varint(s.event[:0], pftrace.EventType, typ), pftrace.EventTrack, track)
	b = wire.Varint(b, pftrace.EventCategory, s.intern(&s.categories, category))
	s.event = wire.Varint(b, pftrace.EventName, s.intern(&s.names, name))
}

// end starts the end of the innermost slice on a track.
func (s *sequence) end(track uint64) {
	s.event = wire.Varint(wire.Varint(s.event[:0], pftrace.EventType, pftrace.TypeEnd), pftrace.EventTrack, track)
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
			s.endArg(wire.Varint(s.beginArg(pftrace.KeyArgs, a.Key), pftrace.ArgInterned, s.intern(&s.values, a.Text)))
		} else {
			s.arg(pftrace.KeyArgs, &a)
		}
	}
	s.args[event.Args(strings.Clone(string(args)))] = append([]byte(nil), s.event[start:]...)
	s.internedBytes += len(args) + len(s.event) - start + 64
}

// arg adds an argument without interning its value.
func (s *sequence) arg(class int, a *event.Arg) {
	switch a.Type {
	case event.Int:
		s.endArg(wire.Varint(s.beginArg(class, a.Key), pftrace.ArgInt, uint64(a.Int)))
	case event.Float:
		s.endArg(wire.Fixed64(s.beginArg(class, a.Key), pftrace.ArgFloat, math.Float64bits(a.Float)))
	default:
		s.endArg(wire.Bytes(s.beginArg(class, a.Key), pftrace.ArgText, wire.Valid(a.Text)))
	}
}

// intArg and textArg add derived arguments.
func (s *sequence) intArg(key string, v int64) {
	s.endArg(wire.Varint(s.beginArg(pftrace.KeyDerived, key), pftrace.ArgInt, uint64(v)))
}

func (s *sequence) textArg(key, text string) {
	s.endArg(wire.Varint(s.beginArg(pftrace.KeyDerived, key), pftrace.ArgInterned, s.intern(&s.values, text)))
}

func (s *sequence) beginArg(class int, key string) []byte {
	return wire.Varint(s.scratch[:0], pftrace.ArgKey, s.intern(&s.keys[class], key))
}

func (s *sequence) endArg(arg []byte) {
	s.scratch, s.event = arg, wire.Bytes(s.event, pftrace.EventArg, arg)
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
	s.finish(wire.Varint(s.scratch[:0], pftrace.PacketTimestamp, uint64(at-s.clock)))
	s.clock = at
}

// writeAside finishes the event with an absolute time, and leaves the running
// clock alone.
func (s *sequence) writeAside(at event.Time) {
	s.finish(wire.Varint(wire.Varint(s.scratch[:0], pftrace.PacketTimestamp, uint64(at)), pftrace.PacketClock, pftrace.ClockBoottime))
}

func (s *sequence) finish(packet []byte) {
	packet = wire.Varint(wire.Varint(packet, pftrace.PacketSequence, s.id), pftrace.PacketFlags, pftrace.FlagNeedsState)
	if len(s.interned) > 0 {
		packet, s.interned = wire.Bytes(packet, pftrace.PacketInterned, s.interned), s.interned[:0]
	}
	s.scratch = wire.Bytes(packet, pftrace.PacketEvent, s.event)
	s.out.packets = wire.Bytes(s.out.packets, pftrace.TracePacket, s.scratch)
	s.out.endPacket()
}
