package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/kernspan/kernspan/intercept/internal/rocm/btree"
)

// A Query reads the rows of one table. Ask for its columns and joins, and then
// run it; a [Column] gives its value in the current row, with no allocation.
//
//	q := db.Select("kernel")
//	start := q.Column("start")
//	name := q.Join("string", "id", q.Column("name_id")).Column("text")
//	err := q.Each(func() error { return use(start.Int(), name.Bytes()) })
//
// Several queries may be running at once. A long table is read much faster with no
// [Query.Where] or [Query.Compute].
type Query struct {
	Table

	db   *DB
	name string
	stmt *sqlite3.Stmt // nil until the first row is asked for
	done bool
	err  error

	results, from, where, order []string

	sources, sorted      []*source // of the results and of the order, where they are stored
	joins                []join
	needsEngine, planned bool
	walk                 *walk // nil if the engine gives the rows
}

type join struct {
	Table
	key   string
	value *source
}

// A Table is one of the tables of a query.
type Table struct {
	query  *Query
	schema *schema // nil if the table is missing
	alias  string
}

// Select starts a query of a table.
func (db *DB) Select(table string) *Query {
	q := &Query{db: db, name: table}
	q.Table = Table{q, db.table(table), "t0"}
	q.from, q.done = []string{"main." + quote(table) + " t0"}, q.schema == nil
	return q
}

// Index starts a query of a table whose rows are reached with [Query.Find].
func (db *DB) Index(table, key string) *Query {
	q := db.Select(table)
	if q.done = !q.schema.has(key); !q.done {
		q.from[0] = q.keyed(q.schema, key) + " t0"
		q.Where("t0.%s = ?", quote(key))
	}
	return q
}

// IndexBy runs q into a temporary file, so that its rows can be reached with
// [Query.Find] by keys that no table has an index for. Of several rows with the
// same keys, Find gives the least. Call it after the last [Table.Column].
func (q *Query) IndexBy(keys ...Column) {
	if q.done = q.done || slices.ContainsFunc(keys, Column.Missing); q.done {
		return
	}
	var columns, sorted []string
	for i := range q.results {
		columns = append(columns, fmt.Sprintf("c%d", i))
	}
	for _, key := range keys {
		sorted = append(sorted, columns[key.index])
	}
	name, err := q.db.save(q.sql(), columns, slices.Concat(sorted, columns))
	q.fail(err)
	q.results, q.from, q.order = columns, []string{name}, columns
	q.where = []string{strings.Join(sorted, " = ? AND ") + " = ?"}
}

// Join gives each row the one row of table whose column key equals value. Where
// there is none, or the table is missing, its columns are NULL.
func (q *Query) Join(table, key string, value Column) Table {
	t := Table{q, q.db.table(table), fmt.Sprintf("t%d", len(q.from))}
	if !t.schema.has(key) || value.Missing() {
		return Table{query: q}
	}
	// The + strips the value's affinity, which could rule out the key's index.
	q.from = append(q.from, fmt.Sprintf("LEFT JOIN %s %s ON %[2]s.%s = +%v", q.keyed(t.schema, key), t.alias, quote(key), value))
	q.joins = append(q.joins, join{t, key, value.source})
	return t
}

func (q *Query) keyed(s *schema, key string) string {
	name, err := q.db.keyed(s, key)
	q.fail(err)
	return name
}

// Column returns the first of the named columns that t has. If it has none, the
// column is always NULL, and costs nothing to read.
func (t Table) Column(names ...string) Column {
	for _, name := range names {
		if t.schema.has(name) {
			return t.query.result(t.alias+"."+quote(name), &source{Table: t, column: t.schema.index(name)})
		}
	}
	return Column{}
}

// Compute returns a column that an SQL expression gives. As in [Query.Where],
// the expression is formatted by fmt, and a Column prints as its SQL.
func (q *Query) Compute(format string, args ...any) Column {
	q.needsEngine = true
	return q.result(fmt.Sprintf(format, args...), new(source))
}

func (q *Query) result(sql string, s *source) Column {
	q.results, q.sources = append(q.results, "("+sql+")"), append(q.sources, s)
	return Column{q, len(q.results) - 1, s}
}

// Where keeps only the rows that meet an SQL condition, such as
// q.Where("%v > 0", start).
func (q *Query) Where(format string, args ...any) {
	q.where = append(q.where, fmt.Sprintf("("+format+")", args...))
}

// OrderBy sorts the rows, in temporary files if they are many.
func (q *Query) OrderBy(columns ...Column) {
	for _, c := range columns {
		if !c.Missing() {
			q.order, q.sorted = append(q.order, c.String()), append(q.sorted, c.source)
		}
	}
}

// Each calls row for every row, until it returns an error, and closes q.
func (q *Query) Each(row func() error) error {
	for q.Next() {
		if err := row(); err != nil {
			return cmp.Or(q.Close(), err)
		}
	}
	return q.Close()
}

// Next moves to the next row. At the end or on an error it returns false, and
// [Query.Close] tells which.
func (q *Query) Next() bool {
	switch {
	case !q.prepare():
	case q.walk != nil:
		q.done = !q.walkOn()
	default:
		q.done = !q.step()
	}
	return !q.done
}

