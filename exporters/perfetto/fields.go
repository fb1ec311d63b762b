package perfetto

// The fields of protos/perfetto.proto that the hot path writes by hand. Tests
// read every output back through the generated types.
const (
	tracePacket = 1

	packetTimestamp  = 8
	packetSequence   = 10
	packetEvent      = 11
	packetInterned   = 12
	packetFlags      = 13
	packetCompressed = 50
	packetClock      = 58

	eventCategory   = 3
	eventArg        = 4
	eventType       = 9
	eventName       = 10
	eventTrack      = 11
	eventFlow       = 47
	eventFlowEnding = 48

	argKey      = 1
	argInt      = 4
	argFloat    = 5
	argText     = 6
	argInterned = 17

	internedCategories = 1
	internedNames      = 2
	internedKeys       = 3
	internedValues     = 29
	internedID         = 1
	internedText       = 2

	typeBegin   = 1
	typeEnd     = 2
	typeInstant = 3

	flagCleared    = 1
	flagNeedsState = 2

	clockBoottime = 6  // the trace's own clock
	clockDelta    = 64 // private to a sequence
)
