// Package roccsv reads the sets of CSV files that rocprofv3 writes, and those that
// `rocpd convert` exports.
package roccsv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

// Read reads the CSV files of one run, given in any order. In a set of
// several, an error names the file.
func Read(ctx context.Context, files []*input.File, w *emit.Writer) error {
	var sorted []file
	for _, f := range files {
		h := findHeader(f.Head)
		if h == nil {
			return fmt.Errorf("%s has no rocprofv3 header in its first %d lines", filepath.Base(f.Name), maxTitleLines)
		}
		sorted = append(sorted, file{File: f, header: h})
	}
	slices.SortFunc(sorted, func(a, b file) int {
		return cmp.Or(
			cmp.Compare(a.content, b.content),
			cmp.Compare(input.Unpacked(a.Name), input.Unpacked(b.Name)),
		)
	})
	// A file and its compressed copy are one file.
	sorted = slices.CompactFunc(sorted, func(a, b file) bool {
		return input.Unpacked(a.Name) == input.Unpacked(b.Name) && bytes.Equal(a.Head, b.Head)
	})

	s := &set{Sink: rocm.NewSink(w, ""), sessions: map[string]*session{}}
	for _, f := range sorted {
		if s.newest == nil || f.Modified.After(s.newest.Modified) {
			s.newest = f.File
		}
		if f.content == sampleRows {
			s.sampled = true
		}
	}
	for _, f := range sorted {
		err := s.read(ctx, f)
		if err != nil && len(files) > 1 {
			return fmt.Errorf("in %s: %w", filepath.Base(f.Name), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type file struct {
	*input.File
	*header
}

// A set is the state of reading one run's files.
type set struct {
	*rocm.Sink
	newest   *input.File
	sampled  bool                // it has PC samples
	sessions map[string]*session // by the Guid column, which only rocpd's exports have

	counterTable *counterTable // of the file that is being read
}

func (s *set) read(ctx context.Context, f file) error {
	if f.content == statisticRows {
		return nil // sums of the records, and nothing else
	}
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	s.Place = f.Name
	s.counterTable = newCounterTable(s.Writer)
	defer s.counterTable.sorter.Close()
	rows := newRows(content, f.header)
	var skipped int64
	var skippedKind string
	for rows.next() {
		if kind := s.add(rows); kind != "" {
			skipped++
			skippedKind = cmp.Or(skippedKind, kind)
		}
		if err := s.Pace(); err != nil {
			return err
		}
	}
	s.CountUnsupported(skippedKind, skipped)
	s.Problem(emit.Damaged, int64(rows.broken), fmt.Sprintf("%s: line %d", f.Name, rows.firstBroken))
	return cmp.Or(context.Cause(ctx), rows.err, s.finishCounters())
}

// add adds the current row, or returns its kind if that is not supported.
func (s *set) add(row *rows) (unsupported string) {
	switch row.content {
	case agentRows:
		s.session(row).addNode(row)
		return ""
	case counterRows:
		s.addCounter(row)
		return ""
	case sampleRows:
		s.addPCSample(row)
		return ""
	case otherRows:
		return cmp.Or(s.Intern(row.cell(colKind)), "records of no kind")
	}
	if len(row.cell(colStart)) == 0 || len(row.cell(colEnd)) == 0 {
		row.reject(row.line)
		return ""
	}
	r := rocm.Record{
		Start:       row.number(colStart),
		End:         row.number(colEnd),
		Correlation: row.number(colCorrelation),
		Thread:      row.number(colThread),
		Stream:      row.number(colStream),
	}
	r.Process = s.process(row, r.Thread)
	if row.content == callRows {
		return s.addCall(row, &r)
	}
	r.Agent = row.agent(colAgent, r.Process.Machine)
	r.Bytes = row.number(colBytes)
	r.Graph = row.number(colGraph)
	r.GraphNode = row.number(colGraphNode)
	switch row.content {
	case kernelRows:
		s.addKernel(row, &r)
	case copyRows:
		r.Name = row.cell(colDirection)
		r.Source = row.agent(colSource, r.Process.Machine)
		s.AddCopy(&r)
	default:
		r.Name = row.cell(colOperation)
		r.Address = row.address()
		r.Queue = row.number(colQueue)
		s.AddMemory(&r)
	}
	return ""
}

func (s *set) addCall(row *rows, r *rocm.Record) (unsupported string) {
	d := rocm.DomainOf(row.cell(colDomain), r.Correlation)
	if d == rocm.OtherDomain {
		return cmp.Or(s.Intern(row.cell(colDomain)), "records of no domain")
	}
	r.Name = row.cell(colFunction)
	if row.lacks(colFunction) {
		r.Name = row.cell(colOperation)
	}
	if d == rocm.CallDomain { // a marker's spaces are the user's
		r.Name = bytes.TrimSpace(r.Name)
	}
	s.AddHost(r, d)
	return ""
}

func (s *set) addKernel(row *rows, r *rocm.Record) {
	row.readDispatch(r)
	// Allocations name no thread here, and frees no GPU either. They are shown on
	// the first GPU that ran a kernel.
	lowest := r.Process.DefaultGPU
	if r.Agent.IsGPU() && (!lowest.IsGPU() || r.Agent.Index < lowest.Index) {
		r.Process.DefaultGPU = r.Agent
	}
	s.AddKernel(r)
}
