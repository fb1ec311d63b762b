// Package jax reads the trace.json.gz that the profiler of JAX and XLA writes.
//
// Its records have no category. A record's kind follows from the names of its process
// and thread, which metadata records give, as a rule before the events. The rows that
// XLA derives from a GPU's streams are left out; everything else that is left out is counted.
package jax

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/pipeline/event"
)

// lastDevicePID tells devices from the host where a name is missing.
const lastDevicePID = 500

// maxWaiting bounds the spans that are held for a name that may yet come.
const maxWaiting = 100_000

var capped = event.Problem{
	Name: "capped_traces",
	Help: "JAX stopped writing at its limit of events, so the trace lacks its end; use the xplane.pb beside it",
}

var layout = jsonscan.Layout{RootKeys: []string{"traceEvents"}, RecordKey: "ph"}

var (
	xlaWords   = regexp.MustCompile(`"(/device:GPU:\d+|/host:CPU|highres-ticks|hlo_module)"`)
	kinetoKeys = regexp.MustCompile(`"(cat|schemaVersion|deviceProperties|distributedInfo)"\s*:`)
)

// Is reports whether a file that starts with head is such a trace.
func Is(head []byte) bool {
	if jsonscan.NewCursor(head).Peek() != '{' || !bytes.Contains(head, []byte(`"traceEvents"`)) {
		return false
	}
	return !kinetoKeys.Match(head) && xlaWords.Match(head)
}

// A row is one thread of the file, which on a device need not be a stream.
type row struct{ pid, tid int64 }

// A file is what is known of the whole trace so far.
type file struct {
	name    string
	w       *emit.Writer
	process *event.Process

	planes  map[int64]string // the names of the file's processes, which XLA calls planes
	rows    map[row]string   // the names of their threads
	tracks  map[row]*event.Track
	waiting []span // for the name of their plane or row
	spans   int    // how many have been read
	vendor  string

	hasGPU      bool
	otherDevice string // the plane of a device that is no GPU, if one has spans
}

// Read reads a trace.
func Read(ctx context.Context, in *input.File, w *emit.Writer) error {
	content, err := in.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	f := &file{
		name:    in.Name,
		w:       w,
		process: &event.Process{Saved: in.Modified},
		planes:  map[int64]string{},
		rows:    map[row]string{},
		tracks:  map[row]*event.Track{},
	}
	s := jsonscan.NewStream(content)
	s.Recover(layout, w.Harms(in.Name))
	var listed bool
	err = s.Object(func(key string) error {
		if key != "traceEvents" {
			return s.Skip()
		}
		listed = true
		return s.Records(func() jsonscan.Parser { return &parser{file: f, w: w.Fork()} })
	})
	if err != nil {
		return err
	}
	if err := s.End(); err != nil {
		return err
	}
	if !listed {
		return errors.New(`there is no "traceEvents" list; profile the program again`)
	}
	if f.spans == 1_000_000 || f.spans == 5_000_000 { // the limits of older and newer releases
		w.Problem(capped, 1, f.name)
	}
	err = f.emitWaiting()
	f.nameTracks()
	if err == nil && f.otherDevice != "" && !f.hasGPU {
		f.process.Withdrawn = true
		return xla.OtherDevice(f.otherDevice)
	}
	return err
}

// add emits s, or holds it until its row has a name.
func (f *file) add(s *span) error {
	f.spans++
	plane, named := f.planes[s.pid]
	if named && !strings.HasPrefix(plane, xla.HostPlane) {
		_, named = f.rows[s.row]
	}
	if named {
		return f.emit(s)
	}
	f.waiting = append(f.waiting, *s)
	if len(f.waiting) < maxWaiting {
		return nil
	}
	return f.emitWaiting()
}

func (f *file) emitWaiting() error {
	for i := range f.waiting {
		if err := f.emit(&f.waiting[i]); err != nil {
			return err
		}
	}
	f.waiting = f.waiting[:0]
	return nil
}

// emit gives s its kind and track, by the names of its plane and row, and emits it.
func (f *file) emit(s *span) error {
	plane, named := f.planes[s.pid]
	_, number, onGPU := strings.Cut(plane, xla.GPUPlane)
	onHost := strings.HasPrefix(plane, xla.HostPlane)
	title, titled := f.rows[s.row]
	stream, isStream := strings.CutPrefix(title, xla.StreamLine)
	numberedAsDevice := 0 < s.pid && s.pid <= lastDevicePID
	switch {
	case onGPU, isStream && !onHost, !named && numberedAsDevice:
		if !isStream && s.tid >= xla.FirstDerivedLine {
			return nil // XLA's ops, modules and steps, drawn again over the same kernels
		}
		if !isStream && titled && s.Correlation == 0 { // nothing says that it is work
			f.w.Problem(emit.Unsupported, 1, fmt.Sprintf("%s: %.40q", f.name, title))
			return nil
		}
		if f.tracks[s.row] == nil {
			device := f.process.Device(int(xla.LeadingInt(number, s.pid-1)))
			f.tracks[s.row] = device.Track(event.Stream, xla.LeadingInt(stream, s.tid))
		}
		f.hasGPU = true
		s.SetDeviceKind()
	case !named, onHost:
		if f.tracks[s.row] == nil {
			f.tracks[s.row] = f.process.Thread(s.tid)
		}
		s.SetHostKind()
		if s.Kind == event.Call {
			f.vendor = xla.Vendor(f.vendor, s.Name)
		}
	default:
		if strings.Contains(plane, xla.DevicePlane) {
			f.otherDevice = max(f.otherDevice, plane)
		}
		f.w.Problem(emit.Unsupported, 1, fmt.Sprintf("%s: %.40q", f.name, plane))
		return nil
	}
	if s.Start >= xla.Year2001 {
		f.process.WallClock = true
	}
	s.Track = f.tracks[s.row]
	return f.w.Emit(&s.Event)
}

// nameTracks names each track after its row: "Stream #14(Compute)" gives "Compute", and
// "worker/888" gives "worker".
func (f *file) nameTracks() {
	for r, t := range f.tracks {
		name := strings.TrimSuffix(f.rows[r], "/"+strconv.FormatInt(r.tid, 10))
		if t.Device != nil {
			name = xla.StreamName(name)
			t.Device.Vendor = f.vendor
		}
		t.Name = max(t.Name, name) // rows may share a track, and the map's order must not decide
	}
}
