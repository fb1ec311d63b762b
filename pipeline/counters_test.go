package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// extras runs events through the pipeline, and shows the extra arguments of each.
func extras(t *testing.T, events ...event.Event) string {
	t.Helper()
	return extrasWithin(t, 0, events)
}

func extrasWithin(t *testing.T, memory int64, events eventList) string {
	t.Helper()
	r := new(recording)
	cfg := pipeline.Config{Sources: []pipeline.Source{events}, Exporters: []pipeline.Exporter{r}, Memory: memory}
	if _, err := pipeline.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, e := range r.events() {
		word := fmt.Sprintf("%s@%d", e.Name, e.Start)
		for a := range e.Extra.All() {
			word += fmt.Sprintf("(%s=%v)", strings.TrimPrefix(a.Key, event.CounterPrefix), a)
		}
		words = append(words, word)
	}
	return strings.Join(append(words, r.problems()...), " ")
}

// onGPU makes an event that lasts 5 ns. Its extra arguments are keys and values.
func onGPU(p *event.Process, kind event.Kind, name string, start event.Time, extra ...any) event.Event {
	var args event.ArgsBuilder
	for i := 0; i < len(extra); i += 2 {
		if text, ok := extra[i+1].(string); ok {
			args.Text(extra[i].(string), text)
		} else {
			args.Int(extra[i].(string), int64(extra[i+1].(int)))
		}
	}
	return event.Event{
		Kind: kind, Name: name, Start: start, End: start + 5, Track: p.Device(0).Track(event.Queue, 0),
		Extra: event.Args(args),
	}
}

func TestCounters(t *testing.T) {
	const id, hits, misses = event.ArgDispatch, event.CounterPrefix + "HIT", event.CounterPrefix + "MISS"
	for _, tt := range []struct {
		name   string
		events func(a, b, c *event.Process) []event.Event
		want   string
	}{
		{"the same run joins by dispatch", func(a, _, _ *event.Process) []event.Event {
			return []event.Event{
				onGPU(a, event.Kernel, "k", 10, id, 1), onGPU(a, event.Kernel, "k", 20, id, 2),
				onGPU(a, event.Counters, "k", 20, id, 2, hits, 7),
			}
		}, "k@10(dispatch id=1) k@20(dispatch id=2)(HIT=7) unlinked_no_calls=2"},
		{"other runs join by occurrence, and leave their clocks behind", func(a, b, c *event.Process) []event.Event {
			return []event.Event{
				onGPU(a, event.Kernel, "void ns::k<int>(int)", 10), onGPU(a, event.Kernel, "void ns::k<int>(int)", 20),
				onGPU(b, event.Counters, "k", 900, id, 9, hits, 2), onGPU(b, event.Counters, "k", 800, id, 8, hits, 1),
				onGPU(c, event.Counters, "k", 1, id, 1, hits, 5, misses, 3),
				onGPU(c, event.Counters, "gone", 2, id, 2, misses, 4),
			}
		}, "void ns::k<int>(int)@10(HIT=1)(MISS=3) void ns::k<int>(int)@20(HIT=2) unlinked_no_calls=2 " +
			"unmatched_counters=1"},
		{"a template's instances stay apart, however they are spelled", func(a, b, _ *event.Process) []event.Event {
			return []event.Event{
				onGPU(a, event.Kernel, "void ns::k<1, false>(int)", 10),
				onGPU(a, event.Kernel, "void ns::k<2, true>(int)", 20),
				onGPU(b, event.Counters, "void k<3, 0>(T1)", 1, id, 1, hits, 3),
				onGPU(b, event.Counters, "void k<(int)2, (bool)1>(T1)", 2, id, 2, hits, 2),
			}
		}, "void ns::k<1, false>(int)@10 void ns::k<2, true>(int)@20(HIT=2) unlinked_no_calls=2 unmatched_counters=1"},
		{"each rank gets the counters of one", func(a, b, c *event.Process) []event.Event {
			return []event.Event{
				onGPU(a, event.Kernel, "k", 10), onGPU(a, event.Kernel, "k", 20), onGPU(b, event.Kernel, "k", 30),
				onGPU(c, event.Counters, "k", 1, hits, 1),
				onGPU(&event.Process{PID: 4}, event.Counters, "k", 1, hits, 2),
			}
		}, "k@10(HIT=1) k@20 k@30(HIT=2) unlinked_no_calls=3"},
		{"ncu's rows skip launches of another grid", func(a, b, _ *event.Process) []event.Event {
			const grid = event.ArgGrid
			b.Device(0).Vendor = "NVIDIA"
			return []event.Event{
				onGPU(a, event.Kernel, "k", 10, grid, "[1, 1, 1]"), onGPU(a, event.Kernel, "k", 20, grid, "[9, 1, 1]"),
				onGPU(b, event.Counters, "k", 1, grid, "[9, 1, 1]", hits, 9),
			}
		}, "k@10(grid=[1, 1, 1]) k@20(grid=[9, 1, 1])(HIT=9) unlinked_no_calls=2"},
		{"counters alone give the timeline", func(a, b, _ *event.Process) []event.Event {
			return []event.Event{
				onGPU(a, event.Counters, "k", 10, hits, 1), onGPU(b, event.Counters, "k", 900, misses, 2),
			}
		}, "k@10(HIT=1)(MISS=2) counter_timeline=1 unlinked_no_calls=1"},
		{"of several tables the widest with durations does", func(a, b, c *event.Process) []event.Event {
			untimed := onGPU(a, event.Counters, "k", 1, hits, 1, misses, 1, event.CounterPrefix+"X", 1)
			untimed.End = untimed.Start
			return []event.Event{
				untimed, onGPU(b, event.Counters, "k", 900, hits, 2),
				onGPU(c, event.Counters, "k", 10, hits, 3, misses, 3),
			}
		}, "k@10(HIT=3)(MISS=3)(X=1) counter_timeline=1 unlinked_no_calls=1"},
		{"no table has durations", func(a, _, _ *event.Process) []event.Event {
			untimed := onGPU(a, event.Counters, "k", 1, hits, 1)
			untimed.End = untimed.Start
			return []event.Event{untimed}
		}, "k@1(HIT=1) counter_timeline=1 unknown_durations=1 unlinked_no_calls=1"},
		{"a later pass gives only its counters", func(a, b, _ *event.Process) []event.Event {
			a.Pass, b.Pass = 2, 1
			return []event.Event{
				onGPU(a, event.Kernel, "k", 900), onGPU(a, event.Counters, "k", 900, misses, 2),
				onGPU(b, event.Kernel, "k", 10),
			}
		}, "k@10(MISS=2) repeated_passes=1 unlinked_no_calls=1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for _, memory := range []int64{0, 1} {
				events := tt.events(&event.Process{PID: 1}, &event.Process{PID: 2}, &event.Process{PID: 3})
				if got := extrasWithin(t, memory, events); got != tt.want {
					t.Errorf("with %d bytes, got\n%s\nwant\n%s", memory, got, tt.want)
				}
			}
		})
	}
}

