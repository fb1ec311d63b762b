// Package sdkjson reads the JSON that rocprofiler-sdk's own tool writes.
package sdkjson

import (
	"cmp"
	"context"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/jsonrecord"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/pipeline/event"
)

var (
	unpairedCallback = event.Problem{
		Name: "unpaired_callbacks",
		Help: "calls were seen to begin or to end but not both, and were left out; " +
			"tracing started or stopped inside them",
	}
	retiredID = event.Problem{
		Name: "retired_ids_in_use",
		Help: "records start after their correlation id was retired; " +
			"they were kept, but may be linked to the wrong call",
	}
)

// Is reports whether head starts a JSON file of the SDK's tool.
func Is(head []byte) bool { return jsonrecord.HasRootKey(head, jsonrecord.SDKRootKey) }

// Read reads a file that Is accepts.
func Read(ctx context.Context, f *input.File, w *emit.Writer) error {
	pagings := rocm.NewPagings(w)
	var runs []*run
	defer func() {
		pagings.Close()
		for _, r := range runs {
			r.held.Close()
			r.markers.Close()
		}
	}()
	atEnd, err := jsonrecord.Walk(ctx, f, w.Harms(f.Name), func(s *jsonscan.Stream, key string) error {
		if key != jsonrecord.SDKRootKey {
			return jsonrecord.SkipRoot(s, key, f, w)
		}
		r := &run{
			Process: jsonrecord.NewProcess(f, w, pagings),
			held:    emit.NewSorter(w, (*heldRecord).bySubject),
			markers: emit.NewSorter(w, (*heldRecord).byTime),
		}
		runs = append(runs, r)
		return r.read(s)
	})
	if err := cmp.Or(err, atEnd); err != nil {
		return err
	}
	for _, r := range runs {
		if err := r.finish(); err != nil {
			return err
		}
	}
	return rocm.NewSink(w, f.Name).AddPagings(pagings)
}

// A run is what the JSON tool of rocprofiler-sdk recorded in one process.
//
// The tool records most things twice: in callbacks, which have a call's arguments
// and a marker's text, and in buffered records, which have better times. Either
// may be missing, and retired ids come last. So, as in the tool itself, the
// records are held until all are known.
type run struct {
	*jsonrecord.Process
	callbackKinds jsonrecord.KindTable
	held, markers *emit.Sorter[heldRecord]
	subject       subject // of the held record that is being added
	end           int64   // of the last record
	name          []byte  // a buffer for a marker's text
}

func (r *run) read(s *jsonscan.Stream) error {
	return s.Object(func(key string) error {
		switch key {
		case "metadata":
			return s.Value(r.ReadMetadata)
		case "agents":
			return s.Array(func() error { return s.Value(r.ReadAgent) })
		case "counter_info":
			return s.Array(func() error { return s.Value(r.ReadCounter) })
		case "callback_records":
			return s.Object(func(array string) error { return r.readArray(s, array, callback, &r.callbackKinds) })
		case "buffer_records":
			return s.Object(func(array string) error { return r.readArray(s, array, plainBuffer, &r.Kinds) })
		}
		return s.Skip()
	})
}

func (r *run) readArray(s *jsonscan.Stream, array string, from origin, kinds *jsonrecord.KindTable) error {
	switch array {
	case "names":
		return s.Array(func() error { return s.Value(kinds.ReadKind) })
	case "kernel_symbols":
		return r.ReadSymbols(s)
	case "code_objects", "host_functions", "runtime_init":
		return s.Skip() // these describe the program, and nothing that it did
	}
	if from == plainBuffer && strings.HasSuffix(array, "_ext_traces") {
		from = extendedBuffer
	}
	return r.ReadRecords(s, array, func(p *jsonrecord.Parser) jsonscan.Parser {
		return &holdingParser{Parser: p, run: r, origin: from}
	})
}
