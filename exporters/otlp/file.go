package otlp

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A File writes spans as OTLP/JSON lines, the format of the OpenTelemetry
// Collector's file exporter. It is a [Destination].
type File struct {
	w             io.Writer
	message, line []byte
}

// NewFile returns a File that writes whole lines to w.
func NewFile(w io.Writer) *File { return &File{w: w} }

func (*File) requestBytes() int { return maxRequestBytes / 4 } // the Collector reads lines of up to 1 MiB

func (f *File) take(_ context.Context, r *request) error {
	f.message = r.appendTo(f.message[:0])
	return f.write(f.message)
}

// write writes a ResourceSpans message.
func (f *File) write(message []byte) error {
	f.line = append(resourceSpansJSON().appendJSON(append(f.line[:0], `{"resourceSpans":[`...), message), "]}\n"...)
	_, err := f.w.Write(f.line)
	return err
}

// A jsonForm says how to turn a protobuf message into OTLP/JSON, by field number.
// protojson cannot: it writes ids in base64, and differently on each build.
type jsonForm struct{ fields []jsonField }

type jsonField struct {
	key     string // with its quotes and colon
	kind    protoreflect.Kind
	list    bool
	isID    bool
	message *jsonForm
}

var resourceSpansJSON = sync.OnceValue(func() *jsonForm {
	return formOf((*tracepb.ResourceSpans)(nil).ProtoReflect().Descriptor(), map[protoreflect.FullName]*jsonForm{})
})

func formOf(message protoreflect.MessageDescriptor, known map[protoreflect.FullName]*jsonForm) *jsonForm {
	if form := known[message.FullName()]; form != nil {
		return form
	}
	form := new(jsonForm)
	known[message.FullName()] = form
	for i := range message.Fields().Len() {
		d := message.Fields().Get(i)
		f := jsonField{key: `"` + d.JSONName() + `":`, kind: d.Kind(), list: d.IsList(), isID: strings.HasSuffix(d.JSONName(), "Id")}
		if d.Message() != nil {
			f.message = formOf(d.Message(), known)
		}
		form.fields = append(form.fields, make([]jsonField, max(int(d.Number())+1-len(form.fields), 0))...)
		form.fields[d.Number()] = f
	}
	return form
}

// appendJSON converts a message of our own encoding, in which the elements of a
// list stand together.
func (form *jsonForm) appendJSON(b, message []byte) []byte {
	b = append(b, '{')
	var previous *jsonField
	for len(message) > 0 {
		number, typ, n := protowire.ConsumeTag(message)
		f := &form.fields[number]
		if previous != nil && previous != f && previous.list {
			b = append(b, ']')
		}
		if previous != nil {
			b = append(b, ',')
		}
		if previous != f {
			if b = append(b, f.key...); f.list {
				b = append(b, '[')
			}
		}
		previous = f
		b, message = f.appendValue(b, typ, message[n:])
	}
	if previous != nil && previous.list {
		b = append(b, ']')
	}
	return append(b, '}')
}

func (f *jsonField) appendValue(b []byte, typ protowire.Type, in []byte) (out, rest []byte) {
	switch typ {
	case protowire.VarintType:
		v, n := protowire.ConsumeVarint(in)
		return f.appendNumber(b, v), in[n:]
	case protowire.Fixed64Type:
		v, n := protowire.ConsumeFixed64(in)
		return f.appendNumber(b, v), in[n:]
	case protowire.Fixed32Type:
		v, n := protowire.ConsumeFixed32(in)
		return f.appendNumber(b, uint64(v)), in[n:]
	default:
	}
	v, n := protowire.ConsumeBytes(in)
	switch {
	case f.message != nil:
		return f.message.appendJSON(b, v), in[n:]
	case f.kind == protoreflect.StringKind:
		b = appendEscaped(append(b, '"'), v)
	case f.isID:
		b = hex.AppendEncode(append(b, '"'), v)
	default:
		b = base64.StdEncoding.AppendEncode(append(b, '"'), v)
	}
	return append(b, '"'), in[n:]
}

func (f *jsonField) appendNumber(b []byte, v uint64) []byte {
	switch f.kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(b, v != 0)
	case protoreflect.Int64Kind:
		return append(strconv.AppendInt(append(b, '"'), int64(v), 10), '"')
	case protoreflect.Fixed64Kind:
		return append(strconv.AppendUint(append(b, '"'), v, 10), '"')
	case protoreflect.DoubleKind:
		switch x := math.Float64frombits(v); {
		case math.IsNaN(x):
			return append(b, `"NaN"`...)
		case math.IsInf(x, 1):
			return append(b, `"Infinity"`...)
		case math.IsInf(x, -1):
			return append(b, `"-Infinity"`...)
		default:
			return strconv.AppendFloat(b, x, 'g', -1, 64)
		}
	default:
		return strconv.AppendInt(b, int64(v), 10)
	}
}

// appendEscaped appends valid UTF-8 as the inside of a JSON string.
func appendEscaped(b, text []byte) []byte {
	start := 0
	for i, c := range text {
		if c < ' ' {
			b, start = hex.AppendEncode(append(append(b, text[start:i]...), `\u00`...), text[i:i+1]), i+1
		} else if c == '"' || c == '\\' {
			b, start = append(append(b, text[start:i]...), '\\'), i
		}
	}
	return append(b, text[start:]...)
}
