package event

// A Batch is the unit that crosses channels.
//
// From a source it holds events of any processes in any order. A live source
// also sends batches with just a Process and a Watermark, the time by which it
// believes that it has sent all that had ended, and in the end one that is Last.
//
// To an exporter it holds events of one process, by start time and each after its Parent.
// Where those two disagree the second wins: GPU work stamped before its launch
// comes right after the launch, and a span that a filter keeps only for the sake
// of an event inside it comes right before that event.
type Batch struct {
	Events []Event

	Process *Process

	// Input numbers the file that the events are from, if a source reads several at once. The
	// pipeline takes their processes as if the files had come in that order. Exporters get 0.
	Input int

	// Watermark promises that no later GPU event of Process starts before it.
	Watermark Time

	// Flush says that a live trace has nothing more for now, so an exporter should
	// write out what it holds. There, an event may come later than its place.
	Flush bool

	// Last says that no event of Process follows. Every process ends with such
	// a batch, which may be empty. Batches of different processes may
	// interleave, so an exporter keeps its state per process and frees it here.
	Last bool

	// Loss, from a live source, says that records of Process are missing after the
	// events that it has sent so far. Exporters never get one.
	Loss *Loss

	// Unfinished, from a live source, has the ids of launches whose work is known not to have
	// finished. They wait for it beyond the usual time. Exporters never get any.
	Unfinished []Correlation

	// Retired, from a live source, has the ids of calls that were sent as [Retires], and
	// whose work has all been sent by now. Exporters never get any.
	Retired []Correlation
}

// A Trace describes a whole run to an exporter.
type Trace struct {
	// Live says that the program is still running. Processes and End are then set
	// only once the run is over.
	Live bool

	// Processes are in order of rank, host and pid, which is the order in which
	// their events are delivered.
	Processes []*Process

	// Start and End bound all events.
	Start, End Time

	// Problems is complete once the last batch has been delivered.
	Problems Problems
}
