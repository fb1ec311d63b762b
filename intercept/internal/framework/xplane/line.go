package xplane

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A role is what a line's events are.
type role int

const (
	foreign  role = iota // of a plane that is neither the host nor a GPU
	thread               // what the framework and the profiler saw on a host thread
	calls                // the calls of a thread that the profiler could not match with the framework's
	markers              // a thread's NVTX or ROCTx ranges
	work                 // a stream, or another row of a GPU
	overhead             // CUPTI's own work, and that of any stream on which it did some
	derived              // XLA's ops, modules and steps, drawn again over the kernels
)

// A line is one timeline of a plane.
type line struct {
	*plane
	id    int64
	title string
	start event.Time
	role  role

	// These are set when an event first needs them.
	track *event.Track
	place string // for problems
}

const unmatchedThread = "Host Threads/"

func readLineHeader(m message, p *plane) *line {
	l := &line{plane: p}
	var id, displayID uint64
	var name, displayName string
	for m.next() {
		switch m.number {
		case lineID:
			id = m.value
		case lineDisplayID:
			displayID = m.value
		case lineName:
			name = m.text()
		case lineDisplayName:
			displayName = m.text()
		case lineTimestamp:
			l.start = event.Time(m.value)
		}
	}
	// A thread's id may be a hash of 64 bits, of which XLA's JSON keeps the lower half too.
	l.id = int64(uint32(cmp.Or(displayID, id)))
	l.title = cmp.Or(displayName, name)
	l.role = l.findRole()
	return l
}

func (l *line) findRole() role {
	switch {
	case l.isGPU() && l.title == "CUPTI overhead":
		return overhead
	case l.isGPU() && l.id >= xla.FirstDerivedLine && !strings.HasPrefix(l.title, xla.StreamLine):
		return derived
	case l.isGPU():
		return work
	case !l.isHost():
		return foreign
	case !strings.HasPrefix(l.title, unmatchedThread):
		return thread
	case strings.HasSuffix(l.title, "/NVTX"), strings.HasSuffix(l.title, "/ROCTX"):
		return markers
	}
	return calls
}

var threadNumber = regexp.MustCompile(`/-?\d+$`)

// ownTrack returns the thread or the stream that l stands for.
func (l *line) ownTrack() *event.Track {
	if l.track != nil {
		return l.track
	}
	switch {
	case l.isGPU():
		stream := xla.LeadingInt(strings.TrimPrefix(l.title, xla.StreamLine), l.id)
		l.track = l.device().Track(event.Stream, stream)
		l.track.Name = xla.StreamName(l.title)
	case l.role == markers: // the line has an id of its own
		l.track = l.process.Thread(xla.LeadingInt(strings.TrimPrefix(l.title, unmatchedThread), l.id))
	default:
		l.track = l.process.Thread(l.id)
		l.track.Name = cmp.Or(l.track.Name, threadNumber.ReplaceAllString(l.title, ""))
	}
	return l.track
}
