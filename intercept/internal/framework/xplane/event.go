package xplane

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A record is an XEvent.
type record struct {
	metadataID       uint64
	offset, duration int64 // in picoseconds
	isTotal          bool  // it sums up many events, and has no time
	stats            [][]byte
}

// decode reports whether the event is whole.
func (rec *record) decode(encoded []byte) bool {
	*rec = record{stats: rec.stats[:0]}
	r := wire.Read(encoded)
	for r.Next() {
		switch r.Number {
		case eventMetadataID:
			rec.metadataID = r.Value
		case eventOffset:
			rec.offset = int64(r.Value)
		case eventDuration:
			rec.duration = int64(r.Value)
		case eventOccurrences:
			rec.isTotal = true
		case eventStat:
			rec.stats = append(rec.stats, r.Bytes)
		}
	}
	return !r.Broken
}

// readEvent adds the event that is m's current field.
func (r *reader) readEvent(l *line, m *message) {
	defer r.w.DropArgs()
	if m.content.size() > maxValueBytes || !r.record.decode(m.bytes()) {
		r.damage(m.content.from)
		return
	}
	if l.role == foreign || r.record.isTotal {
		r.leaveOut(l)
		return
	}
	s, ok := r.span(l)
	switch {
	case !ok:
		r.damage(m.content.from)
	case l.isGPU():
		r.addDeviceEvent(l, &s)
	default:
		r.addHostEvent(l, &s)
	}
}

// span returns the current record with its name and times, and collects its arguments. It
// returns false if those are too large.
func (r *reader) span(l *line) (s xla.Span, ok bool) {
	const picosecondsPerNS = 1000
	s.Start = l.start + event.Time(r.record.offset/picosecondsPerNS)
	s.End = s.Start + event.Time((r.record.offset%picosecondsPerNS+r.record.duration)/picosecondsPerNS)
	shared := l.events.get(r.record.metadataID)
	if shared == nil {
		r.w.Problem(emit.Unnamed, 1, r.file.Name)
		shared = &metadata{name: "unknown"}
	}
	s.Name = cmp.Or(shared.displayName, shared.name)
	if shared.displayName != "" {
		r.w.Args.Text("long_name", shared.name)
	}
	for _, stats := range [...][][]byte{shared.stats, r.record.stats} {
		for _, stat := range stats {
			// Stats such as _pt and _c only tie XLA's own records together.
			if key, value, ok := l.decodeStat(stat); ok && key[0] != '_' {
				s.AddStat(r.w, key, value)
			}
			if len(r.w.Args)+len(r.w.Extra) > maxValueBytes {
				return s, false
			}
		}
	}
	return s, true
}

func (r *reader) addDeviceEvent(l *line, s *xla.Span) {
	isWork := s.SetDeviceKind()
	switch {
	case isWork:
		s.Name = strings.TrimSuffix(s.Name, ".kd") // of AMD's kernel descriptors
		r.add(l.ownTrack(), &s.Event)
	case l.role == overhead:
		s.Kind = event.Overhead
		r.add(l.process.Profiler(), &s.Event)
	default:
		r.leaveOut(l)
	}
}

func (r *reader) addHostEvent(l *line, s *xla.Span) {
	s.SetHostKind()
	switch {
	case l.role == markers:
		s.Correlation = 0
		r.w.NameRange(&s.Event, []byte(strings.TrimPrefix(s.Name, "NVTX:")))
	case s.Name == "MemoryAllocation", s.Name == "MemoryDeallocation":
		r.describeMemory(&s.Event)
	case s.Kind == event.Call:
		r.vendor = xla.Vendor(r.vendor, s.Name)
	}
	r.add(l.ownTrack(), &s.Event)
	if l.role == calls && s.Kind == event.Call {
		r.addOperator(&s.Event)
	}
}

// addOperator puts an operator around a call that names one, but whose thread has none. That is so
// on ROCm, where the profiler and the framework number the same thread differently.
func (r *reader) addOperator(call *event.Event) {
	name, isXLAs := call.Args.Get("hlo_op")
	if !isXLAs {
		name, _ = call.Args.Get("tf_op")
		name.Text = name.Text[strings.LastIndex(name.Text, ":")+1:] // the type in "dense/MatMul:MatMul"
	}
	if name.Text == "" {
		return
	}
	if module, ok := call.Args.Get("hlo_module"); ok {
		r.w.Args.Add(module)
	}
	r.add(call.Track, &event.Event{Kind: event.Op, Name: name.Text, Start: call.Start, End: call.End})
}

func (r *reader) add(track *event.Track, e *event.Event) {
	e.Track = track
	r.w.Add(e)
	r.events++
	if e.Start >= xla.Year2001 {
		r.hasUnixTimes = true
	}
}

func (r *reader) leaveOut(l *line) {
	if l.place == "" {
		l.place = fmt.Sprintf("%s: %.40q of %.40q", r.file.Name, l.title, l.name)
	}
	r.w.Problem(emit.Unsupported, 1, l.place)
}

func (r *reader) damage(offset int64) {
	if r.firstDamage == "" {
		r.firstDamage = fmt.Sprintf("byte %d", offset)
	}
	r.w.Problem(emit.Damaged, 1, r.file.Name+", "+r.firstDamage)
}
