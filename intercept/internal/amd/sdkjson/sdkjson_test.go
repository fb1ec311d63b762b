package sdkjson_test

import (
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/rocmtest"
	"github.com/kernspan/kernspan/intercept/internal/amd/sdkjson"
)

var sdkTests = []struct{ name, callbacks, buffered, want string }{
	{"both sides", rocmtest.SDKCallbacks, `"kernel_dispatch":[{@31..41,#2,` + rocmtest.SDKDispatch +
		`}], "hip_api_traces":[{@10..20,#2,"kind":0,"operation":1}],
		"retired_correlation_ids":[{"timestamp":60,"internal_correlation_id":2}]`, `
		api "hipLaunchKernel" 10..20 thread 9 id=2 shared=0 stream=0x1
		kernel "add(float*)" 31..41 gpu1/queue 0 id=2 shared memory=0 scratch size=0 dispatch id=1`},
	{"callbacks alone", rocmtest.SDKCallbacks + `,"scratch_memory_traces":[{@22/1,#2,"kind":3,` +
		`"payload":{"agent_id":{"handle":51},"queue_id":{"handle":4}},"args":{}},
		{@25/2,#2,"kind":3,"payload":{"agent_id":{"handle":51},"queue_id":{"handle":4}},"args":{"size":64}}],
		"rccl_api_traces":[{@70/1,#3,"kind":1}], "memory_copies":[{@80/1,#4,"payload":{@0..0}}]`,
		`"kernel_dispatch":[]`, `
		api "hipLaunchKernel" 9..21 thread 9 id=2 shared=0 stream=0x1
		memory "Allocate scratch" 22..25 thread 9 id=2 bytes=64 pool=scratch gpu=0 address=queue 4
		kernel "add(float*)" 30..40 gpu1/queue 0 id=2 shared memory=0 scratch size=0 dispatch id=1
		problem unpaired_callbacks=1
		problem untimed_records=1`},
	{"markers", `"marker_api_traces":[{@2/2,#1,"kind":2,"operation":1,"args":{"message":"step"}},
		{@4/2,#2,"kind":2,"operation":3,"payload":{"retval":{"int64_t_retval":8}},"args":{"message":"load 0x1"}},
		{@6/2,#3,"kind":2,"operation":0,"args":{"message":"here"}},
			{@10/2,#5,"kind":2,"operation":4,"args":{"id":"8"}}]`,
		`"marker_api_traces":[{@1..2,#1,"kind":1,"operation":1}, {@3..4,#2,"kind":1,"operation":3}, ` +
			`{@5..6,#3,"kind":1,"operation":0},
		{@7..8,#4,"kind":1,"operation":2}, {@9..10,#5,"kind":1,"operation":4}, {@11..12,#6,"kind":1,"operation":2},
		{@13..14,#7,"kind":1,"operation":1}]`, `
		range "step" 1..8 thread 9 id=1
		range "load 0x1" 3..10 thread 9 id=2
		mark "here" 5..5 thread 9
		api "roctxRangePop" 11..12 thread 9 id=6
		range "roctxRangePushA" 13..14 thread 9 id=7
		problem unended_ranges=1`},
	{"external and retired ids", "",
		`"hip_api_traces":[{@1..2,"correlation_id":{"internal":1,"external":77}}, {@5..6,#2}],
		"retired_correlation_ids":[{"timestamp":4,"internal_correlation_id":2},
			{"timestamp":3,"internal_correlation_id":1}]`, `
		api "hipMalloc" 1..2 thread 0 id=1 external correlation id=77
		api "hipMalloc" 5..6 thread 9 id=2
		problem retired_ids_in_use=1`},
	{"one domain twice", "", `"rocdecode_api_traces":[{@1..2,#1}],` +
		` "rocdecode_api_ext_traces":[{@1..2,#1,"args":[{"name":"n","value":"1"}]}]`, `
		api "hipMalloc" 1..2 thread 9 id=1 n=1`},
	{"counters", "", `"counter_collection":[{@3..4,#2,` + rocmtest.SDKDispatch +
		`,"records":[{"id":3,"counter_value":2.0}, {"id":3,"counter_value":5.0}]}]`, `
		counters "add(float*)" 3..4 gpu1/queue 0 id=2 shared memory=0 scratch size=0 dispatch id=1 ` +
		`counter SQ_WAVES_sum=7`},
}

func TestSDK(t *testing.T) {
	for _, tt := range sdkTests {
		t.Run(tt.name, func(t *testing.T) {
			file := rocmtest.SDKOf(tt.callbacks, tt.buffered)
			rocmtest.CheckBothBudgets(t, rocmtest.ReadJSON(t, file), tt.want)
			if tt.name != "both sides" && tt.name != "callbacks alone" { // whose arguments would be sorted too
				rocmtest.Check(t, rocmtest.ReadJSON(t, rocmtest.SortKeys(t, file)).String(), tt.want)
			}
		})
	}
}

func TestIs(t *testing.T) {
	for head, want := range map[string]bool{
		`{"rocprofiler-sdk-json-tool":{}}`: true,
		`{"rocprofiler-sdk-tool":[`:        false,
	} {
		if got := sdkjson.Is([]byte(head)); got != want {
			t.Errorf("Is(%q) = %v", head, got)
		}
	}
}

func TestOtherToolsRecordingIsCounted(t *testing.T) {
	const both = `{"rocprofiler-sdk-json-tool":{},"rocprofiler-sdk-tool":[{}]}`
	rocmtest.Check(t, rocmtest.ReadJSON(t, both).String(), "problem unsupported_records=1")
}

func FuzzSDK(f *testing.F) {
	for _, tt := range sdkTests {
		f.Add(rocmtest.SDKOf(tt.callbacks, tt.buffered))
	}
	for _, tt := range pagingTests {
		f.Add(rocmtest.SDKOf("", tt.records))
	}
	f.Fuzz(func(t *testing.T, content string) { rocmtest.CheckSound(t, rocmtest.ReadJSON(t, content)) })
}
