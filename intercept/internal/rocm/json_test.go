package rocm

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
)

func readJSON(tb testing.TB, content string) reading {
	tb.Helper()
	f := readertest.File(tb, "results.json", content)
	return read(tb, func(w *emit.Writer) error { return ReadJSON(tb.Context(), f, w) })
}

// jsonTables are the tables of the process in jsonOf.
const jsonTables = `
	"agents": [{"id":{"handle":50},"type":1,"gpu_index":-1},
		{"id":{"handle":51},"type":2,"gpu_index":0,"name":"gfx90a"}, {"id":{"handle":52},"type":2,"gpu_index":1}],
	"strings": {
		"buffer_records": [
			{"kind":"HIP_RUNTIME_API_EXT","operations":["hipMalloc","hipEventQuery","hipGetErrorString"]},
			{"kind":"HIP_COMPILER_API_EXT","operations":["__hipRegisterFatBinary"]},
			{"kind":"MARKER_CORE_API","operations":["roctxRangePushA","roctxGetThreadId"]},
			{"kind":"MARKER_CONTROL_API","operations":["roctxProfilerPause"]},
			{"kind":"MEMORY_COPY","operations":["MEMORY_COPY_HOST_TO_HOST","MEMORY_COPY_DEVICE_TO_HOST","MEMORY_COPY_DEVICE_TO_DEVICE"]},
			{"kind":"SCRATCH_MEMORY","operations":["SCRATCH_MEMORY_ALLOC","SCRATCH_MEMORY_ASYNC_RECLAIM"]}],
		"marker_api": [{"key":7,"value":"say \"hi\""}, {"key":8,"value":"aten::mm, seq = 3"}, {"key":9,"value":"caf` + "\xe9" + `"}],
		"correlation_id": {"external": [{"key":4,"value":"attention"}]}},
	"kernel_symbols": [{"kernel_id":1,"formatted_kernel_name":"k"}, {"kernel_id":2,"kernel_name":"_Z3addPf.kd"}]`

// jsonOf returns a file of one process for each of the given buffer_records, in
// which @ stands for a record's times.
func jsonOf(records ...string) string {
	var processes []string
	for i, r := range records {
		r = strings.ReplaceAll(r, "@", `"start_timestamp":1,"end_timestamp":2`)
		processes = append(processes, fmt.Sprintf(`{"metadata":{"pid":%d},%s,"buffer_records":{%s}}`, i+1, jsonTables, r))
	}
	return `{"rocprofiler-sdk-tool":[` + strings.Join(processes, ",") + `]}`
}

const jsonKernel = `{@,"dispatch_info":{"kernel_id":1,"agent_id":{"handle":51}}}`

var jsonTests = []struct{ name, records, want string }{
	{"results of calls", `"hip_api":[
		{@,"kind":0,"operation":0,"retval":{"uint64_t_retval":4294967298}},
		{@,"kind":0,"operation":1,"retval":{"uint64_t_retval":600}},
		{@,"kind":0,"operation":2,"retval":{"uint64_t_retval":140000000}},
		{@,"kind":1,"operation":0,"retval":{"uint64_t_retval":140000000}}]`, `
		api "hipMalloc" 1..2 thread 0 failed status=2
		api "hipEventQuery" 1..2 thread 0
		api "hipGetErrorString" 1..2 thread 0
		api "__hipRegisterFatBinary" 1..2 thread 0`},
	{"markers", `"marker_api":[
		{@,"kind":2,"correlation_id":{"internal":7}}, {@,"kind":2,"correlation_id":{"internal":9}},
		{@,"kind":2,"correlation_id":{"internal":8}}, {@,"kind":2,"operation":1}, {@,"kind":3}]`, `
		range "say \"hi\"" 1..2 thread 0 id=7
		range "caf�" 1..2 thread 0 id=9
		op "aten::mm" 1..2 thread 0 Sequence number=3
		api "roctxGetThreadId" 1..2 thread 0
		api "roctxProfilerPause" 1..2 thread 0
		problem invalid_text=1`},
	{"renamed, mangled, in a graph", `"kernel_dispatch":[{@,"graph_exec_id":{"handle":3},"graph_node_id":0,
		"correlation_id":{"external":4},"dispatch_info":{"kernel_id":2,"agent_id":{"handle":52},"queue_id":{"handle":6}}}]`, `
		kernel "attention" 1..2 gpu1/queue 6 shared memory=0 scratch size=0 symbol=add(float*) graph id=3 graph node id=0`},
	{"unknown ids", `"kernel_dispatch":[{@,"dispatch_info":{"kernel_id":9,"agent_id":{"handle":1}}}],
		"rocshmem_api":[{@,"kind":-1,"operation":5}]`, `
		api "rocshmem_api 5" 1..2 thread 0
		kernel "kernel 9" 1..2 gpu3/queue 0 shared memory=0 scratch size=0
		problem unknown_agents=1
		problem unknown_names=2`},
	{"copies", `"memory_copy":[
		{@,"kind":4,"operation":0,"src_agent_id":{"handle":50},"dst_agent_id":{"handle":50},"bytes":8},
		{@,"kind":4,"operation":1,"src_agent_id":{"handle":52},"dst_agent_id":{"handle":50}},
		{@,"kind":4,"operation":2,"src_agent_id":{"handle":52},"dst_agent_id":{"handle":52}},
		{@,"kind":4,"operation":2,"src_agent_id":{"handle":52},"dst_agent_id":{"handle":51}}]`, `
		copy "Memcpy HtoH" 1..2 gpu0/copies bytes=8
		copy "Memcpy DtoH" 1..2 gpu1/copies
		copy "Memcpy DtoD" 1..2 gpu1/copies
		copy "Memcpy PtoP" 1..2 gpu1/copies to gpu=0`},
	{"scratch", `"scratch_memory":[
		{@,"kind":5,"operation":0,"thread_id":3,"agent_id":{"handle":52},"allocation_size":64},
		{@,"kind":5,"operation":1,"agent_id":{"handle":52},"allocation_size":64}]`, `
		memory "Allocate scratch" 1..2 thread 3 bytes=64 gpu=1
		memory "Reclaim scratch" 1..2 gpu1/copies bytes=-64 gpu=1`},
	{"left out", `"pc_sample_host_trap":[{},{}], "kfd":[{}], "note":null, "hip_api":[{"start_timestamp":1}]`, `
		problem malformed_records=1
		problem unsupported_records=3`},
}

