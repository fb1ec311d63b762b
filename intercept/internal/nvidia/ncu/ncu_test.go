package ncu

import (
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/counters/counterstest"
	"github.com/kernspan/kernspan/intercept/internal/emit"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

const (
	raw = `==PROF== Connected to "a
"ID","Kernel Name","Stream","Grid Size","device__attribute_clock_rate","dram__bytes.sum","gpu__time_duration.sum"
"","","","","","Kbyte","usecond"
"0","k","7","(2, 1, 1)","9","1,004.10","1.5"
`
	rawEvents = `counters "k" 1000..2500 gpu0/stream 7 grid=[2, 1, 1] dispatch id=0 ` +
		"counter dram__bytes.sum=1004100 counter gpu__time_duration.sum=1500\n"
	details = `"ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value","Rule Name"
"0","k","Speed Of Light","Duration","us","2"
"0","k","Speed Of Light","SM Frequency","cycle/usecond","1.5"
"0","k","Memory Workload Analysis","Memory Throughput","Gbyte/s","3"
"0","k","Launch Statistics","Function Cache Configuration","","CachePreferNone"
"0","k","Launch Statistics","Registers Per Thread","register/thread","16"
"0","k","SpeedOfLight","","","","SOLBottleneck"
"1","k","Command line profiler metrics","gpu__time_duration.sum","ns","1,000"
`
	detailsEvents = `counters "k" 1000..3000 gpu0/stream 0 registers per thread=16 dispatch id=0 ` +
		"counter SM Frequency (cycle/s)=1500000 counter dram__bytes.sum.per_second=3000000000 " +
		`counter gpu__time_duration.sum=2000
counters "k" 3000..4000 gpu0/stream 0 dispatch id=1 counter gpu__time_duration.sum=1000
`
)

func TestRead(t *testing.T) {
	german := strings.NewReplacer("1,004.10", "1.004,10", "1.5", "1,5")
	french := strings.NewReplacer("1,004.10", "1\u202f004,10", `"1.5"`, `"1500"`, "usecond", "ns")
	onlyPoints := strings.NewReplacer("1,000", "1.000", `"1.5"`, `"1500"`, "usecond", "msecond")
	for _, tt := range []struct{ name, in, want string }{
		{"raw", raw, rawEvents},
		{"raw with carriage returns", strings.ReplaceAll(raw, "\n", "\r") + "\n", rawEvents},
		{"raw in German", german.Replace(raw), rawEvents},
		{"raw in French", french.Replace(raw), rawEvents},
		{"raw cut", raw + `"1","k","7","(2, 1, 1)","9","1","1`, rawEvents + "problem damaged_records=1\n"},
		{"details", details, detailsEvents},
		{"details reversed", counterstest.Reversed(details), detailsEvents},
		{"details with only points to show the locale", onlyPoints.Replace(details), detailsEvents},
	} {
		t.Run(tt.name, func(t *testing.T) { counterstest.Check(t, layoutOf, tt.in, tt.want) })
	}
}

func TestUnclearFilesSayWhy(t *testing.T) {
	for in, want := range map[string]string{
		strings.Replace(raw, "1.5", "1,5", 1): `decimals in "1,5" but thousands in "1,004.10"`,
	} {
		f := readertest.File(t, "in.csv", in)
		_, err := readertest.Read(t.Context(), func(w *emit.Writer) error { return Read(t.Context(), f, w) })
		if !Is(f.Head) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", in, err, want)
		}
	}
}

func TestIsLeavesOthers(t *testing.T) {
	for _, head := range []string{
		"", "Dispatch_Id,Kernel_Name,Grid_Size,Counter_Name,Counter_Value\n1,k,1,SQ_WAVES,4\n", "ID,Kernel Name\n",
		"Index,KernelName,gpu-id,queue-index,BeginNs,EndNs,DurationNs\n",
		"Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n",
	} {
		if Is([]byte(head)) {
			t.Errorf("Is(%q) = true", head)
		}
	}
}

func TestReference(t *testing.T) {
	f := readertest.Look(t, tracetest.Shared(t, "traces", "h100", "mixed-ncu.csv"))
	got := counterstest.Read(t, layoutOf, f, 0)
	if problems := got.Problems.List(); len(got.Events) != 12 || len(problems) != 0 {
		t.Errorf("got %d dispatches and problems %v, want 12 and none", len(got.Events), problems)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(raw)
	f.Add(details)
	f.Fuzz(func(t *testing.T, content string) { counterstest.CheckBudget(t, layoutOf, content) })
}
