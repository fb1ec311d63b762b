package perfetto

import (
	"math"
	"slices"
	"sync"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An idSpace hands out pids and tids. Perfetto has one space of positive 32-bit
// ids for a whole trace, but containers and hosts repeat theirs.
type idSpace struct {
	mu          sync.Mutex
	taken       map[int32]bool
	substitutes int32 // how many substitute ids have been tried
}

// substituteBase lies above the ids that Linux gives out.
const substituteBase = 5_000_000

// claim returns id if it is free and fits, and otherwise a substitute.
func (s *idSpace) claim(id int64) int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken == nil {
		s.taken = map[int32]bool{}
	}
	claimed := int32(id)
	if id <= 0 || id > math.MaxInt32 {
		claimed = s.nextSubstitute()
	}
	for s.taken[claimed] {
		claimed = s.nextSubstitute()
	}
	s.taken[claimed] = true
	return claimed
}

// claimAll claims the pid and the tids of p, and returns what to write for each.
func (s *idSpace) claimAll(p *event.Process) map[int64]int32 {
	claimed := map[int64]int32{p.PID: s.claim(p.PID)}
	for _, t := range slices.SortedFunc(p.Tracks(), (*event.Track).Compare) {
		if t.Kind == event.Thread && t.ID != p.PID {
			claimed[t.ID] = s.claim(t.ID)
		}
	}
	return claimed
}

func (s *idSpace) nextSubstitute() int32 {
	s.substitutes++
	return substituteBase + s.substitutes
}

// osID returns the id to write for one of the process's pids or tids.
func (l *layout) osID(id int64) int32 {
	written, ok := l.ids[id]
	if !ok {
		written = l.file.osIDs.claim(id)
		l.ids[id] = written
	}
	return written
}
