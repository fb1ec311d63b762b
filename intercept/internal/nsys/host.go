package nsys

import (
	"strings"

	"github.com/kernspan/kernspan/pipeline/event"
)

const (
	// backtraceClass marks a row that repeats a call in order to hold its stack.
	backtraceClass = 67

	// notReady is cudaErrorNotReady and CUDA_ERROR_NOT_READY: a query's "no".
	notReady = 600
)

func (r *reader) readCalls() error {
	s := r.scan(callTable)
	thread, correlation := s.Column("globalTid"), s.Column("correlationId")
	name, result := s.Column("nameId"), s.Column("returnValue")
	s.Where("%v IS NOT %d", s.Column("eventClass"), backtraceClass)
	return r.each(s, func(e *event.Event) {
		e.Kind, e.Name = event.Call, trimVersion(r.name(s, name))
		e.Track, e.Correlation = r.thread(globalID(thread.Int())), event.Correlation(correlation.Int())
		if status := result.Int(); status != 0 && (status != notReady || !strings.Contains(e.Name, "Query")) {
			e.Flags = event.Failed
			r.w.Args.Int(event.ArgStatus, status)
		}
	})
}

// trimVersion removes the CUDA release that CUPTI appends, as in
// "cudaMalloc_v3020". The "_v2" of "cuMemAlloc_v2" is part of the function's name.
func trimVersion(name string) string {
	stem := strings.TrimRight(name, "0123456789")
	if function, ok := strings.CutSuffix(stem, "_v"); ok && len(name)-len(stem) >= 4 {
		return function
	}
	return name
}

// readOverhead leaves out the processes that did nothing else, such as the shell
// that started the program.
func (r *reader) readOverhead() error {
	s := r.scan(overheadTable)
	thread, name := s.Column("globalTid"), s.Column("nameId")
	e := new(event.Event)
	return s.Each(func() error {
		p := r.processes[globalID(thread.Int()).process()]
		if p == nil {
			r.leftOut[overheadTable]++
			return nil
		}
		if !r.begin(s, e, s.end) {
			return nil
		}
		e.Kind, e.Name, e.Track = event.Overhead, r.name(s, name), p.Profiler()
		return r.emit(e)
	})
}
