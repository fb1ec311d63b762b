package parquet

import (
	"github.com/parquet-go/parquet-go"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A column returns a chunk's values for one leaf of the schema. It may append them to buffer.
// Columns only read the chunk, so they can run at the same time.
type column func(buffer []parquet.Value, c *chunk, l *leaf) []parquet.Value

// columns says what each leaf of a [row] holds. They avoid the library's reflection, which is
// slower and would need a Go map for each event.
var columns = map[string]column{
	"process": ints(func(r *record) (int64, bool) { return int64(r.process.index), true }),
	"rank":    ints(func(r *record) (int64, bool) { return int64(r.process.Rank), r.process.Ranked }),
	"host":    texts(func(r *record) string { return r.process.Host }),
	"pid":     ints(func(r *record) (int64, bool) { return r.process.PID, r.process.PID != 0 }),

	"id":          ints(func(r *record) (int64, bool) { return int64(r.ID), true }),
	"parent_id":   ints(func(r *record) (int64, bool) { return idOf(r.Parent) }),
	"kind":        texts(func(r *record) string { return r.Kind.String() }),
	"name":        texts(func(r *record) string { return r.Name }),
	"start_ns":    ints(func(r *record) (int64, bool) { return int64(r.Start), true }),
	"duration_ns": ints(func(r *record) (int64, bool) { return int64(r.Duration()), true }),
	"wall_clock":  booleans(func(r *record) bool { return r.process.WallClock }),

	"thread":    ints(func(r *record) (int64, bool) { return trackID(r.origin(), event.Thread) }),
	"gpu":       ints(gpuID),
	"gpu_model": texts(gpuModel),
	"stream":    ints(func(r *record) (int64, bool) { return trackID(&r.Event, event.Stream) }),
	"queue":     ints(func(r *record) (int64, bool) { return trackID(&r.Event, event.Queue) }),

	"correlation_id":  ints(correlationID),
	"linked":          booleans(func(r *record) bool { return r.Linked() }),
	"inferred":        booleans(func(r *record) bool { return r.inferred }),
	"failed":          booleans(func(r *record) bool { return r.Flags&event.Failed != 0 }),
	"launch_name":     texts(func(r *record) string { return nameOf(r.launch) }),
	"launch_delay_ns": ints(func(r *record) (int64, bool) { return int64(r.Start - r.origin().Start), r.Linked() }),

	"op_name":        texts(func(r *record) string { return nameOf(r.op) }),
	"range_name":     texts(func(r *record) string { return nameOf(r.inner) }),
	"top_range_id":   ints(func(r *record) (int64, bool) { return idOf(r.top) }),
	"top_range_name": texts(func(r *record) string { return nameOf(r.top) }),
	"step_name":      texts(func(r *record) string { return r.step }),

	"bytes":                    ints(func(r *record) (int64, bool) { return r.size.bytes, r.size.known }),
	"args.key_value.key":       gathered(func(c *chunk) []parquet.Value { return c.args.keys }),
	"args.key_value.value":     gathered(func(c *chunk) []parquet.Value { return c.args.values }),
	"counters.key_value.key":   gathered(func(c *chunk) []parquet.Value { return c.counters.keys }),
	"counters.key_value.value": gathered(func(c *chunk) []parquet.Value { return c.counters.values }),

	"class":  texts(func(r *record) string { return r.class }),
	"shapes": texts(func(r *record) string { return r.shapes }),

	"python_file":     texts(func(r *record) string { return r.line.File }),
	"python_line":     ints(func(r *record) (int64, bool) { return r.line.Number, r.line.File != "" }),
	"python_function": texts(func(r *record) string { return r.line.Function }),
	"python_stack":    texts((*record).stack),
}

func idOf(e *event.Event) (id int64, present bool) {
	if e == nil {
		return 0, false
	}
	return int64(e.ID), true
}

func trackID(e *event.Event, kind event.TrackKind) (id int64, present bool) {
	return e.Track.ID, e.Track.Kind == kind
}

func gpuID(r *record) (id int64, present bool) {
	if r.Track.Device == nil {
		return 0, false
	}
	return int64(r.Track.Device.ID), true
}

func gpuModel(r *record) string {
	if r.Track.Device == nil {
		return ""
	}
	return r.Track.Device.Name
}

// correlationID leaves out an operator's id, which is that of its forward and backward pair.
func correlationID(r *record) (id int64, present bool) {
	return int64(r.Correlation), r.Correlation != 0 && r.Kind != event.Op
}

func ints(get func(*record) (n int64, present bool)) column { return scalars(get, (*leaf).int) }

// texts returns a column in which an empty string is null, if the column is optional.
func texts(get func(*record) string) column {
	return scalars(func(r *record) (string, bool) {
		s := get(r)
		return s, s != ""
	}, (*leaf).text)
}

func booleans(get func(*record) bool) column {
	return scalars(func(r *record) (bool, bool) { return get(r), true }, (*leaf).boolean)
}

// scalars returns a column with one value for each row. Most values repeat the one before, and
// copying a value is several times faster than making it.
func scalars[T comparable](get func(*record) (v T, present bool), valueOf func(*leaf, T) parquet.Value) column {
	return func(values []parquet.Value, c *chunk, l *leaf) []parquet.Value {
		var last T
		value := valueOf(l, last)
		for i := range c.records {
			v, present := get(&c.records[i])
			if !present && l.optional() {
				values = append(values, l.null)
				continue
			}
			if v != last {
				last = v
				value = valueOf(l, v)
			}
			values = append(values, value)
		}
		return values
	}
}

// gathered returns a column whose values the chunk already has.
func gathered(get func(*chunk) []parquet.Value) column {
	return func(_ []parquet.Value, c *chunk, _ *leaf) []parquet.Value { return get(c) }
}
