package stored

import (
	"encoding/json"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/protos"
)

// describingPacket reads the start of a sequence, the description of a track or a thread
// trace's totals. These are few, so it can afford to unmarshal them.
func (d *decoder) describingPacket(s *sequence, message []byte) error {
	var packet protos.TracePacket
	if err := proto.Unmarshal(message, &packet); err != nil {
		return err
	}
	if clocks := packet.GetClockSnapshot().GetClocks(); len(clocks) > 0 {
		s.tables = newTables()
		s.clock = event.Time(clocks[0].GetTimestamp())
	}
	p := s.process
	descriptor := packet.GetTrackDescriptor()
	if process := descriptor.GetKernspanProcess(); process != nil {
		describeProcess(p, process)
	}
	if totals := packet.GetKernspanThreadTrace(); totals != nil {
		return addThreadTrace(p, totals)
	}
	if gpu := descriptor.GetKernspanGpu(); gpu != nil {
		device := p.Device(int(gpu.GetId()))
		device.Name = gpu.GetName()
		device.Vendor = gpu.GetVendor()
		device.Architecture = gpu.GetArchitecture()
		device.Units = int(gpu.GetUnits())
		device.MemoryBytes = gpu.GetMemoryBytes()
		device.UUID = gpu.GetUuid()
		device.PCIAddress = gpu.GetPciAddress()
	}
	if track := descriptor.GetKernspanTrack(); track != nil {
		return d.addLane(s, descriptor.GetUuid(), track)
	}
	return nil
}

func describeProcess(p *event.Process, stored *protos.KernspanProcess) {
	p.PID = stored.GetPid()
	p.Name = stored.GetName()
	p.Host = stored.GetHost()
	p.WallClock = stored.GetWallClock()
	p.Digest = stored.GetDigest()
	p.Rank = int(stored.GetRank())
	p.Ranked = stored.Rank != nil
	p.Windows = nil
	for _, w := range stored.GetWindows() {
		p.Windows = append(p.Windows, event.Window{Start: event.Time(w.GetStartNs()), End: event.Time(w.GetEndNs())})
	}
	if stored.SavedUnixNs != nil {
		p.Saved = time.Unix(0, stored.GetSavedUnixNs())
	}
}

func (d *decoder) addLane(s *sequence, uuid uint64, stored *protos.KernspanTrack) error {
	p := s.process
	var track *event.Track
	switch kind := event.TrackKind(stored.GetKind()); kind {
	case event.Thread:
		track = p.Thread(stored.GetId())
	case event.Profiler:
		track = p.Profiler()
	case event.Stream, event.Queue, event.Transfers, event.Migrations, event.Waits, event.Samples, event.Hardware,
		event.Gauges:
		track = p.Device(int(stored.GetGpu())).Track(kind, stored.GetId())
	default:
		return errBroken
	}
	track.Name = stored.GetName()
	d.lanes.add(uuid, &lane{sequence: s, track: track})
	return nil
}

func addThreadTrace(p *event.Process, stored *protos.KernspanThreadTrace) error {
	t := new(event.ThreadTrace)
	if err := json.Unmarshal(stored.GetJson(), t); err != nil {
		return err
	}
	for _, c := range t.Code {
		for i := range c.Awaited {
			if i < 0 || i >= len(t.Code) {
				return errBroken
			}
		}
	}
	if p.ThreadTraces == nil {
		p.ThreadTraces = map[int64]*event.ThreadTrace{}
	}
	p.ThreadTraces[stored.GetDispatchId()] = t
	return nil
}
