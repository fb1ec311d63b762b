package job

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/kernspan/kernspan/internal/app/console"
)

const (
	// memoryPerProcess is the part of a budget that lets one more file be read at once, and one
	// more process pass the stages.
	memoryPerProcess = 128 << 20

	// memoryPerEvent is the budget in which a typical event is held and never goes to disk.
	memoryPerEvent = 290

	// slowEvents is the size from which a trace takes seconds.
	slowEvents = 2_000_000

	// mostAdvisedPerCore keeps the advice to what a machine is likely to have.
	mostAdvisedPerCore = 2 << 30
)

// parallel returns how many files and processes a budget lets the job work on at once.
func parallel(budget int64) int {
	return min(max(int(budget/memoryPerProcess), 1), runtime.GOMAXPROCS(0))
}

// adviseOnMemory says so if a large trace of several processes would pass faster with more memory.
func (j *Job) adviseOnMemory() {
	if j.recording {
		return
	}
	advice := memoryAdvice(j.options.Memory, j.events, len(j.Trace.Processes), runtime.GOMAXPROCS(0))
	if advice != "" {
		console.Say("%s", advice)
	}
}

// memoryAdvice names a budget in which a trace passes faster, or returns "".
func memoryAdvice(budget, events int64, processes, cores int) string {
	if events < slowEvents || processes < 2 {
		return ""
	}
	busyCores := min(cores, processes)
	forCores := int64(busyCores) * memoryPerProcess
	forEvents := events * memoryPerEvent
	canHoldEvents := forEvents <= int64(cores)*mostAdvisedPerCore

	var needed int64
	var gains []string
	if forCores > budget {
		needed = forCores
		gains = append(gains, fmt.Sprintf("work on %d processes at once", busyCores))
	}
	if forEvents > budget && canHoldEvents {
		needed = max(needed, forEvents)
		gains = append(gains, "sort without a temporary file")
	}
	if needed == 0 {
		return ""
	}
	const gib = 1 << 30
	return fmt.Sprintf("this would be faster with --memory %dGiB, which lets kernspan %s",
		(needed+gib-1)/gib, strings.Join(gains, " and "))
}
