package xplane

import (
	"cmp"
	"slices"
)

const (
	// maxEntries bounds the index of one table, which takes 24 bytes an entry.
	maxEntries = 2 << 20

	maxCacheBytes = 8 << 20
)

// A metadata names an event or a stat.
type metadata struct {
	name, displayName string
	stats             [][]byte // those that all its events have, encoded
}

// A table is one of a plane's two maps of metadata. It holds only where each entry lies in the
// file, and the entries that were used lately.
type table struct {
	window  *window
	entries []entry

	cache      map[uint64]*metadata
	cacheBytes int
}

type entry struct {
	id    uint64
	value extent
}

// add notes an entry of the map.
func (t *table) add(m message) {
	var e entry
	for m.next() {
		switch m.number {
		case entryKey:
			e.id = m.value
		case entryValue:
			e.value = m.content
		}
	}
	t.entries = append(t.entries, e)
}

// sort must be called between the last add and the first get.
func (t *table) sort() {
	slices.SortStableFunc(t.entries, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
}

// get returns the metadata with an id, or nil.
func (t *table) get(id uint64) *metadata {
	if found := t.cache[id]; found != nil {
		return found
	}
	i, ok := slices.BinarySearchFunc(t.entries, id, func(e entry, id uint64) int { return cmp.Compare(e.id, id) })
	if !ok {
		return nil
	}
	if t.cache == nil || t.cacheBytes > maxCacheBytes {
		t.cache = map[uint64]*metadata{}
		t.cacheBytes = 0
	}
	found, size := decodeMetadata(t.window.message(t.entries[i].value))
	t.cache[id] = found
	t.cacheBytes += size
	return found
}

// decodeMetadata also returns about how much memory the result takes. It leaves out the stats
// past maxValueBytes, which can only be serialised programs.
func decodeMetadata(m message) (_ *metadata, size int) {
	const overheadBytes = 100
	found := new(metadata)
	for m.next() {
		switch {
		case m.number == metadataName:
			found.name = m.text()
		case m.number == metadataDisplayName:
			found.displayName = m.text()
		case m.number == metadataStat && int64(size)+m.content.size() < maxValueBytes:
			found.stats = append(found.stats, slices.Clone(m.bytes()))
			size += int(m.content.size()) + overheadBytes
		}
	}
	return found, size + len(found.name) + len(found.displayName) + overheadBytes
}