// Find moves a query from [DB.Index] or [Query.IndexBy] to the row with the given
// keys, and reports whether there is one. [Query.Close] returns any error.
func (q *Query) Find(keys ...int64) bool {
	if !q.prepare() {
		return false
	}
	q.fail(q.stmt.Reset())
	for i, key := range keys {
		q.fail(q.stmt.BindInt64(i+1, key))
	}
	return !q.done && q.step()
}

// Close ends q and returns its first error, which names the table.
func (q *Query) Close() error {
	if q.stmt != nil {
		q.fail(q.stmt.Close())
	}
	q.stmt, q.done = nil, true
	return q.err
}

func (q *Query) prepare() bool {
	if q.stmt == nil && !q.done {
		q.start()
	}
	return !q.done
}

func (q *Query) start() {
	if q.Ahead(); q.walk != nil && <-q.walk.inOrder {
		q.where, q.order = []string{"t0.rowid = ?"}, nil
	} else {
		q.walk = nil
		for _, s := range q.sources {
			s.link = nil
		}
	}
	var err error
	q.stmt, _, err = q.db.conn.Prepare(q.sql())
	q.fail(err)
}

func (q *Query) sql() string {
	sql := "SELECT " + cmp.Or(strings.Join(q.results, ", "), "NULL") + " FROM " + strings.Join(q.from, " ")
	if len(q.where) > 0 {
		sql += " WHERE " + strings.Join(q.where, " AND ")
	}
	if len(q.order) > 0 {
		sql += " ORDER BY " + strings.Join(q.order, ", ")
	}
	return sql
}

func (q *Query) step() bool {
	if q.stmt.Step() {
		return true
	}
	q.fail(q.stmt.Err())
	return false
}

func (q *Query) fail(err error) {
	if err != nil && q.err == nil {
		q.err, q.done = q.explain(err), true
	}
}

func (q *Query) explain(err error) error {
	if errors.Is(err, btree.ErrCorrupt) {
		err = sqlite3.CORRUPT
	}
	return fmt.Errorf("table %s: %w", q.name, q.db.explain(err))
}

// A walk reads a query's rows from the file's pages, which is several times quicker than
// the engine. The query's statement then selects one row, for a value that needs converting.
type walk struct {
	rows     *btree.Cursor
	joins    []*link
	inOrder  chan bool
	selected bool // the statement is on the current row
}

// A link is one of a walk's tables.
type link struct {
	*btree.Cursor
	key    *source    // of a join
	absent btree.Type // of all values if there is no row, or else present
}

const present = btree.Int

// A source is where one of a query's results is stored.
type source struct {
	Table
	column int // or rowid
	*link      // nil unless the query walks
}

const rowid = -1

func (s *source) typ() btree.Type {
	switch {
	case s.link == nil:
		return btree.Other
	case s.absent != present:
		return s.absent
	case s.column == rowid:
		return btree.Int
	}
	return s.Type(s.column)
}

func (s *source) int() int64 {
	if s.column == rowid {
		return s.ID
	}
	return s.Int(s.column)
}

// Ahead starts finding out, on another goroutine, whether the rows are already stored in
// the order of [Query.OrderBy]. Call it, if at all, once q is complete.
func (q *Query) Ahead() {
	if !q.planned && !q.done {
		q.planned, q.walk = true, q.planWalk()
	}
}

// planWalk returns nil unless q only asks for stored values.
func (q *Query) planWalk() *walk {
	if len(q.where) > 0 || q.needsEngine || slices.ContainsFunc(q.sorted, func(s *source) bool { return s.Table != q.Table }) {
		return nil
	}
	file := q.db.pages()
	if file == nil {
		return nil
	}
	w := &walk{inOrder: make(chan bool, 1)}
	for i, t := range append([]join{{Table: q.Table}}, q.joins...) {
		root, id := q.db.layout(t.schema)
		if root == 0 || i > 0 && id != t.schema.index(t.key) {
			return nil
		}
		own := slices.DeleteFunc(slices.Clone(q.sources), func(s *source) bool { return s.Table != t.Table })
		for _, s := range own {
			if s.column == id {
				s.column = rowid
			}
		}
		l := newLink(file, root, own)
		if l.key = t.value; i > 0 {
			w.joins = append(w.joins, l)
			continue
		}
		var keys []*source
		for _, s := range q.sorted {
			keys = append(keys, new(*s))
		}
		w.rows = l.Cursor
		go func(l *link) { w.inOrder <- l.inOrder(q.db.ctx, keys) }(newLink(file.Clone(), root, keys))
	}
	return w
}

// newLink opens a table for reading the sources.
func newLink(file *btree.File, root uint32, sources []*source) *link {
	l, width := &link{absent: present}, 0
	for _, s := range sources {
		s.link, width = l, max(width, s.column+1)
	}
	l.Cursor = file.Table(root, width)
	return l
}

