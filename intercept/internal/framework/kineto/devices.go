package kineto

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/decode/jsonscan"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A model is one entry of deviceProperties.
type model struct {
	name                             string
	major, minor, units, memoryBytes int64
}

func (f *file) readDevice(c *jsonscan.Cursor) {
	var id int
	var m model
	numbers := map[string]*int64{
		"computeMajor": &m.major, "computeMinor": &m.minor, "numSms": &m.units, "totalGlobalMem": &m.memoryBytes,
	}
	var key []byte
	for c.Object(); c.Field(&key); {
		number := numbers[string(key)]
		switch {
		case string(key) == "id":
			id = int(c.Int())
		case string(key) == "name":
			m.name = string(c.Scalar())
		case number != nil && (c.Peek() == '"' || c.Peek() >= '0' && c.Peek() <= '9'):
			*number, _ = jsonscan.ParseInt(c.Scalar()) // 0 is unknown
		default:
			c.Skip()
		}
	}
	f.models[id] = m
}

// nameDevices gives each GPU its model. On ROCm a GPU's number is an agent id,
// which deviceProperties does not use, so a model is known only if all agree.
func (f *file) nameDevices() {
	var some model
	for _, id := range slices.Sorted(maps.Keys(f.models)) {
		if f.models[id].name > some.name {
			some = f.models[id]
		}
	}
	common := some
	for _, m := range f.models {
		if m.name != some.name || m.units != some.units {
			common = model{}
		}
	}
	var vendor string
	switch {
	case f.found.hip || strings.HasPrefix(some.name, "AMD"):
		vendor = "AMD"
	case f.found.cuda || strings.HasPrefix(some.name, "NVIDIA"):
		vendor = "NVIDIA"
	}
	for _, p := range f.parsers {
		for _, t := range p.tracks {
			switch {
			case t.Device == nil:
			case vendor == "AMD":
				common.describe(t.Device, vendor)
			default:
				cmp.Or(f.models[t.Device.ID], common).describe(t.Device, vendor)
			}
		}
	}
}

func (m model) describe(d *event.Device, vendor string) {
	d.Vendor = vendor
	d.Name = m.name
	d.Units = int(m.units)
	d.MemoryBytes = m.memoryBytes
	if vendor == "AMD" {
		d.Architecture = m.instinctArchitecture()
	} else if m.major > 0 {
		d.Architecture = fmt.Sprintf("sm_%d%d", m.major, m.minor)
	}
}

// instinctArchitecture returns "" for any other GPU. HIP's version lacks the last digit of
// the architecture's name, so the parts of version 9.0 are told by their units.
func (m model) instinctArchitecture() string {
	switch {
	case m.major != 9:
		return ""
	case m.minor == 5:
		return "gfx950"
	case m.minor == 4:
		return "gfx942"
	case m.units == 104 || m.units == 110:
		return "gfx90a"
	case m.units == 120:
		return "gfx908"
	}
	return ""
}
