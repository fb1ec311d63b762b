package rocm

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/jsonscan"
)

// readRecords reads buffer_records, which holds an array for each kind.
func (p *jsonProcess) readRecords(s *jsonscan.Stream) error {
	return s.Object(func(array string) error {
		var add func(*recordParser)
		switch {
		case array == "kernel_dispatch":
			add = (*recordParser).addKernel
		case array == "memory_copy":
			add = (*recordParser).addCopy
		case array == "memory_allocation", array == "scratch_memory":
			add = (*recordParser).addMemory
		case array == "marker_api":
			add = (*recordParser).addMarker
		case strings.HasSuffix(array, "_api"):
			add = (*recordParser).addCall
		default:
			return p.countRecords(s, array)
		}
		return s.Records(func() jsonscan.Parser {
			return &recordParser{sink: newSink(p.out.Fork(), p.out.place+": "+array), tables: p, array: array, add: add}
		})
	})
}

// A recordParser reads the records of one array. Keys mean the same in every
// kind of record, so one loop reads them all, and only add differs.
type recordParser struct {
	*sink
	tables *jsonProcess
	array  string
	add    func(*recordParser)

	r    jsonRecord
	text []byte
}

// A jsonRecord is a record whose names have yet to be looked up.
type jsonRecord struct {
	record
	kind, operation  int64
	kernel, external int64
	result           int64
	hasStart, hasEnd bool
}

func (p *recordParser) Commit() error { return p.Flush() }

func (p *recordParser) Record(c *jsonscan.Cursor) {
	p.r = jsonRecord{record: record{process: p.tables.process}}
	switch p.r.read(c); {
	case c.Err() != nil:
	case !p.r.hasStart || !p.r.hasEnd:
		p.Problem(malformed, 1, fmt.Sprintf("%s: byte %d", p.place, c.Offset()))
	default:
		p.add(p)
	}
}

func (r *jsonRecord) read(c *jsonscan.Cursor) {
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
			r.result, _ = jsonscan.ParseInt(member(c, "uint64_t_retval"))
		case "graph_exec_id":
			r.graph = handle(c)
		case "graph_node_id":
			r.graphNode = handle(c)
		default:
			c.Skip()
		}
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

// kindName returns the name of the record's kind, or nil.
func (p *recordParser) kindName() []byte {
	if kinds := p.tables.kinds; uint64(p.r.kind) < uint64(len(kinds)) {
		return kinds[p.r.kind].name
	}
	return nil
}

// operationName returns the name of the record's function or operation.
func (p *recordParser) operationName() []byte {
	if p.kindName() != nil {
		if names := p.tables.kinds[p.r.kind].operations; uint64(p.r.operation) < uint64(len(names)) {
			return names[p.r.operation]
		}
	}
	return p.numbered(p.array, p.r.operation)
}

func (p *recordParser) addKernel() {
	r, sym := &p.r.record, p.tables.symbols[p.r.kernel]
	if r.name, r.registers = sym.name, sym.registers; len(r.name) == 0 {
		r.name = p.numbered("kernel", p.r.kernel)
	}
	p.text = append(p.text[:0], p.tables.aliases[p.r.external]...)
	r.alias = p.text
	p.kernel(r)
}

func (p *recordParser) addCopy() {
	p.r.name = p.operationName()
	p.copy(&p.r.record)
}

func (p *recordParser) addMemory() {
	p.r.name = p.operationName()
	p.memory(&p.r.record)
}

func (p *recordParser) addCall() {
	p.r.name = p.operationName()
	if p.r.result != 0 && bytes.HasPrefix(p.kindName(), []byte("HIP_RUNTIME")) {
		p.r.status = hipError(p.r.name, p.r.result)
	}
	p.host(&p.r.record, callDomain)
}

// hipError returns the error in a HIP function's result, or 0. The result is a
// union, of which a hipError_t fills the low half.
func hipError(function []byte, result int64) int64 {
	const notReady = 600 // the ordinary answer to a query
	switch string(function) {
	case "hipApiName", "hipCreateChannelDesc", "hipGetErrorName", "hipGetErrorString",
		"hipGetStreamDeviceId", "hipKernelNameRef", "hipKernelNameRefByPtr":
		return 0 // these return no hipError_t
	}
	if status := int64(uint32(result)); status != notReady {
		return status
	}
	return 0
}

func (p *recordParser) addMarker() {
	r := &p.r.record
	if kind := p.kindName(); kind != nil && domainOf(kind) != markerDomain {
		p.addCall()
		return
	}
	if message := p.tables.messages[r.correlation]; message != "" {
		p.text = append(p.text[:0], message...)
		r.name = p.text
	} else {
		r.name = p.operationName()
	}
	p.host(r, markerDomain)
}