// inOrder reports whether the keys are integers that never fall. Closing the database ends it.
func (l *link) inOrder(ctx context.Context, keys []*source) bool {
	before := slices.Repeat([]int64{math.MinInt64}, len(keys))
	for len(keys) > 0 && l.Next() && ctx.Err() == nil {
		tied := true
		for i, s := range keys {
			if s.typ() != btree.Int {
				return false
			}
			key := s.int()
			if tied && key < before[i] {
				return false
			}
			tied, before[i] = tied && key == before[i], key
		}
	}
	return l.Err() == nil
}

func (q *Query) walkOn() bool {
	w := q.walk
	if w.selected = false; !w.rows.Next() {
		q.fail(w.rows.Err())
		return false
	}
	for _, l := range w.joins {
		switch l.absent = l.key.typ(); {
		case l.absent == btree.Null:
		case l.absent != btree.Int:
			l.absent = btree.Other
		case !l.Find(l.key.int()):
			l.absent = btree.Null
			q.fail(l.Err())
		}
	}
	q.fail(q.db.ctx.Err())
	return !q.done
}

// row returns the statement, on the current row.
func (q *Query) row() *sqlite3.Stmt {
	if w := q.walk; w != nil && !w.selected {
		if w.selected = true; !q.Find(w.rows.ID) {
			q.fail(btree.ErrCorrupt)
		}
	}
	return q.stmt
}

// pages returns the database's file, or nil if a write-ahead log may have newer pages.
func (db *DB) pages() *btree.File {
	handle, _ := db.conn.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	file, ok := handle.(io.ReaderAt)
	if !ok || db.ask("SELECT journal_mode <> 'wal' FROM pragma_journal_mode")[0] == 0 {
		return nil
	}
	return btree.Open(file)
}

// layout returns a table's root page, and the column that is its rowid or else -1. The root
// is 0 if the table has no rowid to go by, or has generated columns.
func (db *DB) layout(s *schema) (root uint32, id int) {
	answer := db.ask(`
		SELECT rootpage, NOT EXISTS (SELECT 1 FROM pragma_index_list(?1, 'main') WHERE origin = 'pk')
		FROM main.sqlite_schema WHERE type = 'table' AND name = ?1
		AND NOT EXISTS (SELECT 1 FROM pragma_table_list(?1) WHERE wr)
		AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(?1, 'main') WHERE hidden OR name LIKE 'rowid')`, s.name)
	if id = -1; len(s.primary) == 1 && answer[1] == 1 {
		id = s.index(s.primary[0])
	}
	return uint32(answer[0]), id
}

// ask returns the start of a query's first row, or zeros if there is none.
func (db *DB) ask(sql string, texts ...string) (answer [2]int64) {
	stmt, _, err := db.conn.Prepare(sql)
	if err != nil {
		return answer
	}
	defer func() { _ = stmt.Close() }()
	for i, text := range texts {
		err = cmp.Or(err, stmt.BindText(i+1, text))
	}
	if err == nil && stmt.Step() {
		answer = [2]int64{stmt.ColumnInt64(0), stmt.ColumnInt64(1)}
	}
	return answer
}

func (s *schema) index(column string) int {
	return slices.IndexFunc(s.columns, func(c string) bool { return strings.EqualFold(c, column) })
}

// A Column reads one value of its query's current row. A value of another type
// is converted as SQLite does, and NULL reads as 0 or as empty.
type Column struct {
	query  *Query // nil if the column is missing
	index  int
	source *source
}

// Missing reports whether the database lacks the column.
func (c Column) Missing() bool { return c.query == nil }

func (c Column) stored() btree.Type {
	if c.Missing() {
		return btree.Null
	}
	return c.source.typ()
}

// Null reports whether there is no value.
func (c Column) Null() bool {
	t := c.stored()
	return t == btree.Null || t == btree.Other && c.query.row().ColumnType(c.index) == sqlite3.NULL
}

// IsInt reports whether the value is an integer without being converted.
func (c Column) IsInt() bool {
	t := c.stored()
	return t == btree.Int || t == btree.Other && c.query.row().ColumnType(c.index) == sqlite3.INTEGER
}

// Int returns the value as an integer.
func (c Column) Int() int64 {
	switch c.stored() {
	case btree.Int:
		return c.source.int()
	case btree.Null:
		return 0
	}
	return c.query.row().ColumnInt64(c.index)
}

// Float returns the value as a real number.
func (c Column) Float() float64 {
	switch c.stored() {
	case btree.Int, btree.Null:
		return float64(c.Int())
	case btree.Float:
		return c.source.Float(c.source.column)
	}
	return c.query.row().ColumnFloat(c.index)
}

// Bytes returns the value as text, valid until the query moves.
func (c Column) Bytes() []byte {
	switch {
	case c.stored() == btree.Bytes:
		return c.source.Bytes(c.source.column)
	case c.Null():
		return nil
	}
	return c.query.row().ColumnRawText(c.index)
}

// Text returns a copy of the value as text.
func (c Column) Text() string { return string(c.Bytes()) }

// String returns the column's SQL expression, not its value.
func (c Column) String() string {
	if c.Missing() {
		return "NULL"
	}
	return c.query.results[c.index]
}
