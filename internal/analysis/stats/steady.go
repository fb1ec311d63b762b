package stats

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

// noWarmUp is where the steady state starts in a process that has no step.
const noWarmUp = event.Time(math.MinInt64)

// maxLogged bounds the entries of a steadyLog.
const maxLogged = 1 << 17

// steadySums adds up times by name, and leaves out those of each process's warm-up. Where
// that ends shows only once the process has ended, so each has a log until then. The zero
// value is ready.
type steadySums struct {
	logs  perProcess[steadyLog]
	ended byName[sum]
}

// A steadyLog says when each time was spent. When it is full, it merges the entries that
// lie close together. Those near the end of the warm-up may then count as part of it.
type steadyLog struct {
	entries []loggedSum
	names   []string
	ids     map[string]int32
	latest  []int      // by name, the index of its latest entry, or -1
	grain   event.Time // entries of one name within this time are merged
}

type loggedSum struct {
	at    event.Time
	ns    int64
	count int32
	name  int32
}

func (s *steadySums) add(p *process, name string, at event.Time, ns int64) {
	log := s.logs.of(p)
	id := log.idOf(name)
	if i := log.latest[id]; i >= 0 && log.entries[i].at <= at && at-log.entries[i].at < log.grain {
		log.entries[i].ns += ns
		log.entries[i].count++
		return
	}
	log.latest[id] = len(log.entries)
	log.entries = append(log.entries, loggedSum{at: at, ns: ns, count: 1, name: id})
	if len(log.entries) == maxLogged {
		log.merge()
	}
}

// finish replaces the log of a process that has ended with its sums.
func (s *steadySums) finish(p *process) {
	s.logOf(p).sumInto(&s.ended, p.steadyFrom)
	s.logs.drop(p)
}

// logOf returns the log of a process for reading. It is empty once the process has ended.
func (s *steadySums) logOf(p *process) *steadyLog { return new(s.logs.peek(p)) }

func (s *steadySums) absorb(later *steadySums) { s.ended.absorb(later.ended, (*sum).add) }

// sums returns the steady state's sums so far.
func (s *steadySums) sums(processes []*process) byName[sum] {
	var all byName[sum]
	for name, ended := range s.ended {
		*all.row(name) = *ended
	}
	for _, p := range processes {
		s.logOf(p).sumInto(&all, p.steadyFrom)
	}
	return all
}

// total returns the steady state's sum over all names so far.
func (s *steadySums) total(processes []*process) namedSum { return totalOf(s.sums(processes)) }

func (l *steadyLog) idOf(name string) int32 {
	if id, ok := l.ids[name]; ok {
		return id
	}
	if len(l.names) >= maxLogged/4 && name != OtherNames {
		return l.idOf(OtherNames)
	}
	if l.ids == nil {
		l.ids = map[string]int32{}
	}
	id := int32(len(l.names))
	name = strings.Clone(name)
	l.ids[name] = id
	l.names = append(l.names, name)
	l.latest = append(l.latest, -1)
	return id
}

// merge frees half of the log, with as fine a grain as that allows.
func (l *steadyLog) merge() {
	slices.SortFunc(l.entries, func(a, b loggedSum) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.at, b.at))
	})
	for {
		merged := l.entries[:1]
		for _, next := range l.entries[1:] {
			last := &merged[len(merged)-1]
			if next.name != last.name || next.at-last.at > l.grain {
				merged = append(merged, next)
				continue
			}
			last.ns += next.ns
			last.count += next.count
		}
		l.entries = merged
		if len(merged) <= maxLogged/2 {
			break
		}
		l.grain = 2*l.grain + 1
	}
	for i, entry := range l.entries {
		l.latest[entry.name] = i
	}
}

func (l *steadyLog) sumInto(sums *byName[sum], from event.Time) {
	byID := make([]sum, len(l.names))
	for _, entry := range l.entries {
		if entry.at >= from {
			byID[entry.name].count += int64(entry.count)
			byID[entry.name].ns += entry.ns
		}
	}
	for id, steady := range byID {
		if steady.count > 0 {
			row := sums.row(l.names[id])
			row.count += steady.count
			row.ns += steady.ns
		}
	}
}
