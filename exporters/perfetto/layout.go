package perfetto

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/protos"
)

// A role says which of a track's rows a slice goes on.
type role int

const (
	own             role = iota // the track's main row
	projectedRanges             // under a stream: where each range's work ran
	waits                       // under a stream; on its main row they would overlap its kernels
	pythonFrames                // under a thread; they do not nest with its ranges
	allocations                 // their markers would cover operators and copies
	longRanges                  // of a live trace; written when they end, long after what is inside them
	unendedRanges               // in a file that ends before they do
	instructions                // under a wave; they overlap its states, and one another
	shaderData                  // under a wave
	roles                       // the number of roles
)

var roleSuffixes = [roles]string{
	projectedRanges: " ranges",
	waits:           " waits",
	pythonFrames:    " Python",
	allocations:     " memory",
	longRanges:      " long ranges",
	unendedRanges:   " open ranges",
	instructions:    " ISA",
	shaderData:      " data",
}

// A layout describes one process's tracks as they come into use:
//
//	process
//	  thread
//	    its Python frames, its allocations
//	  GPU
//	    stream, its ranges, its waits
//	    shader engine, compute unit, SIMD
//	      wave with its states, its instructions
type layout struct {
	file     *file
	seq      *sequence
	uuid     uint64
	pid      int32
	ids      map[int64]int32 // from a true pid or tid to the one written
	rows     map[*event.Track]*[roles]*row
	threads  map[*event.Track]uint64
	devices  map[*event.Device]uint64
	parts    map[*event.Track]uint64
	critical *row

	// Successive events are often on one track, so its rows are cached.
	lastTrack *event.Track
	lastRows  *[roles]*row
}

func (f *file) newLayout(s *sequence, p *event.Process) layout {
	l := layout{
		file:    f,
		seq:     s,
		ids:     map[int64]int32{},
		rows:    map[*event.Track]*[roles]*row{},
		threads: map[*event.Track]uint64{},
		devices: map[*event.Device]uint64{},
		parts:   map[*event.Track]uint64{},
	}
	maps.Copy(l.ids, f.reservedIDs)
	l.pid = l.osID(p.PID)
	name := withTrueID(processName(p), "pid", p.PID, l.pid)
	l.uuid = f.track(s, &protos.TrackDescriptor{
		Process:         &protos.ProcessDescriptor{Pid: &l.pid, ProcessName: &name},
		KernspanProcess: storedProcess(p),
	})
	return l
}

func (l *layout) rowOf(e *event.Event) *row {
	switch {
	case e.Kind == event.Python:
		return l.row(e.Track, pythonFrames)
	case e.Kind == event.Memory:
		return l.row(e.Track, allocations)
	case e.Kind == event.Sync && e.Track.Kind != event.Waits:
		return l.row(e.Track, waits)
	case e.Kind == event.Instruction:
		return l.row(e.Track, instructions)
	case e.Kind == event.ShaderData:
		return l.row(e.Track, shaderData)
	}
	return l.row(e.Track, own)
}

func (l *layout) row(t *event.Track, as role) *row {
	if t != l.lastTrack {
		if l.rows[t] == nil {
			l.rows[t] = new([roles]*row)
		}
		l.lastTrack = t
		l.lastRows = l.rows[t]
	}
	rows := l.lastRows
	if rows[as] == nil {
		rows[as] = &row{
			nests:   nests(t, as),
			newLane: func(n int) uint64 { return l.newLane(t, as, n) },
		}
	}
	return rows[as]
}

// nests reports whether the slices of a row may lie inside one another. On a GPU only
// ranges do, and a wave with its states.
func nests(t *event.Track, as role) bool {
	if t.Device == nil || as == projectedRanges {
		return true
	}
	return t.Kind == event.Hardware && as == own
}

// criticalRow returns the row for the GPU work on the process's critical path.
func (l *layout) criticalRow() *row {
	if l.critical == nil {
		l.critical = &row{newLane: func(int) uint64 {
			return l.file.track(l.seq, &protos.TrackDescriptor{Name: new("Critical path"), ParentUuid: &l.uuid})
		}}
	}
	return l.critical
}

// newLane describes a row's nth lane. Perfetto draws siblings of one name as one track.
func (l *layout) newLane(t *event.Track, as role, n int) uint64 {
	name := rowName(t, as)
	switch {
	case t.Kind == event.Hardware:
		path := t.Path()
		parentPath := path[:max(len(path)-1, 0)]
		parent := l.part(t.Device, parentPath)
		rank := lastStep(path)*int32(roles) + int32(as)
		return l.describe(t, parent, fmt.Sprintf("GPU %d %s", t.Device.ID, name), rank)
	case t.Device != nil:
		// Older viewers show no groups, so every row names its GPU.
		return l.describe(t, l.device(t.Device), shortName(t.Device)+" "+name, gpuRowRank(t, as))
	case t.Kind == event.Profiler:
		return l.describe(t, l.uuid, "Profiler overhead", 0)
	case as != own:
		return l.describe(t, l.thread(t), name, 0)
	case n > 0:
		return l.describe(t, l.thread(t), name+" overlapping", 0)
	}
	return l.thread(t)
}

