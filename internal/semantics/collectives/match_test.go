package collectives

import (
	"math/rand/v2"
	"testing"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A job logs simulated collectives. Each has its place in the job as its Bytes, which
// matching does not look at.
type job struct {
	*rand.Rand
	log   *Log
	ranks []*event.Process
	ahead []event.Time // each rank's clock
}

func newJob(seed uint64, ahead ...event.Time) *job {
	j := &job{Rand: rand.New(rand.NewPCG(seed, 0)), log: NewLog(len(ahead)), ahead: ahead}
	for i := range ahead {
		j.ranks = append(j.ranks, &event.Process{Rank: i, Ranked: true})
	}
	return j
}

// ends returns when n collectives end, a millisecond and up to jitter apart.
func (j *job) ends(n int, jitter int64) []event.Time {
	var ends []event.Time
	var now event.Time
	for range n {
		now += 1e6 + event.Time(j.Int64N(jitter+1))
		ends = append(ends, now)
	}
	return ends
}

// run has a rank take part in ends[from:to].
func (j *job) run(rank int, c Collective, ends []event.Time, from, to int) {
	stream := j.ranks[rank].Device(0).Track(event.Stream, 7)
	for i := from; i < to; i++ {
		end := ends[i] + j.ahead[rank] + event.Time(j.Int64N(4e3))
		start := end - 20e3 - event.Time(j.Int64N(970e3))
		c.Bytes = int64(i)
		if c.Number.From != ByOrder {
			c.Number.Value = uint64(i)
		}
		j.log.Add(rank, &event.Event{Start: start, End: end, Track: stream}, c)
	}
}

// check fails unless there are so many matches, each of one collective on so many ranks.
func (j *job) check(t *testing.T, want, ranks int) {
	t.Helper()
	got := 0
	j.log.Match(func(m *Match) {
		got++
		for _, part := range m.Parts {
			if part.Bytes != m.Parts[0].Bytes || len(m.Parts) != ranks {
				t.Fatalf("a wrong match: %+v", m)
			}
		}
	})
	if got != want {
		t.Errorf("%d matches, want %d", got, want)
	}
}

func allReduceIn(group string) Collective {
	return Collective{Kind: AllReduce, Group: Group{Name: group}, Peer: NoPeer}
}

func TestUnevenCaptures(t *testing.T) {
	for _, basis := range []Basis{ByOrder, BySeq, ByID} {
		for seed := range uint64(20) {
			j := newJob(seed, 0, 0, 1500e3, -3600e9)
			ends := j.ends(100, 300e3)
			c := allReduceIn("0")
			c.Number.From = basis
			first, last := 0, len(ends)
			for rank := range j.ranks {
				from := j.IntN(20)
				to := 80 + j.IntN(20)
				j.run(rank, c, ends, from, to)
				first = max(first, from)
				last = min(last, to)
			}
			j.check(t, last-first, 4)
		}
	}
}

func TestAPerfectRhythm(t *testing.T) {
	for _, tt := range []struct {
		ahead      event.Time
		from, want int
	}{
		{ahead: 0, from: 3, want: 47},    // the shared clock decides
		{ahead: 60e9, from: 0, want: 50}, // equally many
		{ahead: 60e9, from: 3, want: 0},  // nothing tells
	} {
		j := newJob(1, 0, tt.ahead)
		ends := j.ends(50, 0)
		j.run(0, allReduceIn("0"), ends, 0, 50)
		j.run(1, allReduceIn("0"), ends, tt.from, 50)
		j.check(t, tt.want, 2)
	}
}

func TestLostRecords(t *testing.T) {
	j := newJob(1, 0, 0)
	ends := j.ends(60, 300e3)
	j.run(0, allReduceIn(""), ends, 0, 60)
	j.run(1, allReduceIn(""), ends, 0, 20)
	j.run(1, allReduceIn(""), ends, 25, 60)
	j.check(t, 55, 2)
}

func TestAnImpossibleDurationMatchesNothing(t *testing.T) {
	j := newJob(1, 0, 0)
	ends := j.ends(30, 300e3)
	j.run(0, allReduceIn("0"), ends, 0, 30)
	j.run(1, allReduceIn("0"), ends, 0, 29)
	overrun := &event.Event{
		Kind: event.Kernel, Start: ends[29] - 50e3, End: 3600e9, Extra: argsOf(event.ArgImpossible, 1),
		Track: j.ranks[1].Device(0).Track(event.Stream, 7),
	}
	j.log.Add(1, overrun, allReduceIn("0"))
	j.check(t, 29, 2)
}

func TestGroupsStayApart(t *testing.T) {
	j := newJob(1, 0, 0, 0, 0)
	ends := j.ends(30, 300e3)
	for rank, group := range []string{"a", "a", "b", "b"} {
		j.run(rank, allReduceIn(group), ends, 0, 30)
	}
	j.check(t, 60, 2)
}

func TestSizesMustAgree(t *testing.T) {
	j := newJob(1, 0, 0)
	ends := j.ends(30, 300e3)
	for rank := range j.ranks {
		c := allReduceIn("")
		c.Elements = int64(1 + rank)
		j.run(rank, c, ends, 0, 30)
	}
	j.check(t, 0, 2)
}

func TestMessagesPairByPeer(t *testing.T) {
	j := newJob(1, 0, 0, 0)
	ends := j.ends(10, 300e3)
	for rank := range 2 {
		j.run(rank, Collective{Kind: Send, Peer: rank + 1}, ends, 0, 10)
		j.run(rank+1, Collective{Kind: Recv, Peer: rank}, ends, 0, 10)
		j.run(rank, Collective{Kind: SendRecv, Peer: NoPeer}, ends, 0, 10)
	}
	j.check(t, 20, 2)
}

func TestThousandsOfRanks(t *testing.T) {
	const ranks, sampled = 2048, 128
	j := newJob(1, make([]event.Time, ranks)...)
	ends := j.ends(sampled+10, 300e3)
	for rank := range ranks {
		j.ranks[rank].Host = "a"
		j.run(rank, allReduceIn(""), ends, 0, len(ends))
	}
	j.check(t, sampled, ranks)
	if got, want := j.log.Count(0), (Count{All: sampled + 10, Sampled: sampled}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}
