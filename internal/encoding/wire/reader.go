package wire

import "google.golang.org/protobuf/encoding/protowire"

// A Field is one field of a message. A number is in Value. Text, bytes and
// nested messages are in Bytes.
type Field struct {
	Number protowire.Number
	Value  uint64
	Bytes  []byte
}

// A Reader reads a message field by field.
type Reader struct {
	Field
	rest   []byte
	Broken bool // the message ended inside a field, or is no protobuf
}

// Read returns a Reader before the first field of message.
func Read(message []byte) Reader { return Reader{rest: message} }

// Rest returns the fields after the current one.
func (r *Reader) Rest() []byte { return r.rest }

// Next moves to the next field, and reports whether there is one.
func (r *Reader) Next() bool {
	if len(r.rest) == 0 {
		return false
	}
	number, typ, n := protowire.ConsumeTag(r.rest)
	if n > 0 {
		r.Field = Field{Number: number}
		r.rest = r.rest[n:]
		switch typ {
		case protowire.VarintType:
			r.Value, n = protowire.ConsumeVarint(r.rest)
		case protowire.Fixed64Type:
			r.Value, n = protowire.ConsumeFixed64(r.rest)
		case protowire.BytesType:
			r.Bytes, n = protowire.ConsumeBytes(r.rest)
		default:
			n = protowire.ConsumeFieldValue(number, typ, r.rest)
		}
	}
	r.Broken = n < 0
	if r.Broken {
		r.rest = nil
		return false
	}
	r.rest = r.rest[n:]
	return true
}
