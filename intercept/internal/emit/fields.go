package emit

import (
	"math"
	"math/bits"
)

// Fields packs a record of a [Sorter], or unpacks it. Each method is given a field's
// address, and reads or sets the field.
type Fields struct {
	unpacking    bool
	major, minor int64
	name         string

	buffer []byte // the other fields so far, while packing
	rest   string // those still to come, while unpacking
}

// Key comes first. Sorting is fastest if it tells most records apart.
func (f *Fields) Key(major, minor *int64) {
	if f.unpacking {
		*major, *minor = f.major, f.minor
	} else {
		f.major, f.minor = *major, *minor
	}
}

// Name may follow Key. It is a text that many records share, and is stored once.
func (f *Fields) Name(name *string) {
	if f.unpacking {
		*name = f.name
	} else {
		f.name = *name
	}
}

// Ints are integers.
func (f *Fields) Ints(fields ...*int64) {
	for _, n := range fields {
		if f.unpacking {
			*n = f.readInt()
		} else {
			f.writeInt(*n)
		}
	}
}

// Number is an integer of any type.
func Number[N ~int | ~uint8](f *Fields, n *N) {
	wide := int64(*n)
	f.Ints(&wide)
	*n = N(wide)
}

// Float is a real number, which sorts by its bits.
func (f *Fields) Float(v *float64) {
	n := int64(math.Float64bits(*v))
	f.Ints(&n)
	*v = math.Float64frombits(uint64(n))
}

// Text is a string. The shorter one sorts first.
func Text[S ~string | ~[]byte](f *Fields, s *S) {
	length := len(*s)
	Number(f, &length)
	if !f.unpacking {
		f.buffer = append(f.buffer, *s...)
		return
	}
	*s = S(f.rest[:length])
	f.rest = f.rest[length:]
}

// List is a slice, with the function that lists the fields of an element.
func List[E any](f *Fields, list *[]E, fields func(*E, *Fields)) {
	length := len(*list)
	Number(f, &length)
	if f.unpacking {
		*list = make([]E, length)
	}
	for i := range *list {
		fields(&(*list)[i], f)
	}
}

// An integer is packed as a header and then its significant bytes, the highest first, so that
// packed integers sort as the integers do. The header is zeroHeader plus the count of those
// bytes. For a negative integer it counts downwards from just below zeroHeader.
const zeroHeader = 16

func (f *Fields) writeInt(n int64) {
	size := (bits.Len64(uint64(max(n, ^n))) + 7) / 8
	header := zeroHeader + size
	if n < 0 {
		header = zeroHeader - 1 - size
	}
	f.buffer = append(f.buffer, byte(header))
	for i := size - 1; i >= 0; i-- {
		f.buffer = append(f.buffer, byte(n>>(8*i)))
	}
}

func (f *Fields) readInt() int64 {
	var n int64
	size := int(f.rest[0]) - zeroHeader
	if size < 0 {
		size = -1 - size
		n = -1
	}
	for i := range size {
		n = n<<8 | int64(f.rest[1+i])
	}
	f.rest = f.rest[1+size:]
	return n
}
