package limit

import (
	"fmt"
	"strings"

	"github.com/kernspan/kernspan/internal/render/human"
	"github.com/kernspan/kernspan/pipeline/event"
)

// What one of each costs in memory while the sources are read.
const (
	kernelNameBytes = 64 // and its text
	trackBytes      = 256
	processBytes    = 2048
)

// An Input counts what stays in memory while the sources are read, however many
// events go to disk.
type Input struct {
	scale Scale

	kernelNames map[string]bool
	nameBytes   int64

	tracks        map[*event.Track]struct{}
	recentTracks  [64]*event.Track // a cache, which saves most events a lookup in tracks
	processTracks map[*event.Process]int64
}

// NewInput returns an Input that has seen no event.
func NewInput(scale Scale) *Input {
	return &Input{
		scale:         scale,
		kernelNames:   map[string]bool{},
		tracks:        map[*event.Track]struct{}{},
		processTracks: map[*event.Process]int64{},
	}
}

// TextBytes returns the size of e's name and arguments.
func TextBytes(e *event.Event) int64 { return int64(len(e.Name) + len(e.Args) + len(e.Extra)) }

// Add counts e, and returns an [*Error] if that passes a limit.
func (in *Input) Add(e *event.Event) error {
	slot := (uint64(e.Track.ID) + uint64(e.Track.Kind)*8) % uint64(len(in.recentTracks))
	if in.recentTracks[slot] != e.Track {
		in.recentTracks[slot] = e.Track
		if err := in.addTrack(e.Track); err != nil {
			return err
		}
	}
	switch {
	case in.scale.exceeded(TextBytes(e), maxEventBytes):
		return in.eventTooLarge(e)
	case e.Kind == event.Kernel && !in.kernelNames[e.Name]:
		return in.addKernelName(e.Name)
	}
	return nil
}

// Bytes returns the memory that the kernel names, tracks and processes hold.
func (in *Input) Bytes() int64 {
	return in.nameBytes + int64(len(in.tracks))*trackBytes + int64(len(in.processTracks))*processBytes
}

// KernelNames returns the set of all kernels' names.
func (in *Input) KernelNames() map[string]bool { return in.kernelNames }

func (in *Input) eventTooLarge(e *event.Event) error {
	prefix := e.Name[:min(len(e.Name), 256)]
	what := fmt.Sprintf("the %v %q has more text in its name and arguments", e.Kind, human.Cut(prefix, 40))
	return in.scale.tooLarge(what, maxEventBytes)
}

func (in *Input) addKernelName(name string) error {
	in.kernelNames[strings.Clone(name)] = true
	in.nameBytes += int64(len(name)) + kernelNameBytes
	if in.scale.exceeded(in.nameBytes, maxKernelNameBytes) {
		return in.scale.tooLarge("the distinct kernel names take more memory", maxKernelNameBytes)
	}
	return nil
}

// addTrack counts t, if it is new.
func (in *Input) addTrack(t *event.Track) error {
	if _, known := in.tracks[t]; known {
		return nil
	}
	in.tracks[t] = struct{}{}
	in.processTracks[t.Process]++
	switch {
	case in.scale.exceeded(int64(len(in.processTracks)), maxProcesses):
		return in.scale.tooMany("the trace has more processes", maxProcesses)
	case in.scale.exceeded(in.processTracks[t.Process], maxProcessTracks):
		return in.scale.tooMany("a process has more threads and streams", maxProcessTracks)
	case in.scale.exceeded(int64(len(in.tracks)), maxTracks):
		return in.scale.tooMany("the trace has more threads and streams", maxTracks)
	}
	return nil
}
