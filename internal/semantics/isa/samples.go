package isa

import (
	"cmp"
	"slices"

	"github.com/kernspan/kernspan/pipeline/event"
)

// UnknownKernel names the kernel of samples whose dispatch is not in the trace.
const UnknownKernel = "(unknown kernel)"

// Samples counts PC samples by instruction. Its zero value is empty.
type Samples struct {
	at map[site]*event.Code
}

type site struct {
	object, offset int64
	text, source   string // which tell instructions apart where there are no offsets
}

// Add counts a sample. It allocates only for a new instruction or reason.
func (s *Samples) Add(e *event.Event) {
	key := site{text: e.Name}
	var category, reason string
	for a := range e.Args.All() {
		switch a.Key {
		case event.ArgCodeObject:
			key.object = a.Int
		case event.ArgOffset:
			key.offset = a.Int
		case event.ArgSource:
			key.source = a.Text
		case event.ArgCategory:
			category = a.Text
		case event.ArgStallReason:
			reason = a.Text
		}
	}
	c := s.at[key]
	if c == nil {
		if s.at == nil {
			s.at = map[site]*event.Code{}
		}
		c = &event.Code{Text: key.text, Object: key.object, Offset: key.offset, Source: key.source}
		s.at[key] = c
	}
	c.Samples++
	c.Category = cmp.Or(c.Category, category) // not every sample of an instruction has it
	if reason != "" {
		if c.StallReasons == nil {
			c.StallReasons = map[string]int64{}
		}
		c.Stalled++
		c.StallReasons[reason]++
	}
}

// Absorb takes over other samples.
func (s *Samples) Absorb(later *Samples) {
	if s.at == nil {
		s.at = map[site]*event.Code{}
	}
	for key, more := range later.at {
		c := s.at[key]
		if c == nil {
			s.at[key] = more
			continue
		}
		c.Samples += more.Samples
		c.Stalled += more.Stalled
		c.Category = cmp.Or(c.Category, more.Category)
		for reason, count := range more.StallReasons {
			if c.StallReasons == nil {
				c.StallReasons = map[string]int64{}
			}
			c.StallReasons[reason] += count
		}
	}
}

// List returns the instructions in order of address, or else grouped by source.
func (s *Samples) List() []event.Code {
	list := make([]event.Code, 0, len(s.at))
	for _, c := range s.at {
		list = append(list, *c)
	}
	slices.SortFunc(list, func(a, b event.Code) int {
		return cmp.Or(
			cmp.Compare(a.Object, b.Object),
			cmp.Compare(a.Offset, b.Offset),
			cmp.Compare(a.Source, b.Source),
			cmp.Compare(a.Text, b.Text),
		)
	})
	return list
}
