package rocpd_test

import (
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/rocmtest"
)

func TestRocpd(t *testing.T) {
	const tables = `
		CREATE TABLE rocpd_info_process (id, pid); INSERT INTO rocpd_info_process VALUES (1, 10);
		CREATE TABLE rocpd_info_thread (id, pid, tid); INSERT INTO rocpd_info_thread VALUES (1, 1, 11);
		CREATE TABLE rocpd_string (id, string);
		INSERT INTO rocpd_string VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'KFD_PAGE_FAULT'), (3, 'load'),
			(4, 'HSA_CORE_API');
		CREATE TABLE rocpd_event (id, category_id, stack_id, correlation_id, extdata);
		INSERT INTO rocpd_event VALUES (1, 1, 5, 99, '{"message":"a\"b"}'), (2, 1, 6, 0, '{'),
			(3, 2, 0, 0, '{}'), (4, 4, 7, 0, NULL);`
	for _, tt := range []struct{ name, script, want string }{
		{"regions", tables + `
			CREATE TABLE rocpd_region (pid, tid, start, end, name_id, event_id);
			INSERT INTO rocpd_region VALUES (1, 1, 1, 2, 3, 1), (1, 1, 2, 3, 3, 2), (1, 1, 3, 4, 3, 3),
				(8, 9, 4, 5, 77, 77), (1, 1, 5, NULL, 3, 1)`, `
			range "a\"b" 1..2 thread 11 id=5
			range "load" 2..3 thread 11 id=6
			api "name 77" 4..5 thread 9
			problem damaged_records=1
			problem unknown_names=1
			problem unsupported_records=1`},
		{"call that took no time", tables + `
			CREATE TABLE rocpd_track (id, pid, tid, name_id); INSERT INTO rocpd_track VALUES (1, 1, 1, 4);
			CREATE TABLE rocpd_sample (track_id, timestamp, event_id); INSERT INTO rocpd_sample VALUES (1, 3, 4)`, `
			api "HSA_CORE_API" 3..3 thread 11 id=7`},
		{"renamed kernel with unknown ids and counters", tables + `
			CREATE TABLE rocpd_kernel_dispatch (pid, agent_id, kernel_id, start, end, region_name_id);
			INSERT INTO rocpd_kernel_dispatch VALUES (1, 2, 3, 4, 5, 3);
			CREATE TABLE rocpd_pmc_event (value); INSERT INTO rocpd_pmc_event VALUES (1), (2)`, `
			kernel "load" 4..5 gpu2/queue 0 shared memory=0 scratch size=0 symbol=kernel 3
			problem unknown_names=1
			problem unsupported_records=2`},
		{"memory", tables + `
			CREATE TABLE rocpd_memory_allocate (pid, tid, agent_id, type, level, start, end, size);
			INSERT INTO rocpd_memory_allocate VALUES (1, 1, 2, 'ALLOC', 'SCRATCH', 1, 2, 64),
				(1, 1, NULL, 'FREE', 'VIRTUAL', 2, 3, 64)`, `
			memory "Allocate scratch" 1..2 thread 11 bytes=64 pool=scratch gpu=2 address=queue 0
			memory "Free virtual" 2..3 thread 11 bytes=-64 pool=device`},
		{"counters", tables + `
			CREATE TABLE rocpd_info_kernel_symbol (id, display_name);
				INSERT INTO rocpd_info_kernel_symbol VALUES (3, 'k');
			CREATE TABLE rocpd_kernel_dispatch (pid, agent_id, kernel_id, dispatch_id, start, end, event_id);
			INSERT INTO rocpd_kernel_dispatch VALUES (1, 2, 3, 2, 0, 0, 22), (1, 2, 3, 1, 4, 5, 20);
			CREATE TABLE rocpd_info_pmc (id, name); INSERT INTO rocpd_info_pmc VALUES (1, 'B'), (2, 'A');
			CREATE TABLE rocpd_pmc_event (event_id, pmc_id, value);
			INSERT INTO rocpd_pmc_event VALUES (20, 1, 2), (22, 1, 9), (21, 1, 1), (20, 2, 0.5), (20, 1, 3)`, `
			counters "k" 2..2 gpu2/queue 0 shared memory=0 scratch size=0 dispatch id=2 counter B=9
			kernel "k" 4..5 gpu2/queue 0 shared memory=0 scratch size=0 dispatch id=1
			counters "k" 4..5 gpu2/queue 0 shared memory=0 scratch size=0 dispatch id=1 counter A=0.5 counter B=5
			problem unsupported_records=1`},
		{"arguments and any domain", tables + `
			INSERT INTO rocpd_string VALUES (5, 'NOVEL'); INSERT INTO rocpd_event VALUES (5, 5, 8, 0, NULL);
			CREATE TABLE rocpd_region (pid, tid, start, end, name_id, event_id);
				INSERT INTO rocpd_region VALUES (1, 1, 3, 4, 3, 5), (1, 1, 1, 2, 3, 4);
			CREATE TABLE rocpd_arg (event_id, position, name, value);
			INSERT INTO rocpd_arg VALUES (4, 2, 'size', '8'), (5, 0, 'mode', 'fast'), (4, 0, 'ptr', '0x10'),
				(4, 1, 'flags', '0')`, `
			api "load" 1..2 thread 11 id=7 flags=0 size=8 ptr=0x10
			api "load" 3..4 thread 11 id=8 mode=fast`},
		{"paging", tables + `
			CREATE TABLE rocpd_info_agent (id, type, absolute_index, type_index);
			INSERT INTO rocpd_info_agent VALUES (1, 'CPU', 0, 0), (2, 'GPU', 4, 1);
			INSERT INTO rocpd_string VALUES (5, 'ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH'),
				(6, 'ROCPROFILER_KFD_PAGE_FAULT_WRITE_FAULT_UPDATED'),
				(7, 'ROCPROFILER_KFD_EVENT_DROPPED_EVENTS');
			INSERT INTO rocpd_event VALUES
				(5, 2, 0, 0, '{"kfd":{"kfd":{"index":5,"data":{"start_address":4096,"end_address":12288,
					"src_agent_id":{"nullopt":true},"dst_agent_id":{"nullopt":false,"data":4},"error_code":0}}}}'),
				(6, 2, 0, 0, '{"kfd":[{"key":"address","value":"4096"},{"key":"agent_id","value":"4"}]}'),
				(7, 2, 0, 0, '{"kfd":{"count":12}}');
			CREATE TABLE rocpd_region (pid, tid, start, end, name_id, event_id);
			INSERT INTO rocpd_region VALUES (1, 1, 2, 3, 5, 5), (1, 1, 1, 4, 6, 6), (1, 1, 5, 5, 7, 7);
			CREATE TABLE rocpd_pmc_event (event_id, pmc_id, value);
				INSERT INTO rocpd_pmc_event VALUES (5, 1, 8192), (6, 1, 4096), (7, 1, 12)`, `
			memory "Page fault" 1..4 gpu1/migrations cause=write outcome=updated address=0x1000
			migration "Migration HtoD" 2..3 gpu1/migrations bytes=8192 cause=prefetch address=0x1000
			problem dropped_paging_events=12`},
		{"schema 4", tables + `
			INSERT INTO rocpd_string VALUES (5, 'hipLaunchKernel'), (6, 'MEMORY_COPY_HOST_TO_DEVICE'), (7, ''),
				(8, 'roctxProfilerPause');
			CREATE TABLE rocpd_info_category (id INTEGER PRIMARY KEY, name);
			INSERT INTO rocpd_info_category VALUES (1, 'hip_api'), (4, 'marker_api');
			CREATE TABLE rocpd_info_agent (id, type, absolute_index, type_index);
			INSERT INTO rocpd_info_agent VALUES (1, 'CPU', 0, 0), (2, 'GPU', 4, 1);
			CREATE TABLE rocpd_info_kernel_symbol (id, display_name);
			INSERT INTO rocpd_info_kernel_symbol VALUES (3, 'k');
			CREATE TABLE rocpd_track (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id, stream_id, name_id);
			INSERT INTO rocpd_track VALUES (1, 1, 1, NULL, NULL, NULL, 4), (2, 1, 1, 2, 8, 0, 4), (3, 1, 1, 2, 0, 9, 4);
			CREATE TABLE rocpd_timestamp (id INTEGER PRIMARY KEY, value);
			INSERT INTO rocpd_timestamp VALUES (1, 70), (2, 60), (3, 50), (4, 40), (5, 30), (6, 20), (7, 10);
			CREATE TABLE rocpd_region (id INTEGER PRIMARY KEY, track_id, name_id, start_id, end_id, event_id);
			INSERT INTO rocpd_region VALUES (1, 1, 5, 6, 5, 1), (2, 1, 3, 7, 1, 4), (3, 1, 5, 6, 99, 2);
			CREATE TABLE rocpd_sample (track_id, name_id, timestamp_id, event_id);
			INSERT INTO rocpd_sample VALUES (1, 3, 1, 4), (1, 8, 2, 4);
			CREATE TABLE rocpd_kernel_dispatch (track_id, kernel_id, start_id, end_id, region_name_id, event_id);
			INSERT INTO rocpd_kernel_dispatch VALUES (2, 3, 4, 3, 7, 1);
			CREATE TABLE rocpd_memory_copy (track_id, start_id, end_id, name_id, dst_agent_id, src_agent_id, size);
			INSERT INTO rocpd_memory_copy VALUES (3, 3, 2, 6, 2, 1, 16);
			CREATE TABLE rocpd_memory_allocate (track_id, type, level, start_id, end_id, size);
			INSERT INTO rocpd_memory_allocate VALUES (2, 'ALLOC', 'SCRATCH', 5, 4, 64)`, `
			range "load" 10..70 thread 11 id=7
			api "hipLaunchKernel" 20..30 thread 11 id=5
			memory "Allocate scratch" 30..40 thread 11 bytes=64 pool=scratch gpu=1 address=queue 8
			kernel "k" 40..50 gpu1/queue 8 id=5 shared memory=0 scratch size=0
			copy "Memcpy HtoD" 50..60 gpu1/stream 9 bytes=16
			api "roctxProfilerPause" 60..60 thread 11 id=7
			mark "load" 70..70 thread 11
			problem damaged_records=1`},
		{"another schema", tables + `CREATE TABLE rocpd_region (start_id); INSERT INTO rocpd_region VALUES (1)`,
			`error: table rocpd_region has no times where versions 3 and 4 of the schema have them; ` +
				`export it with rocpd convert -f csv`},
		{"rocmProfileData", `CREATE TABLE rocpd_op (id); CREATE TABLE rocpd_string (id)`, `error: not rocpd`},
	} {
		t.Run(tt.name, func(t *testing.T) { rocmtest.CheckBothBudgets(t, rocmtest.ReadRocpd(t, tt.script), tt.want) })
	}
}

func TestRocpdMerged(t *testing.T) {
	first := rocmtest.Fixture(t, "rocpd/testdata/synthetic_results.sql")
	second := strings.NewReplacer("4242", "4243", "CREATE VIEW", "CREATE VIEW IF NOT EXISTS").Replace(first)
	got := rocmtest.ReadRocpd(t, first+second)
	if want := 2 * strings.Count(rocmtest.Fixture(t, "rocm/testdata/synthetic.txt"), "\n"); len(got.Events) != want {
		t.Errorf("got %d events, want %d", len(got.Events), want)
	}
	rocmtest.Check(t, got.Owners(), `
		4242 "python3 train.py" on "node7"
		4242 "python3 train.py" on "node7" gpu1 AMD "AMD Instinct MI300X"
		4243 "python3 train.py" on "node7"
		4243 "python3 train.py" on "node7" gpu1 AMD "AMD Instinct MI300X"`)
}
