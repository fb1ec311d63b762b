package nsys

import (
	"cmp"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A globalID packs, from the top, a machine (8 bits of hardware and 8 of virtual
// machine), a process id and a thread id. A process's has thread 0.
type globalID int64

// A processKey is a globalID without its thread.
type processKey int64

const idBits = 24

func (id globalID) thread() int64       { return int64(id) & (1<<idBits - 1) }
func (id globalID) process() processKey { return processKey(id >> idBits) }
func (k processKey) pid() int64         { return int64(k) & (1<<idBits - 1) }
func (k processKey) machine() int64     { return int64(k) >> idBits }

// A deviceKey is a GPU by the ordinal that CUDA gave it in one process.
type deviceKey struct {
	process processKey
	ordinal int64
}

func (k deviceKey) compare(other deviceKey) int {
	return cmp.Or(cmp.Compare(k.process, other.process), cmp.Compare(k.ordinal, other.ordinal))
}

type gpuTrackKey struct {
	deviceKey
	kind event.TrackKind
	id   int64
}

func (r *reader) process(key processKey) *event.Process {
	p := r.processes[key]
	if p == nil {
		p = &event.Process{PID: key.pid(), Saved: r.file.Modified}
		r.processes[key] = p
	}
	return p
}

func (r *reader) thread(id globalID) *event.Track {
	t := r.threads[id]
	if t == nil {
		t = r.process(id.process()).Thread(id.thread())
		r.threads[id] = t
	}
	return t
}

func (r *reader) gpuTrack(device deviceKey, kind event.TrackKind, id int64) *event.Track {
	key := gpuTrackKey{deviceKey: device, kind: kind, id: id}
	t := r.gpuTracks[key]
	if t == nil {
		t = r.process(device.process).Device(int(device.ordinal)).Track(kind, id)
		t.Device.Vendor = "NVIDIA"
		r.gpuTracks[key] = t
	}
	return t
}

// The tables below describe whole machines, so each step keeps only what concerns the
// processes and tracks that have events. Each sorts its rows, so that where two rows
// disagree, the order of the file does not decide.

func (r *reader) readEpoch() error {
	q := r.db.Select("TARGET_INFO_SESSION_START_TIME")
	start := q.Compute("min(%v)", q.Column("utcEpochNs"))
	return q.Each(func() error {
		r.epoch = event.Time(start.Int())
		return nil
	})
}

// readClock gives the processes the epoch, unless "nsys export --ts-normalize" has
// already added it to every time.
func (r *reader) readClock() (err error) {
	normalized := false
	for _, table := range []string{"META_DATA_EXPORT", "EXPORT_META_DATA"} {
		q := r.db.Select(table)
		value := q.Column("value")
		q.Where("%v = 'EXPORT_PARAM_TIME_NORMALIZE'", q.Column("name"))
		err = cmp.Or(err, q.Each(func() error {
			normalized = normalized || strings.EqualFold(value.Text(), "true")
			return nil
		}))
	}
	for _, p := range r.processes {
		p.WallClock = normalized || r.epoch > 0
		if !normalized {
			p.Epoch = max(r.epoch, 0)
		}
	}
	return err
}

func (r *reader) nameProcesses() error {
	q := r.db.Select("PROCESSES")
	id := q.Column("globalPid")
	name := q.Column("name")
	q.OrderBy(name)
	return q.Each(func() error {
		if p := r.processes[globalID(id.Int()).process()]; p != nil && p.Name == "" {
			p.Name = name.Text()
		}
		return nil
	})
}

// nameHosts reads one row for each machine from a table that also holds the
// environment, which must reach no output.
func (r *reader) nameHosts() error {
	q := r.db.Select("TARGET_INFO_SYSTEM_ENV")
	machine := q.Column("globalVid")
	host := q.Column("value")
	q.Where("%v = 'Hostname'", q.Column("name"))
	q.OrderBy(host)
	hosts := map[int64]string{}
	err := q.Each(func() error {
		hosts[globalID(machine.Int()).process().machine()] = host.Text()
		return nil
	})
	for key, p := range r.processes {
		p.Host = hosts[key.machine()]
	}
	return err
}

func (r *reader) readRanks() error {
	q := r.db.Select("MPI_RANKS")
	thread := q.Column("globalTid")
	rank := q.Column("rank")
	q.Where("%v >= 0", rank)
	q.OrderBy(rank)
	return q.Each(func() error {
		if p := r.processes[globalID(thread.Int()).process()]; p != nil && !p.Ranked {
			p.Rank, p.Ranked = int(rank.Int()), true
		}
		return nil
	})
}

// nameThreads keeps the names that NVTX gave, and otherwise takes the one with
// the lowest priority number: the system's own names have the highest.
func (r *reader) nameThreads() error {
	q := r.db.Select("ThreadNames")
	thread := q.Column("globalTid")
	name := q.Column("nameId")
	q.OrderBy(q.Column("priority"), name)
	return q.Each(func() error {
		if t := r.threads[globalID(thread.Int())]; t != nil && t.Name == "" {
			t.Name, _ = r.strings.At(name)
		}
		return nil
	})
}

func (r *reader) nameStreams() error {
	q := r.db.Select("TARGET_INFO_NVTX_CUDA_STREAM")
	hardware := q.Column("hwId")
	vm := q.Column("vmId")
	pid := q.Column("processId")
	ordinal := q.Column("deviceId")
	stream := q.Column("streamId")
	name := q.Column("name")
	q.OrderBy(name)
	return q.Each(func() error {
		machine := hardware.Int()<<8 | vm.Int()
		device := deviceKey{process: processKey(machine<<idBits | pid.Int()), ordinal: ordinal.Int()}
		if t := r.gpuTracks[gpuTrackKey{deviceKey: device, kind: event.Stream, id: stream.Int()}]; t != nil {
			t.Name = name.Text()
		}
		return nil
	})
}
