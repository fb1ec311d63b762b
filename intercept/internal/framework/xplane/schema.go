package xplane

// The numbers of the fields in xplane.proto.
const (
	spacePlane    = 1
	spaceError    = 2
	spaceWarning  = 3
	spaceHostname = 4

	planeID            = 1
	planeName          = 2
	planeLine          = 3
	planeEventMetadata = 4
	planeStatMetadata  = 5
	planeStat          = 6

	lineID          = 1
	lineName        = 2
	lineTimestamp   = 3
	lineEvent       = 4
	lineDisplayID   = 10
	lineDisplayName = 11

	eventMetadataID  = 1
	eventOffset      = 2
	eventDuration    = 3
	eventStat        = 4
	eventOccurrences = 5

	statMetadataID = 1
	statDouble     = 2
	statUnsigned   = 3
	statSigned     = 4
	statText       = 5
	statReference  = 7 // the text is the name of another stat

	// An entry of either map of metadata.
	entryKey   = 1
	entryValue = 2

	metadataName        = 2
	metadataDisplayName = 4 // of events only
	metadataStat        = 5 // likewise
)
