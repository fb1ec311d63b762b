package parquet

import (
	"bytes"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// mapLeaves are the two leaves of a map.
type mapLeaves struct{ key, value *leaf }

var (
	argLeaves     = mapLeavesOf("args")
	counterLeaves = mapLeavesOf("counters")
)

func mapLeavesOf(name string) mapLeaves {
	return mapLeaves{key: leafAt(name, "key_value", "key"), value: leafAt(name, "key_value", "value")}
}

type entry struct{ key, value parquet.Value }

func compareKeys(a, b entry) int { return bytes.Compare(a.key.ByteArray(), b.key.ByteArray()) }

// sortEntries keeps only the first value of a key, because readers refuse a map with a repeated key.
func sortEntries(entries []entry) []entry {
	if len(entries) < 2 {
		return entries
	}
	slices.SortStableFunc(entries, compareKeys)
	return slices.CompactFunc(entries, func(a, b entry) bool { return compareKeys(a, b) == 0 })
}

// mapValues are the values of a map's two leaves, for the rows of a chunk.
type mapValues struct {
	leaves       *mapLeaves
	keys, values []parquet.Value
}

func (m *mapValues) reset() {
	m.keys = m.keys[:0]
	m.values = m.values[:0]
}

// add adds one row's map, which it merges from two sorted lists. Where both have a key, shared wins.
func (m *mapValues) add(shared, extra []entry) {
	if len(shared)+len(extra) == 0 {
		m.keys = append(m.keys, m.leaves.key.null)
		m.values = append(m.values, m.leaves.value.null)
		return
	}
	start := len(m.keys)
	for len(shared) > 0 && len(extra) > 0 {
		switch order := compareKeys(shared[0], extra[0]); {
		case order < 0:
			m.append(shared[:1])
			shared = shared[1:]
		case order > 0:
			m.append(extra[:1])
			extra = extra[1:]
		default:
			extra = extra[1:]
		}
	}
	m.append(shared)
	m.append(extra)
	m.keys[start] = m.leaves.key.first(m.keys[start])
	m.values[start] = m.leaves.value.first(m.values[start])
}

func (m *mapValues) append(entries []entry) {
	for i := range entries {
		m.keys = append(m.keys, entries[i].key)
		m.values = append(m.values, entries[i].value)
	}
}
