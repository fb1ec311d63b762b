package pipeline

import (
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A ledger follows one process's allocations, to give each the bytes then in use.
// What was allocated before the capture is not known, and not counted.
type ledger struct {
	inUse map[pool]int64
	live  map[event.Arg]allocation // by address
}

type pool struct{ name, gpu event.Arg }

type allocation struct {
	pool
	bytes int64
}

func (l *ledger) add(e *event.Event) {
	var change allocation
	var address event.Arg
	for a := range e.AllArgs() {
		switch a.Key {
		case event.ArgInUse:
			return
		case event.ArgPool:
			change.name = a
		case event.ArgGPU:
			change.gpu = a
		case event.ArgAddress:
			address = a
		case event.ArgBytes:
			change.bytes = a.Int
		}
	}
	if change.name.Text == "" && !isFree(e) {
		return
	}
	if l.inUse == nil {
		*l = ledger{map[pool]int64{}, map[event.Arg]allocation{}}
	}
	var more event.ArgsBuilder
	switch old, known := l.live[address]; {
	case change.bytes > 0 && address.Key != "":
		address.Key, address.Text = event.ArgAddress, strings.Clone(address.Text)
		l.inUse[old.pool] -= old.bytes // its free went unrecorded
		l.live[address] = change
	case change.bytes <= 0 && known: // a free often says nothing but where
		delete(l.live, address)
		if change.bytes == 0 {
			more.Int(event.ArgBytes, -old.bytes)
		}
		if change.name.Text == "" {
			more.Add(old.name)
		}
		if change.gpu.Key == "" && old.gpu.Key != "" {
			more.Add(old.gpu)
		}
		change = allocation{old.pool, -old.bytes}
	case address.Key != "" || change.name.Text == "":
		return
	}
	l.inUse[change.pool] = max(l.inUse[change.pool]+change.bytes, 0)
	more.Int(event.ArgInUse, l.inUse[change.pool])
	e.Extra += event.Args(more)
}

// isFree knows a free by its name, as it may not say which pool it is of.
func isFree(e *event.Event) bool { return strings.HasPrefix(e.Name, "Free") }

// running is the kernel on a GPU that ends last, of those that have begun.
type running struct {
	name string
	end  event.Time
}

// blame names what a migration, a fault or an eviction on a GPU held up: the kernel
// that was running there, or else the process's one call in progress.
func (a *attributor) blame(e *event.Event) {
	if isFree(e) {
		return
	}
	for arg := range e.AllArgs() {
		if arg.Key == event.ArgDelays || arg.Key == event.ArgPool {
			return
		}
	}
	var waiting []string
	if k := a.running[e.Track.Device]; k != nil && e.Start < k.end {
		waiting = append(waiting, k.name)
	} else {
		for _, t := range a.threads {
			if call := t.spans.outermostCall(e.Start); call != nil {
				waiting = append(waiting, call.Name)
			}
		}
	}
	if len(waiting) == 1 {
		var more event.ArgsBuilder
		more.Text(event.ArgDelays, waiting[0])
		e.Extra += event.Args(more)
	}
}

// watch notes what GPU events tell about memory, and what they need from it.
func (a *attributor) watch(e *event.Event) {
	switch e.Kind {
	case event.Kernel:
		k := a.running[e.Track.Device]
		if k == nil {
			k = new(running)
			a.running[e.Track.Device] = k
		}
		if e.End > k.end {
			*k = running{e.Name, e.End}
		}
	case event.Memory, event.Migration:
		a.blame(e)
	default:
	}
}