func TestJSON(t *testing.T) {
	for _, tt := range jsonTests {
		t.Run(tt.name, func(t *testing.T) { check(t, readJSON(t, jsonOf(tt.records)).String(), tt.want) })
	}
}

func TestJSONProcesses(t *testing.T) {
	const records = `"kernel_dispatch":[` + jsonKernel + `]`
	check(t, readJSON(t, jsonOf(records, records)).owners(), `
		1 "" on "" gpu0 AMD "gfx90a"
		2 "" on "" gpu0 AMD "gfx90a"`)
}

func TestJSONSortedKeys(t *testing.T) {
	var document any
	decoder := json.NewDecoder(strings.NewReader(fixture(t, "synthetic_results.json")))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		t.Fatal(err)
	}
	sorted, err := json.MarshalIndent(document, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	check(t, readJSON(t, string(sorted)).String(), fixture(t, "synthetic.txt"))
}

func TestJSONInManyChunks(t *testing.T) {
	const n = 30_000
	entries := make([]string, n)
	markers := make([]string, n)
	for i := range n {
		entries[i] = fmt.Sprintf(`{"key":%d,"value":"request %[1]d of those that the server has taken"}`, i+100)
		markers[i] = fmt.Sprintf(`{@,"kind":2,"correlation_id":{"internal":%d}}`, i+100)
	}
	file := jsonOf(`"marker_api":[` + strings.Join(markers, ",") + `]`)
	got := readJSON(t, strings.Replace(file, `"marker_api": [`, `"marker_api": [`+strings.Join(entries, ",")+",", 1))
	if got.err != nil || len(got.Events) != n {
		t.Fatalf("got %d events and error %v, want %d", len(got.Events), got.err, n)
	}
	for _, e := range got.Events {
		if !strings.HasPrefix(e.Name, fmt.Sprintf("request %d of", e.Correlation)) {
			t.Fatalf("range %d is named %q", e.Correlation, e.Name)
		}
	}
}

func TestJSONCutShort(t *testing.T) {
	whole := strings.TrimSpace(fixture(t, "synthetic_results.json"))
	for n := 1; n < len(whole); n += 211 {
		if got := readJSON(t, whole[:n]); !strings.HasPrefix(got.String(), "error: byte ") {
			t.Errorf("the first %d bytes give %v", n, got)
		}
	}
}

func TestIsJSON(t *testing.T) {
	for head, want := range map[string]bool{
		`{ "rocprofiler-sdk-tool": [{"meta`:       true,
		`{"by":{"a":1},"rocprofiler-sdk-tool":[`:  true,
		`{"rocprofiler-sdk-json-tool":{}}`:        false,
		`{"traceEvents":["rocprofiler-sdk-tool"]`: false,
		``: false,
	} {
		if got := IsJSON([]byte(head)); got != want {
			t.Errorf("IsJSON(%q) = %v", head, got)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(fixture(f, "synthetic_results.json"))
	for _, tt := range jsonTests {
		f.Add(jsonOf(tt.records))
	}
	f.Fuzz(func(t *testing.T, content string) { checkSound(t, readJSON(t, content)) })
}
