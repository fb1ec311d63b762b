package intercept_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// A contractInput is an input of one format, with the facts that it is known to have.
type contractInput struct {
	name  string
	read  func(*testing.T) []event.Event
	facts []string
}

// Facts that come together.
var (
	sizeFacts     = []string{event.ArgGrid, event.ArgBlock}
	resourceFacts = []string{event.ArgRegisters, event.ArgSharedMemory}
	launchFacts   = slices.Concat(sizeFacts, resourceFacts)
	memoryFacts   = []string{anAllocation, aFree, event.ArgPool, event.ArgBytes, event.ArgAddress, event.ArgGPU}
	pageableFacts = []string{aCopyFromPageable, aCopyToPageable, event.ArgBytes}
	waitFacts     = []string{aWaitForARecord, event.ArgWaitRecord}

	dispatchFacts = with(launchFacts, event.ArgDispatch, event.ArgScratch)
	rocprofFacts  = slices.Concat(dispatchFacts, memoryFacts, []string{aSpill})
	cudaFacts     = slices.Concat(launchFacts, memoryFacts, pageableFacts, waitFacts, []string{event.ArgShapes})
	nsysFacts     = with(cudaFacts, aSpill, event.ArgLocalMemory, event.ArgStatus, event.ArgError)
	waveFacts     = []string{
		event.ArgCycle, event.ArgCycles, event.ArgValue, event.ArgCategory, event.ArgSource,
		event.ArgCodeObject, event.ArgOffset, event.ArgAccess, event.ArgAwaits,
	}
	collectiveFacts = []string{
		event.ArgCollective, event.ArgCollectiveID, event.ArgCollectiveSeq, event.ArgGroup, event.ArgGroupRanks,
		event.ArgGroupSize, event.ArgElementsIn, event.ArgElementsOut, event.ArgElementType, event.ArgTypes,
		event.ArgSourceRank, event.ArgDestinationRank,
	}
)

func with(facts []string, more ...string) []string { return slices.Concat(facts, more) }

const ownWaves = "../cmd/kernspan/testdata/lucky/amd/att"

