package emit

import (
	"bytes"
	"strconv"

	"github.com/kernspan/kernspan/pipeline/event"
)

// Unsupported is the problem that every reader raises for records of a kind
// that it recognises as a record but does not carry into the trace.
var Unsupported = event.Problem{
	Name: "unsupported_records",
	Help: "records of a kind that kernspan does not read were left out",
}

// Dims adds a grid or block size to the next event's arguments.
func (w *Writer) Dims(key string, x, y, z int64) {
	var buf [64]byte
	b := strconv.AppendInt(append(buf[:0], '['), x, 10)
	b = strconv.AppendInt(append(b, ", "...), y, 10)
	b = strconv.AppendInt(append(b, ", "...), z, 10)
	w.Args.Text(key, string(append(b, ']')))
}

// opFields are the fields that PyTorch's emit_nvtx appends to an operator's
// name, and the keys that its own profiler gives them.
var opFields = map[string]string{
	"seq": "Sequence number", "op_id": "op_id", "sizes": event.ArgShapes, "input_op_ids": "input_op_ids",
}

// NameRange sets the kind and name of e from the text of an NVTX or ROCTx range.
// Text such as "aten::mm, seq = 7, sizes = [[2, 2]]" is an operator with
// arguments; anything else is a user's range.
func (w *Writer) NameRange(e *event.Event, text []byte) {
	name, key, rest := cutOpField(text)
	e.Kind, e.Name = event.Range, w.Intern(name)
	if key != "" || bytes.HasPrefix(name, []byte("aten::")) {
		e.Kind, e.Correlation = event.Op, 0
	}
	for key != "" {
		value, nextKey, nextRest := cutOpField(rest)
		if key == event.ArgShapes {
			w.Args.Text(key, string(value))
		} else if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			w.Extra.Int(key, n)
		} else {
			w.Extra.Text(key, string(value))
		}
		key, rest = nextKey, nextRest
	}
}

// cutOpField cuts text around its first ", field = ".
func cutOpField(text []byte) (before []byte, key string, after []byte) {
	for at := 0; ; {
		i := bytes.Index(text[at:], []byte(" = "))
		if i < 0 {
			return text, "", nil
		}
		at += i
		if comma := bytes.LastIndex(text[max(0, at-16):at], []byte(", ")); comma >= 0 {
			comma += max(0, at-16)
			if key, ok := opFields[string(text[comma+2:at])]; ok {
				return text[:comma], key, text[at+3:]
			}
		}
		at += 3
	}
}
