package collectives

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A Log keeps only the first collectives of each process. Their number is maxKept divided
// among the processes, within these bounds. Up to 16,384 ranks, that takes about 12 MiB.
const (
	maxKept                      = 1 << 18
	minPerProcess, maxPerProcess = 16, 1 << 15
)

// A Log holds the collectives of a job's processes, to match them across ranks. The
// caller numbers the processes from 0.
type Log struct {
	perProcess int
	counts     map[int]Count // by process

	channels map[channelKey]*channel
	inOrder  []*channel
	lanes    map[laneKey]*lane
}

// A Count says how many collectives with other ranks a process ran.
type Count struct {
	All     int64
	Sampled int64 // the first of them, which the log tries to match
}

// A channel is the collectives that may be matched with one another: those of a group, or
// the messages from one of its ranks to another. All that name no group share one.
type channel struct {
	channelKey
	lanes []*lane
}

type channelKey struct {
	group    Group
	basis    Basis
	from, to int // the ranks of a message, or NoPeer

	// pointToPoint is set for sends and receives that name no peer.
	pointToPoint bool
}

// A lane is one process's part of a channel. Where the trace names no group, each stream
// has its own lane, since each group mostly has its own stream.
type lane struct {
	process int
	host    string
	runs    []run
}

type laneKey struct {
	channel *channel
	process int
	stream  *event.Track
}

// A run is one collective in a lane.
type run struct {
	start, end      event.Time
	number          uint64
	elements, bytes int64
	index           int32 // as in [Part]
	kind            Kind
}

func (r *run) signature() Signature { return signatureOf(r.kind, r.elements) }

// NewLog returns an empty Log for so many processes, or for 0 if that is not known yet.
func NewLog(processes int) *Log {
	share := maxKept / max(processes, 1)
	return &Log{
		perProcess: min(max(share, minPerProcess), maxPerProcess),
		counts:     map[int]Count{},
		channels:   map[channelKey]*channel{},
		lanes:      map[laneKey]*lane{},
	}
}

// Count returns how many collectives a process has run so far.
func (l *Log) Count(process int) Count { return l.counts[process] }

// Add takes a kernel of a process, and the collective that it runs.
func (l *Log) Add(process int, kernel *event.Event, c Collective) {
	if c.Group.Size == 1 {
		return
	}
	count := l.counts[process]
	isSampled := count.Sampled < int64(l.perProcess)
	count.All++
	if isSampled {
		count.Sampled++
	}
	l.counts[process] = count
	if !isSampled {
		return
	}
	if kernel.Impossible() { // its duration would decide who waited
		return
	}

	lane := l.laneOf(process, kernel.Track, c)
	lane.runs = append(lane.runs, run{
		start:    kernel.Start,
		end:      kernel.End,
		number:   c.Number.Value,
		elements: c.Elements,
		bytes:    c.Bytes,
		index:    int32(count.Sampled - 1),
		kind:     c.Kind,
	})
}

// Absorb takes over the log of later processes.
func (l *Log) Absorb(later *Log) {
	maps.Copy(l.counts, later.counts)
	for _, more := range later.inOrder {
		c := l.channelAt(more.channelKey)
		c.lanes = append(c.lanes, more.lanes...)
	}
}

func (l *Log) laneOf(process int, stream *event.Track, c Collective) *lane {
	key := laneKey{channel: l.channelOf(stream.Process, c), process: process}
	if !key.channel.knowsRanks() {
		key.stream = stream
	}
	if l.lanes[key] == nil {
		l.lanes[key] = &lane{process: process, host: stream.Process.Host}
		key.channel.lanes = append(key.channel.lanes, l.lanes[key])
	}
	return l.lanes[key]
}

func (l *Log) channelOf(p *event.Process, c Collective) *channel {
	key := channelKey{group: c.Group, basis: c.Number.From, from: NoPeer, to: NoPeer}
	hasBothEnds := p.Ranked && c.Peer != NoPeer
	switch {
	case c.Kind == Send && hasBothEnds:
		key.from, key.to = p.Rank, c.Peer
	case c.Kind == Recv && hasBothEnds:
		key.from, key.to = c.Peer, p.Rank
	case c.Kind == Send || c.Kind == Recv || c.Kind == SendRecv:
		key.pointToPoint = true
	}
	return l.channelAt(key)
}

func (l *Log) channelAt(key channelKey) *channel {
	if l.channels[key] == nil {
		l.channels[key] = &channel{channelKey: key}
		l.inOrder = append(l.inOrder, l.channels[key])
	}
	return l.channels[key]
}

// knowsRanks reports whether the trace says which ranks share the channel's collectives.
func (c *channel) knowsRanks() bool { return c.group.Known() || c.basis == ByID || c.from != NoPeer }

// sorted returns the lane with its runs in order of their starts. It does not change l.
func (l *lane) sorted() *lane {
	byStart := func(a, b run) int { return cmp.Compare(a.start, b.start) }
	if slices.IsSortedFunc(l.runs, byStart) {
		return l
	}
	return &lane{process: l.process, host: l.host, runs: slices.SortedStableFunc(slices.Values(l.runs), byStart)}
}
