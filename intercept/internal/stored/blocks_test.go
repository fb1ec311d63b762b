package stored_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/internal/encoding/pftrace"
	"github.com/kernspan/kernspan/internal/encoding/wire"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline/event"
)

// split returns the fields of a message. The last has whatever is no field.
func split(message []byte) (fields [][]byte) {
	for len(message) > 0 {
		r := wire.Read(message)
		r.Next()
		fields = append(fields, message[:len(message)-len(r.Rest())])
		message = r.Rest()
	}
	return fields
}

// packetsOf returns the packets in a file's blocks.
func packetsOf(tb testing.TB, content []byte) (packets [][]byte) {
	tb.Helper()
	for trace := wire.Read(content[len(header(1)):]); trace.Next(); {
		block := wire.Read(trace.Bytes)
		block.Next()
		r, err := zlib.NewReader(bytes.NewReader(block.Bytes))
		if err != nil {
			tb.Fatal(err)
		}
		unpacked, err := io.ReadAll(r)
		if err != nil {
			tb.Fatal(err)
		}
		packets = append(packets, split(unpacked)...)
	}
	return packets
}

// fileOf returns a file with so many packets in each block.
func fileOf(tb testing.TB, packets [][]byte, perBlock int) []byte {
	tb.Helper()
	content := header(1)
	var packed bytes.Buffer
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	for block := range slices.Chunk(packets, perBlock) {
		packed.Reset()
		w.Reset(&packed)
		if _, err := w.Write(slices.Concat(block...)); err != nil || w.Close() != nil {
			tb.Fatal(err)
		}
		content = wire.Bytes(content, pftrace.TracePacket, wire.Bytes(nil, pftrace.PacketCompressed, packed.Bytes()))
	}
	return content
}

func TestSlicesMayCrossBlocks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for seed := range uint64(3) {
		want := convert(t, tracetest.Random(seed, 400)).pftrace.Bytes()
		for _, perBlock := range []int{1, 7, 100} {
			got := convert(t, file(t, fileOf(t, packetsOf(t, want), perBlock))).pftrace.Bytes()
			if !bytes.Equal(got, want) {
				t.Errorf("seed %d, blocks of %d packets: the trace differs", seed, perBlock)
			}
		}
	}
}

// The block is too large to be unpacked ahead, has too many segments for one round, and makes its builder pause.
func TestAnUnusualBlock(t *testing.T) {
	var shared event.ArgsBuilder
	shared.Text("long", strings.Repeat("x", 1000))
	records := tracetest.Parse(t, "range outer 0..1000000")
	for i := range event.Time(10_000) {
		mark := records[0]
		mark.Event = event.Event{Kind: event.Mark, Name: fmt.Sprintf("%0100d", i), Start: mark.Start + i}
		mark.End = mark.Start
		own := slices.Clone(shared)
		own.Int("i", int64(i))
		mark.Args = event.Args(own)
		records = append(records, mark)
	}
	want := convert(t, records).pftrace.Bytes()
	got := convert(t, file(t, fileOf(t, packetsOf(t, want), math.MaxInt))).pftrace.Bytes()
	if !bytes.Equal(got, want) {
		t.Error("the trace differs")
	}
}

func TestTheFirstDamageIsNamedAndEndsTheFile(t *testing.T) {
	packet := func(fields []byte) []byte {
		return wire.Bytes(nil, pftrace.TracePacket, append(wire.Varint(nil, pftrace.PacketSequence, 1), fields...))
	}
	skippedID := wire.Bytes(nil, pftrace.InternedNames, wire.Varint(nil, pftrace.InternedID, 1000))
	faults := map[string][]byte{
		"no protobuf":   {0xff},
		"no sequence":   wire.Bytes(nil, pftrace.TracePacket, ""),
		"skipped id":    packet(wire.Bytes(nil, pftrace.PacketInterned, skippedID)),
		"negative time": packet(wire.Varint(nil, pftrace.PacketTimestamp, 1<<63)),
	}
	packets := packetsOf(t, convert(t, tracetest.Parse(t, "mark a 1..1; mark b 2..2; mark c 3..3")).pftrace.Bytes())
	packets = packets[:len(packets)-1] // the last only empties the tables
	before := packets[:len(packets)-1]
	place := fmt.Sprintf("x.pftrace, byte %d", len(fileOf(t, before, 1)))
	for name, fault := range faults {
		f := file(t, fileOf(t, slices.Concat(before, [][]byte{fault, packets[len(packets)-1], {0xff}}), 1))
		var problems event.Problems
		batches := make(chan *event.Batch, len(packets))
		if err := f.Read(t.Context(), batches, &problems); err != nil {
			t.Fatal(err)
		}
		close(batches)
		var names string
		for b := range batches {
			for _, e := range b.Events {
				names += e.Name
			}
		}
		list := problems.List()
		named := len(list) == 1 && list[0].Problem == emit.Damaged && strings.HasSuffix(list[0].First, place)
		if names != "ab" || !named {
			t.Errorf("%s: got %q and %v, want ab and damage at %s", name, names, list, place)
		}
	}
}
