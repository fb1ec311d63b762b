package parquet

import (
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/kernspan/kernspan/internal/container/memo"
	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// maxSharedBytes bounds the memory of the lists that a converter remembers.
	maxSharedBytes = 4 << 20
	entryBytes     = 64 // the overhead of a list, and of each of its arguments

	// digitBlockBytes is the size of the blocks of memory in which integers are spelt out.
	digitBlockBytes = 32 << 10
)

// arguments are a list of arguments, as the values of the columns over which they are spread.
type arguments struct {
	size           size
	shapes         string
	args, counters []entry // in order of key
}

// A size is the value of the column bytes.
type size struct {
	bytes int64
	known bool
}

// A converter turns lists of arguments into values.
type converter struct {
	shared      memo.Map[*arguments]
	sharedBytes int
	extra       arguments
	digits      []byte // the free end of a block
}

// ofShared converts an event's Args, once for all the events that have them.
func (c *converter) ofShared(list event.Args) *arguments {
	shared, ok := c.shared.Get(string(list))
	if ok {
		return shared
	}
	if c.sharedBytes > maxSharedBytes {
		c.shared.Clear()
		c.sharedBytes = 0
	}
	list = event.Args(strings.Clone(string(list))) // a copy keeps no reader's buffer alive
	shapes, _ := list.Get(event.ArgShapes)
	shared = &arguments{shapes: shapes.Text}
	c.convert(shared, list)
	c.shared.Add(string(list), shared)
	c.sharedBytes += 2*len(list) + entryBytes*(1+len(shared.args)+len(shared.counters))
	return shared
}

// ofExtra converts an event's Extra. The next call reuses the result's memory.
func (c *converter) ofExtra(list event.Args) *arguments {
	c.extra = arguments{args: c.extra.args[:0], counters: c.extra.counters[:0]}
	c.convert(&c.extra, list)
	return &c.extra
}

// convert adds a list to an empty result, whose values then point into the list.
func (c *converter) convert(to *arguments, list event.Args) {
	for a := range list.All() {
		counter, isCounter := strings.CutPrefix(a.Key, event.CounterPrefix)
		switch {
		case a.Key == event.ArgBytes && a.Type == event.Int:
			if !to.size.known {
				to.size = size{bytes: a.Int, known: true}
			}
		case isCounter && a.Type == event.Int:
			to.counters = append(to.counters, counterEntry(counter, float64(a.Int)))
		case isCounter && a.Type == event.Float:
			to.counters = append(to.counters, counterEntry(counter, a.Float))
		case a.Type == event.Int:
			to.args = append(to.args, entry{key: argLeaves.key.text(a.Key), value: c.digitsOf(a.Int)})
		default:
			to.args = append(to.args, entry{key: argLeaves.key.text(a.Key), value: argLeaves.value.text(a.String())})
		}
	}
	to.args = sortEntries(to.args)
	to.counters = sortEntries(to.counters)
}

func counterEntry(name string, value float64) entry {
	return entry{key: counterLeaves.key.text(name), value: counterLeaves.value.value(parquet.DoubleValue(value))}
}

// digitsOf returns n as the text of an argument. Many share one allocation.
func (c *converter) digitsOf(n int64) parquet.Value {
	if cap(c.digits) < len("-9223372036854775808") {
		c.digits = make([]byte, 0, digitBlockBytes)
	}
	digits := strconv.AppendInt(c.digits, n, 10)
	c.digits = digits[len(digits):]
	return argLeaves.value.value(parquet.ByteArrayValue(digits))
}
