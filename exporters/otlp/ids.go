package otlp

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/kernspan/kernspan/pipeline/event"
)

// A seed stands for one process of one run. It comes from the process's content
// and unshifted times, so it is the same in every conversion and in no other run.
type seed [3]uint64

// seeds counts the processes seen, so that even two copies of one differ.
type seeds map[string]int

func (seen seeds) next(p *event.Process) (s seed) {
	identity := fmt.Sprintf("%q %q %d %d %t %d %d", p.Host, p.Name, p.PID, p.Rank, p.Ranked, p.Start, p.Digest)
	seen[identity]++
	sum := sha256.Sum256(fmt.Append(nil, identity, seen[identity]))
	for i := range s {
		s[i] = binary.BigEndian.Uint64(sum[8*i:])
	}
	return s
}

// A key tells apart the spans and traces of one process: an event's id, and a
// variant for what else is made because of that event.
type key uint64

const (
	variantGroup   = 1 + iota // the root over a second's loose work
	variantFold               // the totals of what did not fit
	variantRequest            // a request's summary of a batch
	variantPart               // plus n: the root of a trace's nth part, or a launch repeated there
)

func keyOf(id event.ID, variant int) key { return key(id) | key(variant)<<40 }

func (s seed) span(k key) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(mix(s[0]+uint64(k)), 1))
	return id
}

func (s seed) trace(k key) (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], mix(s[1]+uint64(k)))
	binary.BigEndian.PutUint64(id[8:], max(mix(s[2]+uint64(k)), 1))
	return id
}

// mix scrambles x one to one, as SplitMix64 does, so distinct keys of a process
// cannot collide.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// sampled decides by the id's random half, as OpenTelemetry's ratio sampler does,
// so every process that adds to a trace decides alike.
func sampled(id trace.TraceID, share float64) bool {
	return share <= 0 || share >= 1 || binary.BigEndian.Uint64(id[8:])>>1 < uint64(share*(1<<63))
}
