package jsonrecord

import "strings"

// A Class says what the records of an array are.
type Class uint8

// The classes.
const (
	UnknownClass Class = iota // calls, if they have the shape of calls
	CallClass
	MarkerClass
	kernelClass
	counterClass
	copyClass
	memoryClass
	ScratchClass
	pagingClass
	pcSampleClass
	RetirementClass
	unreadClass
)

// classOf classifies an array by its key, in either tool's spelling.
func classOf(array string) Class {
	array = strings.TrimSuffix(array, "_traces")
	switch array {
	case "marker_api":
		return MarkerClass
	case "kernel_dispatch":
		return kernelClass
	case "counter_collection":
		return counterClass
	case "memory_copy", "memory_copies":
		return copyClass
	case "memory_allocation", "memory_allocations":
		return memoryClass
	case "scratch_memory":
		return ScratchClass
	case "page_migration":
		return pagingClass
	case "pc_sample_host_trap", "pc_sample_stochastic":
		return pcSampleClass
	case "retired_correlation_ids":
		return RetirementClass
	}
	switch {
	case strings.Contains(array, "_api"), array == "ompt":
		return CallClass
	case strings.HasPrefix(array, "kfd"):
		return pagingClass
	case strings.HasPrefix(array, "pc_sampl"), strings.Contains(array, "graph"):
		return unreadClass
	case strings.HasPrefix(array, "streaming_"):
		return unreadClass
	}
	return UnknownClass
}
