package nsys

import "github.com/kernspan/kernspan/intercept/internal/sqlite"

// cacheBytes bounds the strings in memory. PyTorch's NVTX ranges each have a
// text of their own, so the table can be as long as the trace.
const cacheBytes = 4 << 20

// A stringCache looks up the table of strings. It gives only those that records
// name; the table may also hold the program's environment and output.
type stringCache struct {
	index *sqlite.Query
	value sqlite.Column
	known map[int64]string
	size  int
}

func newStringCache(db *sqlite.DB) *stringCache {
	index := db.Index(stringTable, "id")
	return &stringCache{index: index, value: index.Column("value"), known: map[int64]string{}}
}

// at returns the string whose id is in a column of the current row.
func (c *stringCache) at(column sqlite.Column) (string, bool) {
	id := column.Int()
	if id == 0 && column.Null() {
		return "", false
	}
	s, ok := c.known[id]
	if ok || !c.index.Find(id) {
		return s, ok
	}
	s = c.value.Text()
	const entryBytes = 48
	if c.size += len(s) + entryBytes; c.size > cacheBytes {
		clear(c.known)
		c.size = len(s)
	}
	c.known[id] = s
	return s, true
}

// close returns the first error of any lookup.
func (c *stringCache) close() error { return c.index.Close() }
