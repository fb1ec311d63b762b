package rocm

import (
	"fmt"

	"github.com/kernspan/kernspan/intercept/internal/jsonscan"
)

// A jsonRecord is a record whose names have yet to be looked up.
type jsonRecord struct {
	record
	kind, operation  int64
	kernel, external int64
	result           int64
	hasStart, hasEnd bool
	samples          []numberedSample

	// A callback has one time, and a marker's has its text.
	time, phase int64
	hasTime     bool
	message     []byte
}

// A numberedSample is a sample that has its counter's id for a key.
type numberedSample struct {
	counter int64
	value   float64
}

// read reads a record, and gives out the arguments of a call. The payload of a
// callback has the fields that a buffered record has at its top.
func (r *jsonRecord) read(c *jsonscan.Cursor, out *sink, outermost bool) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "kind":
			r.kind = c.Int()
		case "operation":
			r.operation = c.Int()
		case "start_timestamp":
			r.start, r.hasStart = c.Int(), true
		case "end_timestamp":
			r.end, r.hasEnd = c.Int(), true
		case "correlation_id":
			r.readCorrelation(c)
		case "thread_id":
			r.thread = c.Int()
		case "stream_id":
			r.stream = handle(c)
		case "dispatch_info":
			r.readDispatch(c)
		case "agent_id", "dst_agent_id":
			r.agent = r.process.agent(handle(c))
		case "src_agent_id":
			r.source = r.process.agent(handle(c))
		case "bytes", "allocation_size":
			r.bytes = c.Int()
		case "address":
			r.address = address(c)
		case "retval":
			r.result, _ = jsonscan.ParseInt(lastMember(c))
		case "args":
			r.readArguments(c, out)
		case "queue_id":
			r.queue = handle(c)
		case "records":
			r.readSamples(c)
		case "timestamp":
			r.time, r.hasTime = c.Int(), true
		case "phase":
			r.phase = c.Int()
		case "internal_correlation_id":
			r.correlation = c.Int()
		case "payload", "dispatch_data":
			if outermost {
				r.read(c, out, false)
			} else {
				c.Skip()
			}
		case "graph_exec_id":
			r.graph = handle(c)
		case "graph_node_id":
			r.graphNode = handle(c)
		default:
			c.Skip()
		}
	}
}

// readArguments reads a list of types, names and values, or a callback's object.
func (r *jsonRecord) readArguments(c *jsonscan.Cursor, out *sink) {
	var key []byte
	switch c.Peek() {
	case '{':
		for c.Object(); c.Field(&key); {
			value := c.Scalar()
			if out.argument(key, value); string(key) == "message" {
				r.message = value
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
					value = c.Scalar()
				default:
					c.Skip()
				}
			}
			out.argument(name, value)
		}
	default:
		c.Skip()
	}
}

func (r *jsonRecord) readSamples(c *jsonscan.Cursor) {
	var key []byte
	for c.Array(); c.Element(); {
		var s numberedSample
		for c.Object(); c.Field(&key); {
			switch string(key) {
			case "counter_id", "id":
				s.counter = handle(c)
			case "value", "counter_value":
				text := c.Scalar()
				value, ok := parseFloat(text)
				if s.value = value; !ok {
					c.Fail(fmt.Errorf("expected a number, found %.40q", text))
				}
			default:
				c.Skip()
			}
		}
		r.samples = append(r.samples, s)
	}
}

func (r *jsonRecord) readCorrelation(c *jsonscan.Cursor) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "internal":
			r.correlation = c.Int()
		case "ancestor":
			r.ancestor = c.Int()
		case "external":
			r.external = handle(c)
		default:
			c.Skip()
		}
	}
}

func (r *jsonRecord) readDispatch(c *jsonscan.Cursor) {
	var key []byte
	for c.Object(); c.Field(&key); {
		switch string(key) {
		case "agent_id":
			r.agent = r.process.agent(handle(c))
		case "queue_id":
			r.queue = handle(c)
		case "kernel_id":
			r.kernel = c.Int()
		case "dispatch_id":
			r.dispatch = c.Int()
		case "private_segment_size":
			r.scratch = c.Int()
		case "group_segment_size":
			r.shared = c.Int()
		case "workgroup_size":
			r.workgroup = dimensions(c)
		case "grid_size":
			r.grid = dimensions(c)
		default:
			c.Skip()
		}
	}
}

func dimensions(c *jsonscan.Cursor) (size [3]int64) {
	var key []byte
	for c.Object(); c.Field(&key); {
		if len(key) == 1 && 'x' <= key[0] && key[0] <= 'z' {
			size[key[0]-'x'] = c.Int()
		} else {
			c.Skip()
		}
	}
	return size
}

func address(c *jsonscan.Cursor) int64 {
	if c.Peek() != '"' {
		return handle(c)
	}
	text := c.String()
	n, ok := parseAddress(text)
	if !ok {
		c.Fail(fmt.Errorf("expected an address, found %.40q", text))
	}
	return n
}

// lastMember reads a value and returns its text, or that of its last member if
// it is an object, as a union or an optional is.
func lastMember(c *jsonscan.Cursor) (text []byte) {
	if c.Peek() != '{' {
		return c.Scalar()
	}
	var key []byte
	for c.Object(); c.Field(&key); {
		text = c.Scalar()
	}
	return text
}

// member reads an object and returns the text of one of its values.
func member(c *jsonscan.Cursor, name string) (text []byte) {
	var key []byte
	for c.Object(); c.Field(&key); {
		if string(key) == name {
			text = c.Scalar()
		} else {
			c.Skip()
		}
	}
	return text
}

// handle reads a number, bare or as the one member of an object: {"handle": 7}.
func handle(c *jsonscan.Cursor) (n int64) {
	if c.Peek() != '{' {
		return c.Int()
	}
	var key []byte
	for c.Object(); c.Field(&key); {
		n = c.Int()
	}
	return n
}
