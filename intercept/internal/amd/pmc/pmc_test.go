package pmc

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/counters"
	"github.com/kernspan/kernspan/intercept/internal/counters/counterstest"
	"github.com/kernspan/kernspan/intercept/internal/decode/input"
	"github.com/kernspan/kernspan/intercept/internal/readertest"
	"github.com/kernspan/kernspan/internal/semantics/metrics"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
)

func layouts(t *testing.T) counterstest.LayoutFunc {
	t.Helper()
	return func(f *input.File) counters.Layout { return layoutOf(t.Context(), f) }
}

const (
	pmc = "Index,KernelName,gpu-id,grd,obj_3,SQ_WAVES,TCC_HIT[0],TCC_HIT[1],TCC_HIT_sum,TCC_MISS[0],TCC_MISS[1]," +
		`BeginNs,EndNs
0,a() [clone .kd],1,64,7,4,1,2,5,3,4,900,910
1,b.kd,1,64,7,n/a,1,2,,3,4,100,120
2,a(),1,64,7,4,1,2,5,3,4,8.1E+14,8.2E+14
`
	allCounters = "counter SQ_WAVES=4 counter TCC_HIT_sum=5 counter TCC_MISS=7"
	pmcEvents   = `counters "a()" 1000..1010 gpu1/queue 0 grid size=64 dispatch id=0 ` + allCounters + `
counters "b" 1010..1030 gpu1/queue 0 grid size=64 dispatch id=1 counter TCC_HIT_sum=3 counter TCC_MISS=7
counters "a()" 1030..1030 gpu1/queue 0 grid size=64 dispatch id=2 ` + allCounters + `
problem uncollected_counters=1
`
	long = `GPU_ID,GUID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value
2,a-b,0,k,10,30,SQ_WAVES,4.0
2,a-b,1,k,40,45,SQ_WAVES,?
2,a-b,0,k,10,30,TCC_HIT,6.0
`
	longEvents = `counters "k" 1000..1020 gpu2/queue 0 dispatch id=0 counter SQ_WAVES=4 counter TCC_HIT=6
counters "k" 1020..1025 gpu2/queue 0 dispatch id=1
problem unreadable_counters=1
`
)

func TestRead(t *testing.T) {
	spreadsheet := strings.NewReplacer(",", ";", "\n", ";\r\n;;\r\n")
	for _, tt := range []struct{ name, in, want string }{
		{"pmc", pmc, pmcEvents},
		{"reversed", counterstest.Reversed(pmc), pmcEvents},
		{"from a spreadsheet", "Title\r\n" + spreadsheet.Replace(strings.ToLower(pmc)), pmcEvents},
		{"cut", pmc + "3,a(),1,6", strings.Replace(pmcEvents, "problem", "problem damaged_records=1\nproblem", 1)},
		{"with carriage returns", strings.ReplaceAll(pmc, "\n", "\r"), pmcEvents},
		{"a row for each counter", long, longEvents},
		{"rocprof's derived counters", "Index,KernelName,gpu-id,queue-index,LDSInsts\n0,k,8,0,2.5\n",
			"counters \"k\" 1000..1000 gpu8/queue 0 dispatch id=0 counter LDSInsts=2.5\n"},
	} {
		t.Run(tt.name, func(t *testing.T) { counterstest.Check(t, layouts(t), tt.in, tt.want) })
	}
}

func TestIsLeavesOthers(t *testing.T) {
	for _, head := range []string{
		"", "Dispatch_Id,Kernel_Name,Grid_Size,Counter_Name,Counter_Value\n1,k,1,SQ_WAVES,4\n",
		"Index,KernelName,gpu-id,queue-index,BeginNs,EndNs,DurationNs\n",
		"Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n",
	} {
		if Is([]byte(head)) {
			t.Errorf("Is(%q) = true", head)
		}
	}
}

func TestSystem(t *testing.T) {
	f := readertest.File(t, "pmc_perf.csv", pmc)
	const info = "command,gpu_model,cu_per_gpu,num_xcd\nrun --token x,MI300X,38,1\n"
	if err := os.WriteFile(filepath.Join(filepath.Dir(f.Name), "sysinfo.csv"), []byte(info), 0o600); err != nil {
		t.Fatal(err)
	}
	got := counterstest.Read(t, layouts(t), f, 0)
	if !strings.Contains(got.String(), "XCDs=1 compute units=38") || got.Events[0].Track.Device.Name != "MI300X" {
		t.Errorf("got %v on %q", got, got.Events[0].Track.Device.Name)
	}
}

func TestReferences(t *testing.T) {
	for _, tt := range []struct {
		path, problems, counter, metric string
		dispatches                      int
		total, value                    float64
	}{
		{"counters/mixbench-mi200/pmc_perf.csv", "", "SQ_WAVES", "L2 hit rate", 167, 11338240, 5.98},
		{"counters/vcopy-mi300x/pmc_perf.csv", "", "SQ_WAVES", "", 3, 3 * 1048576 / 64, 0},
	} {
		f := readertest.Look(t, tracetest.Shared(t, "traces", tt.path))
		got := counterstest.Read(t, layouts(t), f, 0)
		var totals metrics.Totals
		for i := range got.Events {
			totals.Add(&got.Events[i])
		}
		problems, values := "", map[string]float64{}
		for _, p := range got.Problems.List() {
			problems += fmt.Sprintf("%s=%d", p.Name, p.Count)
		}
		for _, m := range totals.Derive() {
			values[m.Name] = math.Round(100*m.Value) / 100
		}
		t.Log(tt.path, values)
		total := totals.Counters()[tt.counter]
		if len(got.Events) != tt.dispatches || problems != tt.problems ||
			total != tt.total || values[tt.metric] != tt.value {
			t.Errorf("got %d dispatches, problems %q, total %v and %v, want %+v",
				len(got.Events), problems, total, values, tt)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(pmc)
	f.Add(long)
	f.Fuzz(func(t *testing.T, content string) { counterstest.CheckBudget(t, layouts(t), content) })
}
