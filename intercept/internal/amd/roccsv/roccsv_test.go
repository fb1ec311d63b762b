package roccsv_test

import (
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/amd/roccsv"
	"github.com/kernspan/kernspan/intercept/internal/amd/rocm/rocmtest"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/pipeline/event"
)

var csvTests = []struct{ name, in, want string }{
	{"through a spreadsheet", "My run;;\r\n;;\r\nend_timestamp;DOMAIN;Function;Thread_Id;Start_Timestamp;Note\r\n" +
		"9;HIP_RUNTIME_API;hipFree;3;8.0;\"a;b\"\r\n;;;;;\r\n\r\n10;MARKER_CORE_API;\"a \"\"b\"\";c\";3; 9;", `
		api "hipFree" 8..9 thread 3
		range "a \"b\";c" 9..10 thread 3`},
	{"decimal commas and padded names", strings.ReplaceAll(rocmtest.CountersHeader, ",", ";") +
		"1;1;77;64; k ;64;B;10,625;10;20", `
		counters "k" 10..20 gpu1/queue 0 grid=[1, 1, 1] block=[64, 1, 1] shared memory=0 scratch size=0 ` +
		`dispatch id=1 counter B=10.625`},
	{"padded calls", rocmtest.CallsHeader + "HIP_RUNTIME_API, hipFree ,1,2,3,4,5\nMARKER_CORE_API, a ,1,2,4,6,7", `
		api "hipFree" 4..5 thread 2 id=3
		range " a " 6..7 thread 2 id=4`},
	{"tabs", strings.ReplaceAll(rocmtest.CallsHeader+"RCCL_API,ncclSend,1,2,3,4,5", ",", "\t"),
		`api "ncclSend" 4..5 thread 2 id=3`},
	{"nothing is escaped", rocmtest.CallsHeader + `"MARKER_CORE_API","{"a","b": 1}",1,2,3,4,5` + "\n" +
		`"MARKER_CORE_API","one,` + "\n\n" + `two",1,2,4,6,6`, `
		range "{\"a\",\"b\": 1}" 4..5 thread 2 id=3
		mark "one,\n\ntwo" 6..6 thread 2`},
	{"broken rows", rocmtest.CallsHeader + `"HIP_RUNTIME_API","hipMa` + "\n\n" + rocmtest.CallsHeader +
		`"HIP_RUNTIME_API","hipFree",1,2,3,4,5` + "\n" +
		`"HIP_RUNTIME_API","hipFree",1,2,3,4,` + "\n" + `"HIP_RUNTIME_API","f(a, b, c, d)",1,2`, `
		api "hipFree" 4..5 thread 2 id=3
		problem damaged_records=3`},
	{"ROCm 6.2 kernel",
		"Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Private_Segment_Size," +
			"Group_Segment_Size,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y," +
			"Grid_Size_Z\n" +
			"KERNEL_DISPATCH,2,1,_Z1kv.kd,5,6,7,16,32,64,2,0,65,4,1", `
		kernel "k()" 6..7 gpu2/queue 1 id=5 grid=[2, 2, 1] block=[64, 2, 0] shared memory=32 scratch size=16`},
	{"spellings of agents",
		rocmtest.MemoryHeader + "ALLOCATE,2,8,0x10,1,2\nALLOCATE,Agent 1,8,,2,3\nALLOCATE,Agent 7,8,,3,4\n" +
			"VMEM_ALLOCATE,GPU 1,8,,4,5\nALLOCATE,CPU 1,8,,5,6\nFREE,\"\"\"\",8,,6,7\nALLOCATE,Agent 3,8,,7,8" +
			rocmtest.NextFile + rocmtest.AgentsFile, `
		memory "Allocate" 1..2 gpu1/copies bytes=8 pool=device gpu=1 address=0x10
		memory "Allocate" 2..3 gpu0/copies bytes=8 pool=device gpu=0
		memory "Allocate" 3..4 gpu1/copies bytes=8 pool=device gpu=1
		memory "Allocate virtual" 4..5 gpu1/copies bytes=8 pool=device gpu=1
		memory "Allocate" 5..6 gpu0/copies bytes=8 pool=host
		memory "Free" 6..7 gpu0/copies bytes=-8 pool=device
		memory "Allocate" 7..8 gpu5/copies bytes=8 pool=device gpu=5
		problem unknown_agents=1`},
	{"host memory without agents", rocmtest.MemoryHeader + "ALLOCATE,Agent 0,8,,1,2" + rocmtest.NextFile +
		rocmtest.KernelsHeader + "Agent 3,1,k,2,3", `
		memory "Allocate" 1..2 gpu3/copies bytes=8 pool=host
		kernel "k" 2..3 gpu3/queue 0 shared memory=0 scratch size=0`},
	{"left out", rocmtest.StatsFile + rocmtest.NextFile + rocmtest.CallsHeader + "KFD_PAGE_FAULT,f,1,1,0,1,2",
		`problem unsupported_records=1`},
	{"any domain",
		rocmtest.CallsHeader + "ROCSHMEM_API,rocshmem_putmem,1,2,3,4,5\nNOVEL,f,1,2,4,5,6" + rocmtest.NextFile +
			"Domain,Operation,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n" +
			"OMPT,omp_target_emi,1,2,5,6,7", `
		api "rocshmem_putmem" 4..5 thread 2 id=3
		api "f" 5..6 thread 2 id=4
		api "omp_target_emi" 6..7 thread 2 id=5`},
	{"kernel at time 0", rocmtest.KernelsHeader + "1,1,k,0,0\n1,1,k,0,7", `problem untimed_records=2`},
	{"scratch", "Operation,Agent_Id,Queue_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp,Allocation_Size\n" +
		"SCRATCH_MEMORY_ALLOC,2,4,9,0,1,2,64\nSCRATCH_MEMORY_FREE,2,4,9,0,3,4,0\nSCRATCH_MEMORY_ALLOC,2,5,9,0,5,6," +
		rocmtest.NextFile + rocmtest.AgentsFile, `
		memory "Allocate scratch" 1..2 thread 9 bytes=64 pool=scratch gpu=1 address=queue 4
		memory "Free scratch" 3..4 thread 9 pool=scratch address=queue 4
		memory "Allocate scratch" 5..6 thread 9 pool=scratch gpu=1`},
	{"counters", rocmtest.CountersHeader +
		"2,1,77,512,k,64,B,1.5,30,40\n1,1,77,65,k,64,B,2.000000,10,20\n2,1,77,512,k,64,A,3,30,40\n" +
		"2,1,77,512,k,64,B,1.25,30,40\n1,1,77,65,k,64,C,-nan,10,20\n1,1,77,65,k,64,D,?,10,20", `
		counters "k" 10..20 gpu1/queue 0 grid=[2, 1, 1] block=[64, 1, 1] shared memory=0 scratch size=0 ` +
		`dispatch id=1 counter B=2
		counters "k" 30..40 gpu1/queue 0 grid=[8, 1, 1] block=[64, 1, 1] shared memory=0 scratch size=0 ` +
		`dispatch id=2 counter A=3 counter B=2.75
		problem damaged_records=1
		problem invalid_counter_values=1`},
	{"counters without times", rocmtest.CountersFile, `
		counters "k(a, b)" 1..1 gpu1/queue 0 shared memory=0 scratch size=0 dispatch id=1 counter SQ_WAVES=15000000`},
	{"rounded number",
		rocmtest.AgentsFile + rocmtest.NextFile + rocmtest.CallsHeader + "\nHIP_RUNTIME_API,f,1,1,1,1.23457E+15,5",
		`error: in 77_kernel_trace.b: line 3: Start_Timestamp is "1.23457E+15", a number that a spreadsheet has ` +
			`rounded; use the file as rocprofv3 wrote it`},
	{"row of totals", rocmtest.KernelsHeader + "1,1,k,1,2\nTotal,,,1,2", `
		kernel "k" 1..2 gpu1/queue 0 shared memory=0 scratch size=0
		problem damaged_records=1`},
	{"carriage returns", strings.ReplaceAll(rocmtest.KernelsHeader, "\n", ",Note\r") + "1,1,k,1,2,", `
		kernel "k" 1..2 gpu1/queue 0 shared memory=0 scratch size=0`},
	{"mixed line ends", "Title\n" + strings.ReplaceAll(rocmtest.KernelsHeader, "\n", ",Note\r") + "1,1,k,1,2,",
		`error: its lines end in a carriage return alone; save it with LF or CRLF`},
	{"no number", rocmtest.KernelsHeader + "first,1,k,1,2",
		`error: line 2: Agent_Id is "first", not a value that rocprofv3 writes there`},
	{"no header", "a,b", `error: 77_kernel_trace.a has no rocprofv3 header in its first 20 lines`},
}

