package counters

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxRowBytes bounds a row, which an unclosed quote could make the rest of the file.
const maxRowBytes = 8 << 20

// A header says where a file's table starts, and how it is written.
type header struct {
	offset       int64 // log lines and titles come before it
	separator    rune
	ncu          bool
	decimalComma bool
	unclear      error // why the table cannot be read
}

// decimalComma matches a cell that is a number only where "1.234,5" is one.
var decimalComma = regexp.MustCompile(`(?i)^-?((\d+|\d{1,3}(\.\d{3})+),(\d\d?|\d{4,}|\d+E[-+]\d+)|0,\d+|\d{1,3}(\.\d{3}){2,})$`)

// decimalPoint matches a cell that is a number only where "1,234.5" is one.
var decimalPoint = regexp.MustCompile(`^-?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})$`)

func newCSV(r io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.ReuseRecord, c.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return c
}

// findHeader returns nil if head has none. A header may be longer than head.
func findHeader(head []byte) *header {
	offset := 0
	for line := range bytes.Lines(head) {
		text := bytes.TrimRight(line, "\r\n")
		for part := range bytes.SplitSeq(text, []byte("\r")) {
			h := parseHeader(part)
			if h == nil {
				continue
			}
			if h.offset = int64(offset); len(part) < len(text) {
				h.unclear = errors.New("its lines end in a carriage return alone; save it with LF or CRLF")
			} else {
				h.decimalComma, h.unclear = usesDecimalComma(head[offset:], h.separator)
			}
			return h
		}
		offset += len(line)
	}
	return nil
}

func parseHeader(line []byte) *header {
	if !bytes.Contains(bytes.ToLower(line), []byte("kernel")) {
		return nil
	}
	for _, separator := range ",;\t|" {
		c := newCSV(bytes.NewReader(line), separator)
		c.LazyQuotes = true
		names, _ := c.Read()
		if ncu := isNCU(names); ncu || isPMC(names) {
			return &header{separator: separator, ncu: ncu}
		}
	}
	return nil
}

func usesDecimalComma(rows []byte, separator rune) (bool, error) {
	c := newCSV(bytes.NewReader(rows), separator)
	names, _ := c.Read()
	host := column(names, "Host Name") // an IP address can look like such a number
	var comma, point string
	for comma == "" || point == "" {
		cells, err := c.Read()
		if errors.Is(err, io.EOF) {
			return comma != "", nil
		}
		for i, cell := range cells {
			switch {
			case i == host || !strings.ContainsAny(cell, ",."):
			case decimalComma.MatchString(cell):
				comma = cell
			case decimalPoint.MatchString(cell):
				point = cell
			}
		}
	}
	return false, fmt.Errorf("a comma marks decimals in %q but thousands in %q; use the file as the profiler wrote it", comma, point)
}

// column returns the index of the first of the wanted columns there is, or -1.
func column(names []string, wanted ...string) int {
	for _, want := range wanted {
		if i := slices.IndexFunc(names, func(name string) bool {
			return strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(name), "_", " "), want)
		}); i >= 0 {
			return i
		}
	}
	return -1
}

// A table is one scan of a file's rows.
type table struct {
	*header
	names, cells []string
	row          int64 // the offset of cells in the file

	limit io.LimitedReader
	csv   *csv.Reader

	w    *emit.Writer // nil once the problems have been counted
	name string
}

func (h *header) open(content io.Reader) *table {
	t := &table{header: h, limit: io.LimitedReader{R: content}}
	_, _ = io.CopyN(io.Discard, content, h.offset) // next meets the same error
	t.csv = newCSV(&t.limit, h.separator)
	return t
}

// next moves to the next row of data.
func (t *table) next() bool {
	for {
		var err error
		t.limit.N, t.row = maxRowBytes, t.offset+t.csv.InputOffset()
		t.cells, err = t.csv.Read()
		_, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return false
		case t.limit.N == 0, err != nil && !malformed:
			t.problem(emit.Damaged)
			return false
		case strings.HasPrefix(t.cell(0), "=="): // ncu's log
		case malformed:
			t.problem(emit.Damaged)
		case t.names == nil:
			t.names = slices.Clone(t.cells)
			for len(t.names) > 0 && strings.TrimSpace(t.names[len(t.names)-1]) == "" {
				t.names = t.names[:len(t.names)-1]
			}
		case slices.ContainsFunc(t.cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) &&
			!slices.Equal(t.cells[:min(len(t.cells), len(t.names))], t.names):
			return true
		}
	}
}

// aligned reports whether the row has a cell for each column, and no more.
func (t *table) aligned() bool {
	return len(t.cells) >= len(t.names) && strings.TrimSpace(strings.Join(t.cells[len(t.names):], "")) == ""
}

func (t *table) problem(p event.Problem) {
	if t.w != nil {
		t.w.Problem(p, 1, fmt.Sprintf("%s: byte %d", t.name, t.row))
	}
}

// cell returns a cell of the current row, or "" if there is none. It shares the
// whole row's memory.
func (t *table) cell(i int) string {
	if i < 0 || i >= len(t.cells) {
		return ""
	}
	return strings.TrimSpace(t.cells[i])
}

func (t *table) text(i int) string { return strings.Clone(strings.ToValidUTF8(t.cell(i), "\uFFFD")) }

var (
	spaces  = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "\u2019", "")
	swap    = strings.NewReplacer(",", ".", ".", ",")
	grouped = regexp.MustCompile(`^-?\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?$`)
)

// number parses a cell, which may have thousands separators.
func (t *table) number(i int) (float64, bool) {
	s := t.cell(i)
	if t.decimalComma {
		s = swap.Replace(s)
	}
	v, err := strconv.ParseFloat(s, 64)
	if err != nil {
		if s = spaces.Replace(s); grouped.MatchString(s) {
			s = strings.ReplaceAll(s, ",", "")
		}
		v, err = strconv.ParseFloat(s, 64)
	}
	return v, err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
}

// integer is exact even for a timestamp that a float64 would round.
func (t *table) integer(i int) (int64, bool) {
	if n, err := strconv.ParseInt(t.cell(i), 10, 64); err == nil {
		return n, true
	}
	if v, ok := t.number(i); ok && math.Abs(v) < math.MaxInt64 {
		return int64(v), true
	}
	return 0, false
}

// counter is number for a counter's value. An empty cell is no problem: its pass
// did not see the dispatch.
func (t *table) counter(i int) (float64, bool) {
	v, ok := t.number(i)
	if !ok && t.cell(i) != "" {
		t.problem(unreadable)
	}
	return v, ok
}

// isPMC tells pmc_perf.csv from rocprofv3's tables, which have a dispatch's fields
// too, but no column that is named after a counter.
func isPMC(names []string) bool {
	has := func(f amd.Field) bool {
		return slices.ContainsFunc(names, func(name string) bool { return amd.FieldOf(name) == f })
	}
	return slices.ContainsFunc(names, counterName.MatchString) && has(amd.Kernel) && has(amd.Dispatch)
}

func isNCU(names []string) bool {
	return column(names, "ID") >= 0 && column(names, "Kernel Name") >= 0 &&
		(column(names, "Metric Value") >= 0 || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "__") }))
}
