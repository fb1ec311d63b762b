package parquet

import (
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/kernspan/kernspan/internal/encoding/wire"
)

// A leaf makes the values of one of the schema's leaf columns. A value carries its column's
// index, and levels that say whether it is null and whether it continues a map.
type leaf struct {
	kind                          parquet.Kind
	index, repetition, definition int
	null                          parquet.Value
}

func leafAt(path ...string) *leaf {
	column, _ := schema.Lookup(path...)
	return &leaf{
		kind:       column.Node.Type().Kind(),
		index:      column.ColumnIndex,
		repetition: column.MaxRepetitionLevel,
		definition: column.MaxDefinitionLevel,
		null:       parquet.NullValue().Level(0, 0, column.ColumnIndex),
	}
}

func (l *leaf) optional() bool { return l.definition > 0 }

// value returns v as a value of l. In a map, it continues the row before.
func (l *leaf) value(v parquet.Value) parquet.Value {
	return v.Level(l.repetition, l.definition, l.index)
}

// first returns v as the first value of a row's map.
func (l *leaf) first(v parquet.Value) parquet.Value { return v.Level(0, l.definition, l.index) }

func (l *leaf) boolean(b bool) parquet.Value { return l.value(parquet.BooleanValue(b)) }

func (l *leaf) int(n int64) parquet.Value {
	if l.kind == parquet.Int32 {
		return l.value(parquet.Int32Value(int32(n)))
	}
	return l.value(parquet.Int64Value(n))
}

// text does not copy a valid s. That is safe because the writer only reads it.
func (l *leaf) text(s string) parquet.Value {
	s = wire.Valid(s)
	return l.value(parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(s), len(s))))
}