func TestCSV(t *testing.T) {
	for _, tt := range csvTests {
		t.Run(tt.name, func(t *testing.T) { rocmtest.CheckBothBudgets(t, rocmtest.ReadCSV(t, tt.in), tt.want) })
	}
}

func TestCSVProcesses(t *testing.T) {
	const twoCalls = rocmtest.CallsHeader + "HIP_API,f,10,11,1,1,2\nHIP_API,f,20,21,1,1,2"
	for _, tt := range []struct{ name, in, want string }{
		{"by file name", rocmtest.KernelsHeader + "1,5,k,1,2" + rocmtest.NextFile + rocmtest.AgentsFile,
			`77 "" on "" gpu0 AMD "MI210, A"`},
		{"counters with their kernels", rocmtest.KernelsHeader + "1,5,k,1,2" + rocmtest.NextFile +
			rocmtest.CountersHeader + "1,1,12,1,k,1,A,1,1,2", `12 "" on "" gpu1 AMD ""`},
		{"counters of two", rocmtest.CountersHeader + "1,1,12,1,k,1,A,1,1,2\n1,2,13,1,k,1,A,1,1,2", `
			12 "" on "" gpu1 AMD ""
			13 "" on "" gpu2 AMD ""`},
		{"by sibling", rocmtest.KernelsHeader + "2,5,k,1,2" + rocmtest.NextFile + rocmtest.AgentsFile +
			rocmtest.NextFile + rocmtest.CallsHeader + "HIP_API,f,10,11,1,1,2", `
			10 "" on ""
			10 "" on "" gpu1 AMD "gfx942"`},
		{"by thread", rocmtest.KernelsHeader + "1,21,k,1,2\n2,5,k,1,2" + rocmtest.NextFile + twoCalls, `
			0 "" on "" gpu2 AMD ""
			10 "" on ""
			20 "" on ""
			20 "" on "" gpu1 AMD ""`},
		{"by guid", "Guid," + rocmtest.KernelsHeader + "b,1,5,k,1,2\na,2,5,k,1,2" + rocmtest.NextFile +
			"Guid," + rocmtest.CallsHeader + "a,HIP_API,f,10,5,1,1,2\nb,HIP_API,f,20,5,1,1,2", `
			10 "" on ""
			10 "" on "" gpu2 AMD ""
			20 "" on ""
			20 "" on "" gpu1 AMD ""`},
	} {
		t.Run(tt.name, func(t *testing.T) { rocmtest.Check(t, rocmtest.ReadCSV(t, tt.in).Owners(), tt.want) })
	}
}