// kindRankShift puts a track's kind in the top bits of its rank among a GPU's rows.
const kindRankShift = 26

// gpuRowRank orders a GPU's rows by their track's kind, then its id, then their role.
func gpuRowRank(t *event.Track, as role) int32 {
	id := min(max(t.ID, 0), 1<<24-1)
	return int32(int64(t.Kind)<<kindRankShift + id<<2 + int64(as))
}

func (l *layout) thread(t *event.Track) uint64 {
	if l.threads[t] == 0 {
		tid := l.osID(t.ID)
		name := withTrueID(cmp.Or(t.Name, "thread"), "tid", t.ID, tid)
		l.threads[t] = l.file.track(l.seq, &protos.TrackDescriptor{
			ParentUuid:    &l.uuid,
			Thread:        &protos.ThreadDescriptor{Pid: &l.pid, Tid: &tid, ThreadName: &name},
			KernspanTrack: storedTrack(t),
		})
	}
	return l.threads[t]
}

func (l *layout) device(d *event.Device) uint64 {
	if l.devices[d] == 0 {
		l.devices[d] = l.file.track(l.seq, &protos.TrackDescriptor{
			ParentUuid:    &l.uuid,
			Name:          new(wire.Valid(fullName(d))),
			ChildOrdering: protos.TrackDescriptor_EXPLICIT.Enum(),
			KernspanGpu:   describeGPU(d),
		})
	}
	return l.devices[d]
}

// part returns the group of a shader engine, a compute unit or a SIMD, or for an
// empty path that of the GPU.
func (l *layout) part(d *event.Device, path []int) uint64 {
	if len(path) == 0 {
		return l.device(d)
	}
	t := d.Part(path...)
	if l.parts[t] == 0 {
		rank := lastStep(path)
		if len(path) == 1 { // right below the streams
			rank += int32(event.Hardware) << kindRankShift
		}
		parent := l.part(d, path[:len(path)-1])
		l.parts[t] = l.file.track(l.seq, &protos.TrackDescriptor{
			Name:             new(t.String()),
			ParentUuid:       &parent,
			SiblingOrderRank: &rank,
			ChildOrdering:    protos.TrackDescriptor_EXPLICIT.Enum(),
		})
	}
	return l.parts[t]
}

func lastStep(path []int) int32 {
	if len(path) == 0 {
		return 0
	}
	return int32(path[len(path)-1])
}

// describe describes a lane of t.
func (l *layout) describe(t *event.Track, parent uint64, name string, rank int32) uint64 {
	return l.file.track(l.seq, &protos.TrackDescriptor{
		Name:             new(wire.Valid(name)),
		ParentUuid:       &parent,
		SiblingOrderRank: &rank,
		KernspanTrack:    storedTrack(t),
	})
}

// storedProcess and storedTrack return what kernspan needs to read the file back.
func storedProcess(p *event.Process) *protos.KernspanProcess {
	stored := &protos.KernspanProcess{
		Pid:       &p.PID,
		Name:      &p.Name,
		Host:      &p.Host,
		WallClock: &p.WallClock,
		Digest:    &p.Digest,
	}
	if p.Ranked {
		stored.Rank = new(int64(p.Rank))
	}
	for _, w := range p.Windows {
		window := &protos.KernspanWindow{StartNs: new(int64(w.Start)), EndNs: new(int64(w.End))}
		stored.Windows = append(stored.Windows, window)
	}
	if !p.WallClock && !p.Saved.IsZero() { // the OTLP exporter dates such a process by it
		stored.SavedUnixNs = new(p.Saved.UnixNano())
	}
	return stored
}

func storedTrack(t *event.Track) *protos.KernspanTrack {
	stored := &protos.KernspanTrack{Kind: new(uint32(t.Kind)), Id: &t.ID, Name: &t.Name}
	if t.Device != nil {
		stored.Gpu = new(int64(t.Device.ID))
	}
	return stored
}

// describeGPU returns what our own reader needs to know of a device.
func describeGPU(d *event.Device) *protos.KernspanGpu {
	gpu := &protos.KernspanGpu{Id: new(int64(d.ID)), Name: &d.Name, Vendor: &d.Vendor}
	if d.Architecture != "" || d.Units != 0 || d.MemoryBytes != 0 {
		gpu.Architecture = &d.Architecture
		gpu.Units = new(int64(d.Units))
		gpu.MemoryBytes = &d.MemoryBytes
	}
	if d.UUID != "" || d.PCIAddress != "" {
		gpu.Uuid = &d.UUID
		gpu.PciAddress = &d.PCIAddress
	}
	return gpu
}
