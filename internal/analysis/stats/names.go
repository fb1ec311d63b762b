package stats

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// MaxNames bounds the rows of a table. Further names share the row OtherNames.
	MaxNames = 1 << 16

	// OtherNames is the name of that row.
	OtherNames = "(other names)"
)

// byName is a table with a bounded number of rows. Its zero value is ready.
type byName[V any] map[string]*V

// row returns the row for a name, which starts as the zero V.
func (t *byName[V]) row(name string) *V {
	if v := (*t)[name]; v != nil {
		return v
	}
	name = t.rowName(name)
	if v := (*t)[name]; v != nil {
		return v
	}
	if *t == nil {
		*t = byName[V]{}
	}
	v := new(V)
	(*t)[strings.Clone(name)] = v // the name may be part of a much larger buffer
	return v
}

// absorb adds each row of another table to the row of its name.
func (t *byName[V]) absorb(later byName[V], add func(row, more *V)) {
	for _, name := range slices.Sorted(maps.Keys(later)) { // the order decides which names find room
		add(t.row(name), later[name])
	}
}

// clone returns a table whose rows are copies.
func (t *byName[V]) clone(copyOf func(V) V) byName[V] {
	cloned := make(byName[V], len(*t))
	for name, row := range *t {
		cloned[name] = new(copyOf(*row))
	}
	return cloned
}

// rowName returns name, or OtherNames if the table has no room for it.
func (t *byName[V]) rowName(name string) string {
	if len(*t) >= MaxNames && (*t)[name] == nil {
		return OtherNames
	}
	return name
}

// mostFirst returns the keys of counts, from the highest count down.
func mostFirst[K cmp.Ordered](counts map[K]int64) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}