// contractInputs has a row for every reader. A new format adds one.
var contractInputs = []contractInput{
	{name: "kineto", read: own("testdata/contract/kineto.json"), facts: with(cudaFacts, event.ArgInUse)},
	{name: "kineto collectives", read: own("testdata/contract/collectives.json"), facts: collectiveFacts},
	{name: "pftrace collectives", read: converted("testdata/contract/collectives.json"), facts: collectiveFacts},
	{name: "jax", read: own("internal/framework/jax/testdata/jax.trace.json.gz"), facts: launchFacts},
	{name: "xplane", read: own("testdata/contract/h100.xplane.pb.gz"), facts: slices.Concat(launchFacts, memoryFacts)},
	{name: "nsys", read: own("testdata/contract/nsys.sql"), facts: nsysFacts},
	{name: "ncu", read: own("testdata/contract/ncu.csv"), facts: with(sizeFacts, aCounter, event.ArgDispatch)},
	{
		name:  "rocprofv3 CSV",
		read:  edited("internal/amd/roccsv/testdata/csv/*.csv", ",4096,0,64,", ",4096,16,64,"),
		facts: rocprofFacts,
	},
	{
		name: "rocprofv3 JSON",
		read: edited("internal/amd/rocjson/testdata/synthetic_results.json",
			`"private_segment_size": 0`, `"private_segment_size": 16`),
		facts: with(rocprofFacts, event.ArgStatus, event.ArgError),
	},
	{
		name:  "rocpd",
		read:  edited("internal/amd/rocpd/testdata/synthetic_results.sql", " 0, 4096, 64,", " 16, 4096, 64,"),
		facts: rocprofFacts,
	},
	{
		name:  "rpd",
		read:  own("testdata/contract/rpd.sql"),
		facts: with(sizeFacts, event.ArgSharedMemory, event.ArgBytes, aSpill),
	},
	{
		name:  "rocprof v1",
		read:  own("testdata/contract/rocprofv1.sql"),
		facts: with(dispatchFacts, event.ArgBytes, aSpill, aCounter),
	},
	{
		name:  "pmc",
		read:  own("testdata/contract/pmc_perf.csv"),
		facts: with(resourceFacts, event.ArgDispatch, aSpill, aCounter),
	},
	{name: "thread trace", read: own(ownWaves), facts: waveFacts},
	{name: "pftrace", read: converted("testdata/contract/nsys.sql"), facts: nsysFacts},
	{name: "pftrace with waves", read: converted(ownWaves), facts: waveFacts},
	{name: "released pftrace", read: own("internal/stored/testdata/version1-waves.pftrace"), facts: waveFacts},
	{
		name: "live CUDA",
		read: recorded,
		facts: with(slices.Concat(launchFacts, memoryFacts, waitFacts),
			aSpill, event.ArgLocalMemory, event.ArgStatus, event.ArgError),
	},

	{
		name: "real kineto",
		read: shared("h100/gpt2-train.json.gz"),
		facts: with(launchFacts, event.ArgShapes, event.ArgTypes, event.ArgScalars, event.ArgBytes,
			event.ArgForwardThread),
	},
	{name: "real kineto with waits", read: shared("kineto/hta-event-sync-multistream"), facts: waitFacts},
	{
		name:  "real kineto of 2021",
		read:  shared("kineto/tb-resnet50-2021-02"),
		facts: with(launchFacts, event.ArgShapes, aCopyFromPageable),
	},
	{
		name:  "real kineto on ROCm",
		read:  shared("kineto/tl-mi300-bert"),
		facts: with(memoryFacts, event.ArgInUse, event.ArgReserved, event.ArgGrid, event.ArgKernel),
	},
	{name: "real kineto with counters", read: shared("kineto/hta-cupti-counters"), facts: []string{aCounter}},
	{name: "real jax", read: shared("h100/xplane/vm.trace.json.gz"), facts: launchFacts},
	{name: "real nsys", read: shared("h100/mixed.sqlite"), facts: slices.Concat(launchFacts, memoryFacts, waitFacts)},
	{name: "real nsys of a model", read: shared("h100/gpt2.sqlite"), facts: with(launchFacts, aCopyFromPageable)},
	{name: "real ncu", read: shared("h100/mixed-ncu.csv"), facts: with(sizeFacts, event.ArgRegisters, aCounter)},
	{
		name:  "real rocprofv3 CSV",
		read:  shared("rocprofv3/microllm-r8s4"),
		facts: slices.Concat(dispatchFacts, memoryFacts),
	},
	{
		name:  "real rocprofv3 counters",
		read:  shared("rocprofv3/hipkittens-counters"),
		facts: with(dispatchFacts, aSpill, aCounter),
	},
	{
		name:  "real rocprofv3 scratch",
		read:  shared("rocprofv3/doc-excerpts/scratch_memory_trace.csv"),
		facts: []string{anAllocation, event.ArgPool},
	},
	{
		name:  "real PC samples",
		read:  shared("rocprofv3/doc-excerpts/pc_sampling_stochastic_debug.csv"),
		facts: []string{event.ArgStallReason, event.ArgCategory, event.ArgSource},
	},
	{
		name:  "real rocprofv3 pftrace",
		read:  shared("rocprofv3/pelagos-matmult/output_results.pftrace"),
		facts: []string{event.ArgBytes, event.ArgScratch, event.ArgSharedMemory},
	},
	{name: "real rocpd", read: shared("rocpd/flydsl/146104_results.db"), facts: dispatchFacts},
	{
		name:  "real rpd",
		read:  shared("rpd/amd-matmul/matmul_result.rpd"),
		facts: with(sizeFacts, event.ArgBytes, event.ArgScratch),
	},
	{
		name:  "real rocprof v1",
		read:  shared("rocprof-v1/hipkittens-basic-col/results.db"),
		facts: with(sizeFacts, event.ArgBytes),
	},
	{
		name:  "real pmc",
		read:  shared("counters/vcopy-mi300x/pmc_perf.csv"),
		facts: with(resourceFacts, event.ArgScratch, aCounter),
	},
	{name: "real thread trace", read: shared("att/flydsl-layernorm"), facts: slices.Concat(dispatchFacts, waveFacts)},
	{
		name:  "real recording",
		read:  shared("h100/recorded/loader.pftrace"),
		facts: with(launchFacts, anAllocation, event.ArgInUse, aCopyFromPageable),
	},
}

