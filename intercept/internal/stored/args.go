package stored

import (
	"iter"
	"math"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// The tags of a debug annotation, of its key, and of its commonest value.
const (
	argTag = pftrace.EventArg<<3 | wire.IsBytes
	keyTag = pftrace.ArgKey<<3 | wire.IsVarint
	intTag = pftrace.ArgInt<<3 | wire.IsVarint
)

// maxKnownBytes bounds the memory of the lists of arguments that an argReader remembers.
const maxKnownBytes = 2 << 20

// An annotation is a debug annotation, with its ids looked up.
type annotation struct {
	event.Arg
	class    uint64 // of its key
	interned uint64 // the id of its text, if it has one
}

// cutAnnotation returns the message of the annotation that starts some fields, and the other
// fields. It reports false if they start with no annotation.
func cutAnnotation(fields []byte) (message, rest []byte, ok bool) {
	size, start := wire.Expect(fields, 0, argTag)
	if start == 0 || size > uint64(len(fields)-start) {
		return nil, fields, false
	}
	return fields[start:][:size], fields[start:][size:], true
}

func (a *annotation) parse(message []byte, t *tables) {
	key, at := wire.Expect(message, 0, keyTag)
	*a = annotation{}
	a.Key = t.key(key)
	a.class = key % pftrace.KeyClasses
	if n, end := wire.Expect(message, at, intTag); end > at {
		a.Type, a.Int = event.Int, int64(n)
		return
	}
	value := wire.Read(message[at:])
	value.Next()
	switch value.Number {
	case pftrace.ArgFloat:
		a.Type, a.Float = event.Float, math.Float64frombits(value.Value)
	case pftrace.ArgText:
		a.Type, a.Text = event.Text, string(value.Bytes)
	case pftrace.ArgInterned:
		a.Type, a.Text = event.Text, t.values.get(value.Value)
		a.interned = value.Value
	}
}

// sharedBytes returns the length of the annotations at the start of some fields that belong in Args.
func sharedBytes(fields []byte) int {
	for at := 0; ; {
		size, start := wire.Expect(fields, at, argTag)
		key, _ := wire.Expect(fields, start, keyTag)
		if start == at || size > uint64(len(fields)-start) || key%pftrace.KeyClasses != pftrace.KeyArgs {
			return at
		}
		at = start + int(size)
	}
}

// An argReader reads the arguments and flows of slices, for one goroutine.
type argReader struct {
	w      *emit.Writer
	stacks *sharedStacks

	// known holds the Args that annotations have stood for. Most events repeat an earlier one's.
	known      map[*generation]map[string]event.Args
	knownBytes int

	textBytes int // counts the text that it makes
}

// read reads the fields that follow a slice's name.
func (r *argReader) read(e *event.Event, fields []byte, t *tables) error {
	var a annotation
	for len(fields) > 0 {
		if n := sharedBytes(fields); n > 0 {
			if e.Args != "" {
				return errBroken // they are written together
			}
			e.Args = r.shared(fields[:n], t)
			fields = fields[n:]
		}
		if message, rest, ok := cutAnnotation(fields); ok {
			a.parse(message, t)
			r.add(e, &a, t)
			fields = rest
			continue
		}
		other := wire.Read(fields)
		if other.Next() {
			notePairFlow(e, &other.Field)
		} else if other.Broken {
			return errBroken
		}
		fields = other.Rest()
	}
	r.textBytes += len(r.w.Extra)
	r.w.TakeArgs(e)
	return nil
}

// notePairFlow marks e as a forward or backward operator, if f is the flow between the two.
func notePairFlow(e *event.Event, f *wire.Field) {
	isFlow := f.Number == pftrace.EventFlow || f.Number == pftrace.EventFlowEnding
	if isFlow && f.Value&pftrace.PairFlow != 0 {
		e.Correlation = event.Correlation(f.Value & pftrace.PairMask)
		e.Flags = event.Forward
		if f.Number == pftrace.EventFlowEnding {
			e.Flags = event.Backward
		}
	}
}

// add adds an argument of e's own. A derived one may stand for a field, or only be for the viewer.
func (r *argReader) add(e *event.Event, a *annotation, t *tables) {
	if a.class == pftrace.KeyExtra {
		r.w.Extra.Add(a.Arg)
		return
	}
	switch a.Key {
	case pftrace.Correlation, pftrace.Dispatch:
		e.Correlation = event.Correlation(a.Int)
	case pftrace.Ancestor:
		e.Ancestor = event.Correlation(a.Int)
	case pftrace.FullName:
		e.Name = a.Text
	case event.ArgStack:
		e.Frame = r.stacks.get(t, a.interned)
	case pftrace.Failed:
		e.Flags |= event.Failed
	}
}

// shared returns the Args that some annotations stand for.
func (r *argReader) shared(fields []byte, t *tables) event.Args {
	if args, ok := r.known[t.generation][string(fields)]; ok {
		return args
	}
	for a := range annotations(fields, t) {
		r.w.Args.Add(a.Arg)
	}
	args := event.Args(r.w.Intern(r.w.Args))
	r.w.Args = r.w.Args[:0]
	r.textBytes += len(args)
	r.remember(t.generation, fields, args)
	return args
}

func (r *argReader) remember(g *generation, fields []byte, args event.Args) {
	const entryBytes, mapBytes = 64, 512
	if r.known == nil || r.knownBytes > maxKnownBytes {
		r.known = map[*generation]map[string]event.Args{}
		r.knownBytes = 0
	}
	if r.known[g] == nil {
		r.known[g] = map[string]event.Args{}
		r.knownBytes += mapBytes
	}
	r.known[g][string(fields)] = args
	r.knownBytes += len(fields) + len(args) + entryBytes
}

// annotations yields those that start some fields.
func annotations(fields []byte, t *tables) iter.Seq[*annotation] {
	return func(yield func(*annotation) bool) {
		var a annotation
		for {
			message, rest, ok := cutAnnotation(fields)
			if !ok {
				return
			}
			a.parse(message, t)
			if !yield(&a) {
				return
			}
			fields = rest
		}
	}
}

// problemOf reads the name and the fields of an instant that stores a problem counter.
func problemOf(name string, fields []byte, t *tables) event.ProblemCount {
	p := event.ProblemCount{Problem: event.Problem{Name: name}}
	p.Severity = pftrace.ImpliedSeverity(p.Problem)
	for a := range annotations(fields, t) {
		switch a.Key {
		case pftrace.ProblemCount:
			p.Count = a.Int
		case pftrace.ProblemHelp:
			p.Help = a.Text
		case pftrace.ProblemSeverity:
			p.Severity = event.Severity(a.Int)
		}
	}
	return p
}
