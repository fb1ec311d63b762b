package jax

import (
	"fmt"

	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A span is an event that has no kind and no track yet.
type span struct {
	xla.Span
	row
}

// A label is the name of a process or a thread.
type label struct {
	row
	ofProcess bool
	text      string
}

// A parser turns the records of traceEvents into spans and labels.
type parser struct {
	file   *file
	w      *emit.Writer // for arguments and problems; the file emits the events
	spans  []span
	labels []label
}

func (p *parser) Commit() error {
	defer p.Discard()
	for _, l := range p.labels {
		if l.ofProcess {
			p.file.planes[l.pid] = l.text
		} else {
			p.file.rows[l.row] = l.text
		}
	}
	for i := range p.spans {
		if err := p.file.add(&p.spans[i]); err != nil {
			return err
		}
	}
	return p.w.Flush()
}

func (p *parser) Discard() {
	p.spans = p.spans[:0]
	p.labels = p.labels[:0]
	p.w.Discard()
}

func (p *parser) Record(c *jsonscan.Cursor) {
	defer p.w.DropArgs()
	var s span
	var key, phase, name, start, duration, title []byte
	c.Object()
	offset := c.Offset() - 1
	for c.Field(&key) {
		switch string(key) {
		case "ph":
			phase = c.String()
		case "name":
			name = c.Scalar()
		case "pid":
			s.pid = c.Int()
		case "tid":
			s.tid = c.Int()
		case "ts":
			start = c.Scalar()
		case "dur":
			duration = c.Scalar()
		case "args":
			title = p.readArgs(c, &s)
		default:
			c.Skip()
		}
	}
	switch {
	case c.Err() != nil, phase == nil && name == nil: // the list ends with {}
	case string(phase) == "X":
		from, to, err := jsonscan.ParseSpan(start, duration)
		if err != nil {
			c.Fail(err)
			return
		}
		s.Start, s.End = event.Time(from), event.Time(to)
		s.Name = p.w.Intern(name)
		s.Args = event.Args(p.w.Intern(p.w.Args))
		s.Extra = event.Args(p.w.Extra)
		p.spans = append(p.spans, s)
	case string(phase) != "M":
		p.w.Problem(emit.Unsupported, 1, fmt.Sprintf("%s, byte %d: phase %.20q", p.file.name, offset, phase))
	case string(name) == "process_name", string(name) == "thread_name":
		ofProcess := string(name) == "process_name"
		p.labels = append(p.labels, label{row: s.row, ofProcess: ofProcess, text: string(title)})
	}
}

// readArgs collects a record's arguments, which are all strings, and returns the
// one called "name".
func (p *parser) readArgs(c *jsonscan.Cursor, s *span) (name []byte) {
	if c.Peek() != '{' {
		c.Skip()
		return nil
	}
	var key []byte
	for c.Object(); c.Field(&key); {
		value := c.Scalar()
		s.AddStat(p.w, string(key), value)
		if string(key) == "name" {
			name = value
		}
	}
	return name
}
