package stream

import (
	"bytes"
	"slices"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/live"
	"github.com/kernspan/kernspan/intercept/internal/live/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The stream ends without its goodbye, so the decoder reads the file that the process has left.
func FuzzAccountFile(f *testing.F) {
	f.Add(wire.Encode(wire.Account, "", 3, 1, 1, 2))
	f.Add(wire.Encode(wire.Account, "", 1<<63, 1<<63-1, 0, 1<<48))
	f.Add([]byte{})
	stream := slices.Concat(wire.Encode(wire.Hello, "p", wire.Version, 42), wire.Encode(wire.Token, "", 7))
	f.Fuzz(func(t *testing.T, file []byte) {
		out := make(chan *event.Batch, 2)
		problems := new(event.Problems)
		d := NewDecoder(t.Context(), out, problems, Config{
			Release:     func() error { return nil },
			VendorDrops: event.Problem{Name: "vendor_drops"},
			Notes:       new(live.Notes),
			Hangs:       new(live.Hangs),
			TakeFile:    func(string) []byte { return file },
		})
		if err := d.Read(bytes.NewReader(stream)); err != nil {
			t.Fatal(err)
		}
		if last := <-out; !last.Last || last.Loss == nil {
			t.Errorf("the process ends with %+v, want a loss", last)
		}
		for _, p := range problems.List() {
			if p.Count <= 0 || p.Count >= implausibleCount {
				t.Errorf("%s is %d", p.Name, p.Count)
			}
		}
	})
}
