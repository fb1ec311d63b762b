package stored

import (
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// tables are a sequence's interned strings at one place in the file. They never change, so any
// goroutine may read them. Later tables of a generation share their memory, and only add to it.
type tables struct {
	generation    *generation
	categories    table[category]
	names, values table[string]
	keys          [pftrace.KeyClasses]table[string]
}

// A generation stands for a sequence from one emptying of its tables to the next. Within it, an id
// has one meaning.
type generation struct{ _ byte } // values of no size may share an address

func newTables() *tables { return &tables{generation: new(generation)} }

// A category says what a slice is. The exporter derives the slices of other categories than a
// kind's or a problem's, so those are not read back.
type category struct {
	kind    event.Kind
	problem bool
}

var categories = func() map[string]category {
	categories := map[string]category{pftrace.Problem: {problem: true}}
	for kind := range event.Kinds() {
		if !kind.IsSignal() {
			categories[kind.String()] = category{kind: kind}
		}
	}
	return categories
}()

// A table holds entries that are numbered from 1.
type table[T any] []T

func (t table[T]) get(number uint64) (entry T) {
	if number-1 < uint64(len(t)) {
		entry = t[number-1]
	}
	return entry
}

func (t *table[T]) add(number uint64, entry T) error {
	if number != uint64(len(*t))+1 {
		return errBroken
	}
	*t = append(*t, entry)
	return nil
}

func (t *tables) key(id uint64) string {
	return t.keys[id%pftrace.KeyClasses].get(id / pftrace.KeyClasses)
}

// with returns t and the strings that a packet interns. It shares them through w, as all ranks
// have much the same ones.
func (t *tables) with(packet []byte, w *emit.Writer) (*tables, error) {
	next := *t
	for field := wire.Read(packet); field.Next(); {
		if field.Number != pftrace.PacketInterned {
			continue
		}
		for entry := wire.Read(field.Bytes); entry.Next(); {
			if err := next.add(entry.Field, w); err != nil {
				return nil, err
			}
		}
	}
	return &next, nil
}

// add adds one field of an InternedData message.
func (t *tables) add(entry wire.Field, w *emit.Writer) error {
	var id uint64
	var text []byte
	for r := wire.Read(entry.Bytes); r.Next(); {
		if r.Number == pftrace.InternedID {
			id = r.Value
		} else {
			text = r.Bytes
		}
	}
	switch entry.Number {
	case pftrace.InternedCategories:
		return t.categories.add(id, categories[string(text)])
	case pftrace.InternedNames:
		return t.names.add(id, w.Intern(text))
	case pftrace.InternedKeys:
		return t.keys[id%pftrace.KeyClasses].add(id/pftrace.KeyClasses, w.Intern(text))
	case pftrace.InternedValues:
		return t.values.add(id, w.Intern(text))
	}
	return nil
}
