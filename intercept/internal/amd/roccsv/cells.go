package roccsv

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
)

// readDispatch reads the columns that kernels and counters share.
func (r *rows) readDispatch(d *rocm.Record) {
	d.Name = bytes.TrimSpace(r.cell(colKernelName))
	d.Queue = r.number(colQueue)
	d.Dispatch = r.number(colDispatch)
	d.Shared = r.number(colShared)
	d.Scratch = r.number(colScratch)
	d.Registers = rocm.Registers{
		Vector:       r.number(colVectorRegisters),
		Accumulation: r.number(colAccumulationRegisters),
		Scalar:       r.number(colScalarRegisters),
	}
	for i := range column(len(d.Grid)) {
		d.Grid[i] = r.number(colGridX + i)
		d.Workgroup[i] = r.number(colWorkgroupX + i)
	}
	if r.lacks(colWorkgroupY) { // the table has only the products, which stand in for x
		d.Grid = [3]int64{d.Grid[0], 1, 1}
		d.Workgroup = [3]int64{d.Workgroup[0], 1, 1}
	}
}

// agent reads "2", "Agent 2", or "GPU 0" and "CPU 0", which count each type apart.
func (r *rows) agent(c column, m *rocm.Machine) rocm.Agent {
	text := bytes.Trim(r.cell(c), `"`) // rocpd exports a lone quote for none
	if len(text) == 0 {
		return rocm.Agent{}
	}
	if bytes.HasPrefix(text, []byte("CPU ")) {
		return rocm.Agent{Kind: rocm.CPU}
	}
	if index, ok := bytes.CutPrefix(text, []byte("GPU ")); ok {
		return rocm.Agent{Kind: rocm.GPU, Index: int(r.parse(c, index))}
	}
	id := r.parse(c, bytes.TrimPrefix(text, []byte("Agent ")))
	if id == 0 && len(m.Agents) == 0 {
		return rocm.Agent{Kind: rocm.CPU} // the driver lists CPUs first
	}
	return m.Agent(id)
}

func (r *rows) address() int64 {
	text := r.cell(colAddress)
	if len(text) == 0 {
		return 0
	}
	n, ok := rocm.ParseAddress(text)
	if !ok {
		r.fail(colAddress)
	}
	return n
}

// counterValue reads a counter's value. A spreadsheet that separates cells by semicolons writes
// a comma for the decimal point.
func (r *rows) counterValue() (float64, bool) {
	text := bytes.TrimSpace(r.cell(colCounterValue))
	if r.Separator == ';' {
		text = bytes.Replace(text, []byte(","), []byte("."), 1)
	}
	return rocm.ParseFloat(text)
}

// spreadsheetNumber matches a long number that a spreadsheet has rounded.
var spreadsheetNumber = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+?\d+$`)

// cell returns a cell of the current row, valid until the next.
func (r *rows) cell(c column) []byte { return r.cells[r.index[c]] }

// number returns a cell's value, or 0 if it is empty.
func (r *rows) number(c column) int64 { return r.parse(c, r.cell(c)) }

// parse parses text, which is all or part of a cell. Unlike a JSON number it
// may have no exponent: that would be a time or an id that has lost its digits.
func (r *rows) parse(c column, text []byte) int64 {
	n, ok := rocm.ParseDigits(text)
	if !ok { // as pandas writes a column with gaps, or padded
		n, ok = rocm.ParseDigits(bytes.TrimSuffix(bytes.TrimSpace(text), []byte(".0")))
	}
	if !ok {
		r.fail(c)
	}
	return n
}

// fail ends the reading because of a cell's value.
func (r *rows) fail(c column) {
	if r.err != nil {
		return
	}
	cause := "not a value that rocprofv3 writes there"
	if spreadsheetNumber.Match(r.cell(c)) {
		cause = "a number that a spreadsheet has rounded; use the file as rocprofv3 wrote it"
	}
	r.err = fmt.Errorf("line %d: %s is %.40q, %s", r.line, r.Names[r.index[c]], r.cell(c), cause)
}
