package event_test

import (
	"fmt"

	"github.com/kernspan/kernspan/pipeline/event"
)

// An exporter finds what is behind a kernel by its parents, which the pipeline sets.
func ExampleEvent_Enclosing() {
	step := &event.Event{Kind: event.Range, Name: "ProfilerStep#12"}
	op := &event.Event{Kind: event.Op, Name: "aten::mm", Parent: step}
	call := &event.Event{Kind: event.Call, Name: "cudaLaunchKernel", Parent: op}
	kernel := &event.Event{Kind: event.Kernel, Name: "gemm", Start: 1000, End: 3500, Parent: call}

	fmt.Println(kernel.Name, "took", kernel.Duration(), "for", kernel.Enclosing(event.Op).Name)
	fmt.Println("in a", event.StepName(kernel.Enclosing(event.Range).Name))
	// Output:
	// gemm took 2.5µs for aten::mm
	// in a ProfilerStep
}

// A reader packs an event's arguments into one string.
func ExampleArgsBuilder() {
	var b event.ArgsBuilder
	b.Text(event.ArgGrid, "[64, 1, 1]")
	b.Int(event.ArgRegisters, 32)
	kernel := event.Event{Kind: event.Kernel, Name: "gemm", Args: event.Args(b)}

	for a := range kernel.AllArgs() {
		fmt.Println(a.Key, "=", a)
	}
	// Output:
	// grid = [64, 1, 1]
	// registers per thread = 32
}