// Each kernel gets its own run's counter by id and another run's by name, from many blocks on disk.
func TestCountersOnDiskFindTheirKernels(t *testing.T) {
	const id, hits, misses = event.ArgDispatch, event.CounterPrefix + "HIT", event.CounterPrefix + "MISS"
	const count = 2000
	random := rand.New(rand.NewPCG(1, 2))
	traced, other := &event.Process{PID: 1}, &event.Process{PID: 2}
	var events eventList
	var want strings.Builder
	for i, dispatch := range random.Perm(count) {
		name := fmt.Sprint("k", random.IntN(20))
		start := event.Time(10 * i)
		events = append(events,
			onGPU(traced, event.Kernel, name, start, id, dispatch+1),
			onGPU(traced, event.Counters, name, start, id, dispatch+1, hits, i),
			onGPU(other, event.Counters, name, 1, id, i+1, misses, -i))
		fmt.Fprintf(&want, "%s@%d(dispatch id=%d)(HIT=%d)(MISS=%d) ", name, start, dispatch+1, i, -i)
	}
	fmt.Fprint(&want, "unlinked_no_calls=", count)
	if got := extrasWithin(t, 100_000, events); got != want.String() {
		t.Errorf("got  %.300s\nwant %.300s", got, want.String())
	}
}

func TestBytesInUse(t *testing.T) {
	const pool, bytes, at = event.ArgPool, event.ArgBytes, event.ArgAddress
	p := new(event.Process)
	got := extras(t,
		onGPU(p, event.Memory, "Allocate", 1, pool, "device", at, 16, bytes, 100),
		onGPU(p, event.Memory, "Allocate", 2, pool, "device", at, 32, bytes, 10),
		onGPU(p, event.Memory, "Free", 3, at, 16),
		onGPU(p, event.Memory, "Free", 4, pool, "device", at, 64, bytes, -7), // allocated before the capture
		onGPU(p, event.Memory, "Allocate", 5, pool, "scratch", bytes, 3))
	want := "Allocate@1(pool=device)(address=16)(bytes=100)(bytes in use=100) " +
		"Allocate@2(pool=device)(address=32)(bytes=10)(bytes in use=110) " +
		"Free@3(address=16)(bytes=-100)(pool=device)(bytes in use=10) Free@4(pool=device)(address=64)(bytes=-7) " +
		"Allocate@5(pool=scratch)(bytes=3)(bytes in use=3)"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPagingBlamesWhatWaited(t *testing.T) {
	p := new(event.Process)
	got := extras(t,
		onGPU(p, event.Kernel, "k", 10), onGPU(p, event.Memory, "fault", 11), onGPU(p, event.Migration, "in", 12),
		onGPU(p, event.Migration, "idle", 15),
		event.Event{Kind: event.Call, Name: "prefetch", Start: 20, End: 30, Track: p.Thread(1)},
		onGPU(p, event.Migration, "out", 21))
	want := "k@10 fault@11(delays=k) in@12(delays=k) idle@15 prefetch@20 out@21(delays=prefetch) " +
		"unlinked_no_id=1"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRangeThatNeverEnds(t *testing.T) {
	p := new(event.Process)
	r := new(recording)
	events := eventList{
		{Kind: event.Range, Name: "run", Flags: event.Open, Start: 1, End: 1, Track: p.Thread(1)},
		{Kind: event.Op, Name: "op", Start: 5, End: 9, Track: p.Thread(1)},
	}
	cfg := pipeline.Config{Sources: []pipeline.Source{events}, Exporters: []pipeline.Exporter{r}}
	if _, err := pipeline.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	got := r.String()
	run := r.events()[0]
	if got != "run run>op /run unended_ranges=1" || run.End != 9 || run.Flags != 0 {
		t.Errorf("got %s, with the range %+v", got, run)
	}
}
