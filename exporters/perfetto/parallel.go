package perfetto

import (
	"bytes"
	"cmp"
	"context"
	"iter"

	"github.com/kernspan/kernspan/internal/system/inturn"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxHeldBytes bounds the output of a process that waits for the processes before it.
const maxHeldBytes = 24 << 20

// ExportParallel is Export for a pipeline that passes several processes at once. The bytes do not
// depend on how many.
func (x *Exporter) ExportParallel(
	ctx context.Context, trace *event.Trace, parallel int, processes iter.Seq[iter.Seq[*event.Batch]],
) error {
	whole := x.newFile(trace)
	whole.out = newOutput(x.w)
	whole.overview = newOverview(trace)

	// The sections take the indexes from 0, and the whole file takes the next one for its problems.
	sections := uint64(len(trace.Processes))
	whole.sequences = sections
	whole.tracks = sections
	whole.trackStep = sections + 1

	err := inturn.Each(ctx, parallel, processes, func(index int, batches iter.Seq[*event.Batch]) inturn.Task {
		s := x.newSection(whole, uint64(index))
		return func(turn inturn.Turn) error { return s.export(batches, turn) }
	})
	whole.writeProblems()
	writeErr := whole.out.close()
	return cmp.Or(writeErr, err, context.Cause(ctx))
}

// A section is the stretch of a file that holds one process. It has ids of its own, so it can be
// encoded while other sections are.
type section struct {
	own, whole *file
	turn       inturn.Turn

	held      [][]byte // compressed blocks
	heldBytes int
}

// newSection returns the section for the process with the given index. It must be called in their order.
func (x *Exporter) newSection(whole *file, index uint64) *section {
	own := x.newFile(whole.trace)
	own.overview = whole.overview
	own.sequences = index
	own.tracks = index
	own.trackStep = whole.trackStep
	own.flows = index << processFlowShift
	own.osIDs = whole.osIDs
	own.reservedIDs = whole.osIDs.claimAll(whole.trace.Processes[index])
	return &section{own: own, whole: whole}
}

// export encodes the process, and adds it to the whole file in its turn.
func (s *section) export(batches iter.Seq[*event.Batch], turn inturn.Turn) error {
	s.turn = turn
	s.own.out = newOutput(s)
	s.own.addAll(batches)

	// The last block stays open, so that small processes are compressed together.
	openBlock := s.own.out.packets
	s.own.out.packets = nil
	if err := s.own.out.close(); err != nil {
		return err
	}
	if err := s.release(); err != nil {
		return err
	}
	s.whole.start = min(s.whole.start, s.own.start)
	s.whole.out.packets = append(s.whole.out.packets, openBlock...)
	s.whole.out.endPacket()
	return nil
}

// Write takes a compressed block.
func (s *section) Write(block []byte) (int, error) {
	s.held = append(s.held, bytes.Clone(block))
	s.heldBytes += len(block)
	if s.heldBytes < maxHeldBytes && !s.turn.HasCome() {
		return len(block), nil
	}
	return len(block), s.release()
}

// release waits for the section's turn, and writes the blocks that it holds.
func (s *section) release() error {
	if err := s.turn.Await(); err != nil {
		return err
	}
	for _, block := range s.held {
		s.whole.out.addCompressed(block)
	}
	s.held = nil
	s.heldBytes = 0
	return s.whole.out.failure()
}
