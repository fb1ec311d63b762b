package xla

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A Span is an event whose kind is to follow from its stats.
type Span struct {
	event.Event

	work   event.Kind // what its stats say that it is, if it is on a GPU
	isStep bool
}

// AddStat takes in a stat, whose value is text. Most become arguments in w.
func (s *Span) AddStat(w *emit.Writer, key string, value []byte) {
	switch key {
	case "correlation_id":
		id, _ := jsonscan.ParseInt(value)
		s.Correlation = event.Correlation(id)
	case "kernel_details":
		s.work = event.Kernel
		addDetails(&w.Args, value)
	case "memcpy_details":
		s.work = event.Copy
		addDetails(&w.Args, value)
	case "memset_details":
		s.work = event.Memset
		addDetails(&w.Args, value)
	case "cuda_graph_exec_id":
		s.work = event.Graph
		addValue(&w.Args, key, value)
	case "context_id":
		addValue(&w.Args, "context", bytes.TrimPrefix(value, []byte("$$")))
	case "cuda_graph_id":
		addValue(&w.Args, emit.ArgGraph, value)
	case "cuda_graph_node_id":
		addValue(&w.Args, emit.ArgGraphNode, value)
	case "step_num":
		s.isStep = true
		addValue(&w.Extra, key, value)
	case "run_id", "num_executions", "group_id":
		addValue(&w.Extra, key, value)
	case "scope_range_id": // only numbers the profiler's records
	default:
		addValue(&w.Args, key, value)
	}
}

// addDetails adds the fields of a text like "regs:16 grid:16,1,1 occ_pct:100".
func addDetails(args *event.ArgsBuilder, text []byte) {
	shared := int64(-1) // until a part of the shared memory is seen
	for field := range bytes.FieldsSeq(text) {
		key, value, _ := bytes.Cut(field, []byte(":"))
		switch string(key) {
		case "regs":
			addValue(args, event.ArgRegisters, value)
		case "shm", "group_mem": // older TensorFlow's and AMD's words for all of it
			addValue(args, string(key), value)
			fallthrough
		case "static_shared", "dynamic_shared":
			n, _ := jsonscan.ParseInt(value)
			shared = max(shared, 0) + n
		case "private_mem":
			addValue(args, string(key), value)
			addValue(args, event.ArgScratch, value)
		case event.ArgGrid, event.ArgBlock:
			args.Text(string(key), "["+strings.ReplaceAll(string(value), ",", ", ")+"]")
		case "size", "num_bytes":
			addValue(args, event.ArgBytes, value)
		default:
			addValue(args, string(key), value)
		}
	}
	if shared >= 0 {
		args.Int(event.ArgSharedMemory, shared)
	}
}

// addValue adds text as an integer if it is one that fits, and otherwise as text.
func addValue(args *event.ArgsBuilder, key string, text []byte) {
	n, isInt := jsonscan.ParseInt(text)
	wrapped := isInt && n < 0 && text[0] != '-'
	if isInt && !wrapped && !bytes.ContainsAny(text, "eE") {
		args.Int(key, n)
	} else {
		args.Text(key, string(text))
	}
}

// SetDeviceKind gives s the kind of its GPU work. If nothing says which that is, s becomes a
// kernel, and the result is false.
func (s *Span) SetDeviceKind() (certain bool) {
	switch {
	case s.work != 0:
		s.Kind = s.work
	case strings.HasPrefix(s.Name, "Memset"):
		s.Kind = event.Memset
	default:
		s.Kind = event.Kernel
		return false
	}
	return true
}

var runtimeCall = regexp.MustCompile(`^(cu|cuda|hip)[A-Z]\w*$`)

// SetHostKind takes a user's TraceAnnotation for an operator, as nothing tells it from
// XLA's own. A StepTraceAnnotation is a range.
func (s *Span) SetHostKind() {
	switch {
	case s.Correlation != 0, runtimeCall.MatchString(s.Name):
		s.Kind = event.Call
		s.Name, _, _ = strings.Cut(s.Name, " (CudaGraph:")
	case s.isStep:
		s.Kind = event.Range
	case strings.HasPrefix(s.Name, "$"):
		s.Kind = event.Python
		s.Name = s.Name[1:]
	default:
		s.Kind = event.Op
	}
}
