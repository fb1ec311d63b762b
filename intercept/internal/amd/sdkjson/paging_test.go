package sdkjson_test

import (
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/rocmtest"
)

var pagingTests = []struct{ name, records, want string }{
	{"ROCm 6.2", `"page_migration":[{@1..4,"page_fault":{"node_id":7002,"address":4096,"read_fault":1,"migrated":1}},
		{@2..3,"page_migrate":{"start_addr":4096,"end_addr":12287,"from_node":0,"to_node":7002,"trigger":1}},
		{@5..6,"queue_suspend":{"node_id":7001,"trigger":1,"rescheduled":0}},
		{@7..0,"unmap_from_gpu":{"node_id":7002,"start_addr":4096,"end_addr":8192,"trigger":2}}]`,
		rocmtest.PagingStory},
	{"ROCm 6.4", `"page_migration":[{"timestamp":4,"page_fault_end":{` + rocmtest.OnGPU1 + `,"migrated":1}},
		{"timestamp":1,"args":{"page_fault_start":{` + rocmtest.OnGPU1 + `,"read_fault":true}}},
		{"timestamp":2,"page_migrate_start":{"start_addr":4096,"end_addr":12288,"from_agent":{"handle":50},
			"to_agent":{"handle":52},"trigger":1}},
		{"timestamp":3,"page_migrate_end":{"start_addr":4096,"end_addr":12288,"from_agent":{"handle":50},
			"to_agent":{"handle":52},"trigger":1}},
		{"timestamp":5,"kind":2,"operation":1,"args":{"agent_id":{"handle":51},"trigger":1}},
		{"timestamp":6,"queue_restore":{"agent_id":{"handle":51},"rescheduled":0}},
		{"timestamp":7,"unmap_from_gpu":{"agent_id":{"handle":52},"start_addr":4096,"end_addr":8192,"trigger":2}}]`,
		rocmtest.PagingStory},
	{"ROCm 7 events", rocmtest.KFDEvents + rocmtest.KFDUnmap, rocmtest.PagingStory},
	{"ROCm 7 records", rocmtest.KFDRecords + rocmtest.KFDUnmap, rocmtest.PagingStory},
	{"ROCm 7 both", rocmtest.KFDEvents + rocmtest.KFDRecords + rocmtest.KFDUnmap, rocmtest.PagingStory},
	{"directions", `"kfd_page_migrate_records":[{@1..2,"operation":2,"src_agent":{"handle":52},` +
		`"dst_agent":{"handle":50},"error_code":-12},
		{@3..4,"operation":0,"src_agent":{"handle":52},"dst_agent":{"handle":51}}]`, `
		migration "Migration DtoH" 1..2 gpu1/migrations cause=cpu page fault error code=-12
		migration "Migration DtoD" 3..4 gpu0/migrations from device=1 to device=0 cause=prefetch`},
	{"losses", `"kfd_dropped_events":[{"timestamp":1,"operation":0,"count":40}],
		"kfd_queue_events":[{"timestamp":2,"operation":0}, {"timestamp":3,"operation":6},
			{"timestamp":4,"operation":99}, {"operation":0}]`, `
		memory "Queue eviction" 2..2 gpu0/migrations cause=migration
		memory "Queue restore postponed" 3..3 gpu0/migrations
		problem damaged_records=1
		problem dropped_paging_events=40
		problem unpaired_paging_events=1
		problem unsupported_records=1`},
}

func TestPaging(t *testing.T) {
	for _, tt := range pagingTests {
		t.Run(tt.name, func(t *testing.T) {
			rocmtest.CheckBothBudgets(t, rocmtest.ReadJSON(t, rocmtest.SDKOf("", tt.records)), tt.want)
		})
	}
}
