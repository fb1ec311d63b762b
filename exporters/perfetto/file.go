package perfetto

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/semantics"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/protos"
)

// never is later than every event.
const never = event.Time(math.MaxInt64)

// A file is the state that all processes share.
type file struct {
	lines semantics.UserLines

	trace     *event.Trace
	out       *output
	processes map[*event.Process]*process
	osIDs     *idSpace
	critical  func(process int, id event.ID) bool // nil unless a critical path is marked
	start     event.Time                          // of the first slice; a filter may put it long after the trace's

	shortNames bool // for the kernels on their streams; the overview always has them
	shortener  shortener

	overview    *overview // nil if there is none
	hasOverview bool      // its group has been described

	// The last id given out of each sort.
	sequences uint64
	tracks    uint64
	flows     uint64

	// trackStep is the distance between successive uuids. Each section starts at its own index and
	// steps past those of all the others, so no two share a uuid.
	trackStep uint64

	// reservedIDs are the pid and tids that were claimed for a section before it began.
	reservedIDs map[int64]int32

	problemTrack uint64
	reported     map[string]int64 // the problem counts that a Recorder's earlier files hold

	descriptors *descriptors // nil except in a Recorder
}

func newFile(trace *event.Trace) *file {
	return &file{
		trace:     trace,
		osIDs:     new(idSpace),
		trackStep: 1,
		processes: map[*event.Process]*process{},
		start:     never,
		reported:  map[string]int64{},
	}
}

// addAll adds batches until they end, or the output fails.
func (f *file) addAll(batches iter.Seq[*event.Batch]) {
	for b := range batches {
		f.add(b)
		if f.out.failed() {
			return
		}
	}
}

func (f *file) add(b *event.Batch) {
	p := f.processes[b.Process]
	if p == nil {
		p = f.newProcess(b.Process)
		f.processes[b.Process] = p
	}
	for i := range b.Events {
		f.start = min(f.start, b.Events[i].Start)
		p.add(&b.Events[i])
	}
	if b.Last {
		p.timeline.advance(never)
		p.endCounters()
		if !f.trace.Live {
			p.reset() // so that a reader of thousands of ranks can free their strings
		}
		delete(f.processes, b.Process)
		if f.descriptors != nil {
			f.descriptors.end(p)
		}
	}
	if b.Flush {
		p.timeline.writeOpenEnds()
		f.out.flush()
	}
}

// inOrder returns the processes that have not ended.
func (f *file) inOrder() []*process {
	return slices.SortedFunc(maps.Values(f.processes), func(p, q *process) int { return cmp.Compare(p.id, q.id) })
}

// writeOpenEnds writes the end of every slice that has begun.
func (f *file) writeOpenEnds() {
	for _, p := range f.inOrder() {
		p.timeline.writeOpenEnds()
	}
}

// track gives a descriptor the next uuid, writes it, and returns the uuid.
func (f *file) track(s *sequence, d *protos.TrackDescriptor) (uuid uint64) {
	f.tracks += f.trackStep
	d.Uuid = new(f.tracks)
	f.describe(s, d)
	return f.tracks
}

func (f *file) describe(s *sequence, d *protos.TrackDescriptor) {
	packet := s.appendPacket(nil, &protos.TracePacket{TrackDescriptor: d})
	if f.descriptors != nil {
		f.descriptors.add(s, packet)
	}
	// A segment may be dropped, so it holds no descriptors.
	if !f.out.inMemory() {
		f.out.packets = append(f.out.packets, packet...)
	}
}

// writeProblems stores the problem counters as instants on a track of their own,
// where whoever opens the trace sees them first.
func (f *file) writeProblems() {
	var problems []event.ProblemCount
	for _, p := range f.trace.Problems.List() {
		total := p.Count
		p.Count -= f.reported[p.Name]
		f.reported[p.Name] = total
		if p.Count > 0 {
			problems = append(problems, p)
		}
	}
	if len(problems) == 0 || f.start == never {
		return
	}
	s := f.newSequence(f.start)
	if f.problemTrack == 0 {
		f.problemTrack = f.track(s, &protos.TrackDescriptor{Name: new("kernspan: problems in the input")})
	}
	for _, p := range problems {
		s.begin(pftrace.TypeInstant, f.problemTrack, pftrace.Problem, p.Name)
		s.intArg(pftrace.ProblemCount, p.Count)
		s.textArg(pftrace.ProblemHelp, p.Help)
		if p.Severity != pftrace.ImpliedSeverity(p.Problem) {
			s.intArg(pftrace.ProblemSeverity, int64(p.Severity))
		}
		s.write(f.start)
	}
}
