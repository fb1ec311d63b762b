package correlate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/internal/extsort"
	"github.com/kernspan/kernspan/pipeline/event"
	"github.com/kernspan/kernspan/pipeline/internal/audit"
	"github.com/kernspan/kernspan/pipeline/internal/correlate"
	"github.com/kernspan/kernspan/pipeline/internal/filter"
	"github.com/kernspan/kernspan/pipeline/internal/stagetest"
)

func ignore(*event.Event, event.Time) {}

func joinSorted(events []event.Event) {
	var items []extsort.Item
	for i := range events {
		items = append(items, extsort.ByID(&events[i]))
	}
	items, _ = extsort.Sort(items, nil)
	c := correlate.NewSorted(true, filter.Conditions{}.Selector(0), audit.New(), new(event.Problems), ignore)
	for _, it := range items {
		c.Add(it.Event)
	}
	c.Finish()
}

// joinLive lets the host events leave one at a time, so that each step cuts a nest of calls.
func joinLive(events []event.Event) {
	c := correlate.NewLive(100, new(event.Problems), ignore)
	var host []extsort.Item
	for i := range events {
		e := &events[i]
		if e.Track.Device != nil {
			c.AddGPU(e, 0)
		} else {
			host = append(host, extsort.ByTime(e, e.Start))
		}
	}
	for i, it := range host {
		c.Step(it.Due()+100, host[i:i+1], host[i+1:])
	}
}

func TestBothJoinsFollowTheRules(t *testing.T) {
	for _, tt := range []struct{ name, in, want string }{
		{"launch", "api a 0..5 id=1", "a:1 k<1"},
		{"inner by time", "api a 0..9 id=7; api b 1..2 id=8; api c 3..4 id=9", "a:1 b:0 c:0 k<7"},
		{"inner by ancestor", "api a 0..5 id=1; api b 1..8 id=2 ancestor=1", "a:1 b:0 k<1"},
		{"overlap is not nesting", "api a 0..5 id=1; api b 1..8 id=2; api c 2..3 id=3", "a:0 b:1 c:0 k<2"},
		{"range", "range r 0..9 id=1", "r:1 k<1"},
		{"a call wins over a range", "range r 0..9 id=1; api a 1..2 id=1", "r:0 a:1 k<1"},
		{"the earliest call wins", "api a 0..1 id=1; api b 2..3 id=1", "a:1 b:0 k<1"},
		{"inherited grid", "api a 0..5 id=1 grid=4", "a:1 k(grid=4)<1"},
	} {
		for how, join := range map[string]func([]event.Event){"sorted": joinSorted, "live": joinLive} {
			// The kernel names the last host event.
			host := stagetest.Events(t, tt.in)
			id := host[len(host)-1].Correlation
			events := slices.Concat(host, stagetest.Events(t, fmt.Sprintf("kernel k 10..20 id=%d", id)))
			join(events)

			var words []string
			for _, e := range events[:len(host)] {
				words = append(words, fmt.Sprintf("%s:%d", e.Name, e.Joined))
			}
			kernel := events[len(host):]
			words = append(words, fmt.Sprintf("%s<%d", stagetest.Describe(kernel), kernel[0].Ancestor))
			if got := strings.Join(words, " "); got != tt.want {
				t.Errorf("%s, %s: got %s, want %s", tt.name, how, got, tt.want)
			}
		}
	}
}