// own reads a file or folder of the project.
func own(path string) func(*testing.T) []event.Event {
	return func(t *testing.T) []event.Event {
		t.Helper()
		return eventsOf(t, openAll(t, path))
	}
}

// shared reads a real trace, and skips the test if there are none.
func shared(path string) func(*testing.T) []event.Event {
	return func(t *testing.T) []event.Event {
		t.Helper()
		return eventsOf(t, openAll(t, tracetest.Shared(t, "traces", filepath.FromSlash(path))))
	}
}

// edited reads copies of the files that match a pattern, with one text replaced by another.
func edited(pattern, from, to string) func(*testing.T) []event.Event {
	return func(t *testing.T) []event.Event {
		t.Helper()
		dir := t.TempDir()
		var copies []string
		for _, original := range must(filepath.Glob(pattern)) {
			path := filepath.Join(dir, filepath.Base(original))
			content := strings.ReplaceAll(contentOf(t, original), from, to)
			check(os.WriteFile(path, []byte(content), 0o600))
			copies = append(copies, path)
		}
		return eventsOf(t, openAll(t, copies...))
	}
}

// converted reads the .pftrace that kernspan makes of an input.
func converted(path string) func(*testing.T) []event.Event {
	return func(t *testing.T) []event.Event {
		t.Helper()
		var trace bytes.Buffer
		must(pipeline.Run(t.Context(), pipeline.Config{
			Sources:   []pipeline.Source{openAll(t, path)},
			Exporters: []pipeline.Exporter{perfetto.NewExporter(&trace)},
		}))
		stored := filepath.Join(t.TempDir(), "x.pftrace")
		check(os.WriteFile(stored, trace.Bytes(), 0o600))
		return eventsOf(t, openAll(t, stored))
	}
}

// recorded records a program that has a mock of CUDA make a record of every sort.
func recorded(t *testing.T) []event.Event {
	t.Helper()
	program, env := tracetest.MockCUDA(t)
	recording := must(intercept.Record(intercept.RecordOptions{}))
	defer recording.Close()
	cmd := exec.CommandContext(t.Context(), program, "everything")
	cmd.Env = slices.Concat(os.Environ(), env, recording.Env())
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Run()
		recording.Finish(time.Minute)
	}()
	events := eventsOf(t, recording)
	if err := <-exited; err != nil {
		t.Fatal(err)
	}
	return events
}

// openAll opens inputs. A .sql file stands for the database that it makes.
func openAll(t *testing.T, paths ...string) *intercept.Files {
	t.Helper()
	var inputs []string
	for _, path := range paths {
		if filepath.Ext(path) == ".sql" {
			path = tracetest.SQLite(t, contentOf(t, path))
		}
		inputs = append(inputs, path)
	}
	files, err := intercept.Open(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// eventsOf returns a source's events as its reader wrote them, before any stage.
func eventsOf(t *testing.T, source pipeline.Source) []event.Event {
	t.Helper()
	batches := make(chan *event.Batch)
	done := make(chan error, 1)
	go func() {
		defer close(batches)
		done <- source.Read(t.Context(), batches, new(event.Problems))
	}()
	var events []event.Event
	for batch := range batches {
		events = append(events, batch.Events...)
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	return events
}
