// Package xplane reads the xplane.pb that the profiler of JAX and TensorFlow writes.
//
// The file is one protobuf message, an XSpace, with a plane for the host and one for each
// device. A plane has lines of events, and after them the tables of metadata that give the events
// and their stats names. So the reader seeks: it indexes a plane's tables first, and then goes
// through its lines.
package xplane

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Extension ends the names that the profiler gives its files.
const Extension = ".xplane.pb"

// environmentPlane has no lines, and says when the profile began.
const environmentPlane = "Task Environment"

var warned = event.Problem{
	Name: "profiler_warnings",
	Help: "XLA's profiler logged warnings or errors, so records may be missing",
}

// Is reports whether head starts with a plane that has a name like XLA's.
func Is(head []byte) bool {
	if len(head) == 0 || uint64(head[0]) != protowire.EncodeTag(spacePlane, protowire.BytesType) {
		return false
	}
	_, lengthSize := protowire.ConsumeVarint(head[1:])
	first := wire.Read(head[1+max(lengthSize, 0):])
	if first.Next() && first.Number == planeID {
		first.Next()
	}
	startsName := func(prefix string) bool { return strings.HasPrefix(string(first.Bytes), prefix) }
	prefixes := []string{xla.HostPlane, xla.DevicePlane, environmentPlane, "#Chip"}
	return first.Number == planeName && slices.ContainsFunc(prefixes, startsName)
}

type reader struct {
	ctx  context.Context
	file *input.File
	w    *emit.Writer

	space   message
	lookups *window // for metadata, so that the events' window stays where it is
	failure error   // of reading the file
	record  record

	// A plane that names no process belongs to the first.
	first     *event.Process
	processes map[int64]*event.Process

	host         string
	epoch        event.Time
	hasUnixTimes bool
	vendor       string // by the names of calls
	events       int64
	firstDamage  string
	firstWarning string
}

// Read reads a profile.
func Read(ctx context.Context, f *input.File, w *emit.Writer) error {
	path, remove, err := f.Plain(ctx)
	if err != nil {
		return err
	}
	defer remove()
	plain, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	info, err := plain.Stat()
	if err != nil {
		return err
	}
	return readSpace(ctx, io.NewSectionReader(plain, 0, info.Size()), f, w)
}

// readSpace reads the plain content of f.
func readSpace(ctx context.Context, content *io.SectionReader, f *input.File, w *emit.Writer) error {
	r := &reader{ctx: ctx, file: f, w: w, first: new(event.Process), processes: map[int64]*event.Process{}}
	events := &window{file: content, readAhead: min(256<<10, content.Size()), failure: &r.failure}
	r.space = events.message(extent{to: content.Size()})
	r.lookups = &window{file: content, readAhead: 1 << 10, failure: &r.failure}
	err := r.read()
	return cmp.Or(r.failure, err)
}

func (r *reader) read() error {
	if err := r.checkDevices(); err != nil {
		return err
	}
	m := r.space
	for m.next() {
		switch m.number {
		case spacePlane:
			if err := r.readPlane(m.nested()); err != nil {
				return err
			}
		case spaceHostname:
			r.host = cmp.Or(r.host, m.text())
		case spaceError, spaceWarning:
			r.firstWarning = cmp.Or(r.firstWarning, human.Cut(human.Line(m.text()), 200))
			r.w.Problem(warned, 1, r.file.Name+": "+r.firstWarning)
		}
	}
	r.checkWhole(m)
	if r.events == 0 {
		return r.explainNoEvents()
	}
	r.describe(r.first)
	for _, p := range r.processes {
		r.describe(p)
	}
	r.file.SetDone(1)
	return nil
}

// checkDevices refuses a profile whose only work is on devices that are no GPUs.
func (r *reader) checkDevices() error {
	var other string
	for m := r.space; m.next(); {
		if m.number != spacePlane {
			continue
		}
		h := readPlaneHeader(m.nested())
		switch {
		case h.hasLines && h.isGPU():
			return nil
		case h.hasLines && strings.HasPrefix(h.name, xla.DevicePlane):
			other = cmp.Or(other, h.name)
		}
	}
	if other != "" {
		return xla.OtherDevice(other)
	}
	return nil
}

func (r *reader) readPlane(m message) error {
	header := readPlaneHeader(m)
	if !header.hasLines && header.name != environmentPlane {
		return nil
	}
	p, err := loadPlane(m, header, r.lookups)
	if err != nil {
		return err
	}
	r.epoch = cmp.Or(r.epoch, event.Time(p.intFact("profile_start_time")))
	p.process = r.process(p.intFact("process_id"))
	for m.next() {
		if m.number != planeLine {
			continue
		}
		if err := r.readLine(m.nested(), p); err != nil {
			return err
		}
	}
	r.checkWhole(m)
	return nil
}

func (r *reader) readLine(m message, p *plane) error {
	l := readLineHeader(m, p)
	if l.role == derived {
		return nil
	}
	for m.next() {
		if m.number != lineEvent {
			continue
		}
		r.readEvent(l, &m)
		r.file.SetDone(float64(m.content.to) / float64(r.space.rest.to))
		if err := cmp.Or(r.w.Pace(), context.Cause(r.ctx)); err != nil {
			return err
		}
	}
	r.checkWhole(m)
	return nil
}

// checkWhole counts the rest of a message that has been read as far as it can be.
func (r *reader) checkWhole(m message) {
	if m.broken {
		r.damage(m.rest.from)
	}
}

func (r *reader) process(pid int64) *event.Process {
	r.first.PID = cmp.Or(r.first.PID, pid)
	if pid == 0 || pid == r.first.PID {
		return r.first
	}
	if r.processes[pid] == nil {
		r.processes[pid] = &event.Process{PID: pid}
	}
	return r.processes[pid]
}

// describe gives p what the file says after its events.
func (r *reader) describe(p *event.Process) {
	p.Host = r.host
	p.Saved = r.file.Modified
	p.WallClock = r.hasUnixTimes || r.epoch > 0
	if !r.hasUnixTimes {
		p.Epoch = r.epoch
	}
	for track := range p.Tracks() {
		if track.Device != nil {
			track.Device.Vendor = cmp.Or(track.Device.Vendor, r.vendor)
		}
	}
}

func (r *reader) explainNoEvents() error {
	switch {
	case r.firstDamage != "":
		return emit.ForeignError(r.firstDamage + ": the file is cut short or damaged before its first whole plane " +
			"of events; copy it again, or use the trace.json.gz beside it")
	case r.firstWarning != "":
		return emit.ForeignError(fmt.Sprintf("the profile holds no events; its profiler said %q", r.firstWarning))
	}
	return emit.ForeignError("the profile holds no events; check that the program ran while it was profiled")
}
