package jsonrecord

import (
	"fmt"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// A Record is a record whose names have yet to be looked up.
type Record struct {
	rocm.Record
	Kind, Operation  int64
	kernel, External int64
	Result           int64
	HasStart, HasEnd bool
	Counters         []counterValue

	// A callback has one time, and a marker's has its text.
	Time, Phase int64
	HasTime     bool
	Message     []byte
}

// A counterValue is the value of one instance of the counter with an id.
type counterValue struct {
	counter int64
	value   float64
}

// WorkFields lists, for an [emit.Sorter], the fields that GPU work and allocations need.
func (r *Record) WorkFields(f *emit.Fields) {
	r.Numbers(f)
	f.Ints(&r.kernel, &r.External)
	emit.List(f, &r.Counters, func(v *counterValue, f *emit.Fields) {
		f.Ints(&v.counter)
		f.Float(&v.value)
	})
}

// read reads a record, and adds the arguments of a call to out. The payload of a
// callback has the fields that a buffered record has at its top.
func (r *Record) read(c *jsonscan.Cursor, out *rocm.Sink, t *template, outermost bool) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "kind":
			r.Kind = c.Int()
		case "operation":
			r.Operation = c.Int()
		case "start_timestamp":
			r.HasStart = true
			t.varying(c, &r.Start)
		case "end_timestamp":
			r.HasEnd = true
			t.varying(c, &r.End)
		case "correlation_id":
			r.readCorrelation(c, t)
		case "thread_id":
			t.varying(c, &r.Thread)
		case "stream_id":
			t.handle(c, &r.Stream)
		case "dispatch_info":
			r.readDispatch(c, t)
		case "agent_id", "dst_agent_id":
			r.Agent = r.Process.Agent(rocm.ReadHandle(c))
		case "src_agent_id":
			r.Source = r.Process.Agent(rocm.ReadHandle(c))
		case "bytes", "allocation_size":
			t.varying(c, &r.Bytes)
		case "address":
			r.Address = rocm.ReadAddress(c)
			t.invalid = true
		case "retval":
			r.Result, _ = jsonscan.ParseInt(rocm.ReadLastMember(c))
		case "args":
			r.readArguments(c, out, t)
		case "queue_id":
			t.handle(c, &r.Queue)
		case "records":
			r.readCounters(c)
			t.invalid = true
		case "timestamp":
			r.HasTime = true
			t.varying(c, &r.Time)
		case "phase":
			r.Phase = c.Int()
		case "internal_correlation_id":
			t.varying(c, &r.Correlation)
		case "payload", "dispatch_data":
			if outermost {
				r.read(c, out, t, false)
			} else {
				c.Skip()
			}
		case "graph_exec_id":
			t.handle(c, &r.Graph)
		case "graph_node_id":
			t.handle(c, &r.GraphNode)
		default:
			c.Skip()
		}
	}
}

// readArguments reads a list of types, names and values, or a callback's object.
func (r *Record) readArguments(c *jsonscan.Cursor, out *rocm.Sink, t *template) {
	var key []byte
	switch c.Peek() {
	case '{':
		t.invalid = true
		for c.Object(); c.Field(&key); {
			value := c.Scalar()
			out.AddArgument(key, value)
			if string(key) == "message" {
				r.Message = value
			}
		}
	case '[':
		for c.Array(); c.Element(); {
			var name, value []byte
			for c.Object(); c.Field(&key); {
				switch string(key) {
				case "name":
					name = c.Scalar()
				case "value":
					value = t.text(c)
				default:
					c.Skip()
				}
			}
			out.AddArgument(name, value)
			t.targets = append(t.targets, target{argument: name})
			if len(t.targets) != len(t.gaps) { // the argument has no value, or two
				t.invalid = true
			}
		}
	default:
		c.Skip()
	}
}

func (r *Record) readCounters(c *jsonscan.Cursor) {
	var key []byte
	for c.Array(); c.Element(); {
		var s counterValue
		for c.Object(); c.Field(&key); {
			switch string(key) {
			case "counter_id", "id":
				s.counter = rocm.ReadHandle(c)
			case "value", "counter_value":
				text := c.Scalar()
				value, ok := rocm.ParseFloat(text)
				s.value = value
				if !ok {
					c.Fail(fmt.Errorf("expected a number, found %.40q", text))
				}
			default:
				c.Skip()
			}
		}
		r.Counters = append(r.Counters, s)
	}
}

func (r *Record) readCorrelation(c *jsonscan.Cursor, t *template) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "internal":
			t.varying(c, &r.Correlation)
		case "ancestor":
			t.varying(c, &r.Ancestor)
		case "external":
			t.handle(c, &r.External)
		default:
			c.Skip()
		}
	}
}

func (r *Record) readDispatch(c *jsonscan.Cursor, t *template) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "agent_id":
			r.Agent = r.Process.Agent(rocm.ReadHandle(c))
		case "queue_id":
			t.handle(c, &r.Queue)
		case "kernel_id":
			t.varying(c, &r.kernel)
		case "dispatch_id":
			t.varying(c, &r.Dispatch)
		case "private_segment_size":
			t.varying(c, &r.Scratch)
		case "group_segment_size":
			t.varying(c, &r.Shared)
		case "workgroup_size":
			readDimensions(c, t, &r.Workgroup)
		case "grid_size":
			readDimensions(c, t, &r.Grid)
		default:
			c.Skip()
		}
	}
}

func readDimensions(c *jsonscan.Cursor, t *template, size *[3]int64) {
	var key []byte
	for c.Object(); c.Field(&key); {
		if len(key) == 1 && 'x' <= key[0] && key[0] <= 'z' {
			t.varying(c, &size[key[0]-'x'])
		} else {
			c.Skip()
		}
	}
}
