package stream

import (
	"time"

	"github.com/kernspan/kernspan/intercept/internal/live/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// slowSwitch is far longer than capture usually takes to go on, which is some milliseconds.
const slowSwitch = event.Time(500 * time.Millisecond)

const slowSwitchNote = "a process took over half a second to switch capture on, and its window lacks that time " +
	"or is empty; the first attach to a large program can be slow, so capture again or for longer"

// window reads the record which says that capture has gone on or off. The ranges that
// overlap the switch may lack work, so it is a loss to them.
func (d *Decoder) window(r *wire.Record) error {
	on := r.Next() != 0
	mark := r.Instant(event.Mark)
	loss := &event.Loss{Start: mark.Start, End: event.Time(r.Next())}
	mark.Track = d.Thread(r.Next())
	mark.Name = event.CaptureOnMark
	if on {
		d.LastPaused = max(d.LastPaused, mark.Start)
		d.watch.resumed = mark.Start
		if loss.End-loss.Start > slowSwitch {
			d.config.Notes.Add(slowSwitchNote)
		}
	} else {
		mark.Name = event.CaptureOffMark
		d.Writer.Extra.Int(event.ArgCaptured, r.Next())
	}
	if err := d.Emit(&mark); err != nil {
		return err
	}
	return d.send(&event.Batch{Process: d.Process, Watermark: d.Watermark, Loss: loss})
}

// epoch reads the record which says that correlation ids start again. The record r serves the whole stream.
func (d *Decoder) epoch(r *wire.Record) {
	const maxEpoch = 1<<30 - 1
	r.Epoch = r.Next() & maxEpoch
	d.Python.ForgetLaunches()
}
