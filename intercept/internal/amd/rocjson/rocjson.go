// Package rocjson reads the JSON that rocprofv3 writes.
package rocjson

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/jsonrecord"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
)

var errRecordsFirst = errors.New("the records come before the tables that name them, as they do after jq -S, " +
	"and a pipe cannot be read twice; give the name of a file")

// Is reports whether head starts a JSON file of rocprofv3.
func Is(head []byte) bool { return jsonrecord.HasRootKey(head, jsonrecord.RootKey) }

// A file is the state of reading one file.
type file struct {
	*input.File
	w         *emit.Writer
	processes []*process
	pagings   *rocm.Pagings

	// muted says that the other pass counts the damage in this part of the file.
	muted bool
}

// A process is one element of the file's array of processes.
type process struct {
	*jsonrecord.Process
	postponed []string // the keys of records that wait for a second pass
}

// Read reads a file that Is accepts. That takes one pass, or two if its keys have
// been reordered so that records precede their tables.
func Read(ctx context.Context, in *input.File, w *emit.Writer) error {
	f := &file{File: in, w: w, pagings: rocm.NewPagings(w)}
	defer f.pagings.Close()
	atEnd, err := f.pass(ctx, f.readFirst)
	if err == nil && f.hasPostponed() {
		if f.IsPipe() {
			return errRecordsFirst
		}
		f.muted = true
		atEnd, err = f.pass(ctx, f.readPostponed)
	}
	if err := cmp.Or(err, atEnd); err != nil {
		return err
	}
	return rocm.NewSink(w, f.Name).AddPagings(f.pagings)
}

func (f *file) hasPostponed() bool {
	return slices.ContainsFunc(f.processes, func(p *process) bool { return len(p.postponed) > 0 })
}

// pass is [jsonrecord.Walk], with damage counted only while f is not muted.
func (f *file) pass(ctx context.Context, read func(*jsonscan.Stream, string) error) (atEnd, err error) {
	count := f.w.Harms(f.Name)
	countUnlessMuted := func(h jsonscan.Harm, err error) {
		if !f.muted {
			count(h, err)
		}
	}
	return jsonrecord.Walk(ctx, f.File, countUnlessMuted, read)
}

// inOtherPass runs read with muted reversed. It is for records that the first pass
// skips and the second reads, whose damage only the second is to count.
func (f *file) inOtherPass(read func() error) error {
	f.muted = !f.muted
	defer func() { f.muted = !f.muted }()
	return read()
}

func (f *file) readFirst(s *jsonscan.Stream, key string) error {
	if key != jsonrecord.RootKey {
		return jsonrecord.SkipRoot(s, key, f.File, f.w)
	}
	postpone := func() error { return f.inOtherPass(s.Skip) }
	return s.Array(func() error {
		p := &process{Process: jsonrecord.NewProcess(f.File, f.w, f.pagings)}
		f.processes = append(f.processes, p)
		return p.read(s, postpone)
	})
}

func (f *file) readPostponed(s *jsonscan.Stream, key string) error {
	if key != jsonrecord.RootKey {
		return s.Skip()
	}
	rest := f.processes
	return s.Array(func() error {
		if len(rest) == 0 {
			return errors.New("the file changed while it was read")
		}
		p := rest[0]
		rest = rest[1:]
		return s.Object(func(key string) error {
			if !slices.Contains(p.postponed, key) {
				return s.Skip()
			}
			return f.inOtherPass(func() error { return p.readSection(s) })
		})
	})
}

// read reads a process, and calls postpone to skip records that it cannot name yet.
func (p *process) read(s *jsonscan.Stream, postpone func() error) error {
	var agents, names, symbols bool
	return s.Object(func(key string) error {
		switch key {
		case "metadata":
			return s.Value(p.ReadMetadata)
		case "agents":
			agents = true
			return s.Array(func() error { return s.Value(p.ReadAgent) })
		case "counters":
			return s.Array(func() error { return s.Value(p.ReadCounter) })
		case "strings":
			names = true
			return p.ReadStrings(s)
		case "kernel_symbols":
			symbols = true
			return p.ReadSymbols(s)
		case "callback_records", "buffer_records":
			if agents && names && symbols {
				return p.readSection(s)
			}
			p.postponed = append(p.postponed, key)
			return postpone()
		}
		return s.Skip()
	})
}

// readSection reads an object with an array for each kind of record.
func (p *process) readSection(s *jsonscan.Stream) error {
	return s.Object(func(array string) error {
		return p.ReadRecords(s, array, nil)
	})
}
