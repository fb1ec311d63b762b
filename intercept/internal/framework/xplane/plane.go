package xplane

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/intercept/internal/framework/xla"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A planeHeader is what tells whether a plane is worth reading.
type planeHeader struct {
	id       int64
	name     string
	hasLines bool
}

func readPlaneHeader(m message) (h planeHeader) {
	for m.next() {
		switch m.number {
		case planeID:
			h.id = int64(m.value)
		case planeName:
			h.name = m.text()
		case planeLine:
			h.hasLines = true
		}
	}
	return h
}

func (h planeHeader) isHost() bool { return strings.HasPrefix(h.name, xla.HostPlane) }

func (h planeHeader) isGPU() bool { return strings.Contains(h.name, xla.GPUPlane) }

// A plane is the timelines of the host or of one device.
type plane struct {
	planeHeader
	events, stats table
	facts         map[string]string // those of its own stats that are in wantedFacts
	process       *event.Process

	scratch []byte // for the value of the stat that was decoded last
}

var wantedFacts = map[string]bool{
	"process_id": true, "profile_start_time": true, "device_vendor": true, "gpu_device_name": true,
	"core_count": true, "memory_size": true, "compute_cap_major": true, "compute_cap_minor": true,
}

// loadPlane reads all of a plane but its lines. The tables look their entries up through lookups.
func loadPlane(whole message, header planeHeader, lookups *window) (*plane, error) {
	p := &plane{
		planeHeader: header,
		events:      table{window: lookups},
		stats:       table{window: lookups},
		facts:       map[string]string{},
	}
	for m := whole; m.next(); {
		switch m.number {
		case planeEventMetadata:
			p.events.add(m.nested())
		case planeStatMetadata:
			p.stats.add(m.nested())
		}
		if max(len(p.events.entries), len(p.stats.entries)) > maxEntries {
			return nil, fmt.Errorf("the plane %.40q has more than the limit of %d distinct names; profile fewer steps",
				p.name, maxEntries)
		}
	}
	p.events.sort()
	p.stats.sort()
	for m := whole; m.next(); {
		if m.number != planeStat {
			continue
		}
		if key, value, ok := p.decodeStat(m.bytes()); ok && wantedFacts[key] {
			p.facts[key] = string(value)
		}
	}
	return p, nil
}

// decodeStat returns a stat's name, and its value as text, which is valid until the next call.
// It returns false for a stat that has no name or is binary.
func (p *plane) decodeStat(encoded []byte) (key string, value []byte, ok bool) {
	var id uint64
	var last wire.Field
	for r := wire.Read(encoded); r.Next(); {
		if r.Number == statMetadataID {
			id = r.Value
		} else {
			last = r.Field
		}
	}
	text := p.scratch[:0]
	switch last.Number {
	case statText:
		text = append(text, last.Bytes...)
	case statDouble:
		text = strconv.AppendFloat(text, math.Float64frombits(last.Value), 'g', -1, 64)
	case statUnsigned:
		text = strconv.AppendUint(text, last.Value, 10)
	case statSigned:
		text = strconv.AppendInt(text, int64(last.Value), 10)
	case statReference:
		text = append(text, p.statName(last.Value)...)
	default:
		return "", nil, false
	}
	p.scratch = text
	key = p.statName(id)
	return key, text, key != ""
}

func (p *plane) statName(id uint64) string {
	if found := p.stats.get(id); found != nil {
		return found.name
	}
	return ""
}

func (p *plane) intFact(key string) int64 { return xla.LeadingInt(p.facts[key], 0) }

var vendors = map[string]string{"Nvidia": "NVIDIA", "AMD": "AMD"}

// device returns the GPU of the plane.
func (p *plane) device() *event.Device {
	_, number, _ := strings.Cut(p.name, xla.GPUPlane)
	d := p.process.Device(int(xla.LeadingInt(number, p.id)))
	d.Vendor = vendors[p.facts["device_vendor"]]
	d.Name = p.facts["gpu_device_name"]
	d.Units = int(p.intFact("core_count"))
	d.MemoryBytes = p.intFact("memory_size")
	switch {
	case strings.HasPrefix(d.Name, "gfx"):
		d.Architecture = d.Name
	case d.Vendor == "NVIDIA" && p.facts["compute_cap_major"] != "":
		d.Architecture = "sm_" + p.facts["compute_cap_major"] + cmp.Or(p.facts["compute_cap_minor"], "0")
	}
	return d
}