func TestIsCSV(t *testing.T) {
	for _, tt := range []struct {
		head        string
		is, records bool
	}{
		{rocmtest.CallsHeader, true, true},
		{rocmtest.CountersFile, true, true},
		{rocmtest.AgentsFile, true, false},
		{rocmtest.StatsFile, true, false},
		{"Name,Calls,TotalDurationNs,AverageNs,Percentage", false, false},
		{"Dispatch_ID,GPU_ID,Queue_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID", false, false},
		{"Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID", false, false},
		{"", false, false},
	} {
		is := roccsv.Is([]byte(tt.head))
		records := roccsv.HasRecords([]byte(tt.head))
		if is != tt.is || records != tt.records {
			t.Errorf("%q: IsCSV = %v, HasRecords = %v", tt.head, is, records)
		}
	}
}

func FuzzCSV(f *testing.F) {
	for _, file := range rocmtest.CSVFixtures(f) {
		f.Add(string(file.Head))
	}
	for _, tt := range csvTests {
		f.Add(tt.in)
	}
	f.Add("Sample_Timestamp,Dispatch_Id,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n" +
		`11,1,"s_waitcnt vmcnt(0)","/a,b/k.hip:7",0,"WAITCNT"` + rocmtest.NextFile + "Dispatch_Id," +
		rocmtest.KernelsHeader + "1,2,1,k,10,20")
	f.Fuzz(func(t *testing.T, set string) { rocmtest.CheckSound(t, rocmtest.ReadCSV(t, set)) })
}

func BenchmarkCSV(b *testing.B) {
	names := []string{"4242_hip_api_trace.csv", "4242_kernel_trace.csv", "4242_memory_allocation_trace.csv"}
	for _, name := range names {
		b.Run(name, func(b *testing.B) {
			header, rows, _ := strings.Cut(rocmtest.Fixture(b, "roccsv/testdata/csv/"+name), "\n")
			rows = strings.Repeat(rows, 20_000)
			files := []*input.File{readertest.File(b, name, header+"\n"+rows)}
			out := make(chan *event.Batch)
			defer close(out)
			go func() {
				for range out {
					continue
				}
			}()
			b.ReportAllocs()
			for b.Loop() {
				w := emit.NewWriter(b.Context(), out, new(event.Problems))
				if err := roccsv.Read(b.Context(), files, w); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*strings.Count(rows, "\n"))/b.Elapsed().Seconds(), "records/s")
		})
	}
}
