package synthetic

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
)

// CounterValue is what each of a generated dispatch's counters counts.
const CounterValue = 3

const counterHeader = `"Correlation_Id","Dispatch_Id","Agent_Id","Queue_Id","Process_Id","Grid_Size","Kernel_Name",` +
	`"Workgroup_Size","VGPR_Count","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"`

// A dispatch is one of a run's kernels, which start 5 µs apart.
type dispatch struct {
	id, start, end int
	kernel         int
}

// eachDispatch creates a file that has a head, a text for each of count dispatches, and a tail.
func eachDispatch(path, head, tail string, count int, write func(*bufio.Writer, dispatch)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return create(path, func(w *bufio.Writer) {
		fmt.Fprintln(w, head)
		for id := 1; id <= count; id++ {
			start := rocmBoot + id*5000
			write(w, dispatch{id: id, start: start, end: start + 2000 + id%7*100, kernel: id % kernelCount})
		}
		fmt.Fprint(w, tail)
	})
}

func (d dispatch) name() string { return fmt.Sprintf("%s_%d", shortName(d.kernel), d.kernel) }

// CounterCSV writes into dir rocprofv3's CSV of so many dispatches with the given counters.
func CounterCSV(dir string, dispatches int, counters ...string) error {
	path := filepath.Join(dir, fmt.Sprintf("%d_counter_collection.csv", trainingPID))
	return eachDispatch(path, counterHeader, "", dispatches, func(w *bufio.Writer, d dispatch) {
		for _, counter := range counters {
			fmt.Fprintf(w, `%d,%[1]d,"Agent 1",1,%d,4096,"%s",256,%d,"%s",%d.000000,%d,%d`+"\n",
				d.id, trainingPID, d.name(), registers(d.kernel), counter, CounterValue, d.start, d.end)
		}
	})
}

// KernelCSV writes into dir rocprofv3's kernel trace of the dispatches of [CounterCSV].
func KernelCSV(dir string, dispatches int) error {
	const format = `"KERNEL_DISPATCH","Agent 1",1,0,%d,%d,%d,"%s",%[2]d,%[5]d,%d,0,0,%d,0,32,256,1,1,4096,1,1` + "\n"
	path := filepath.Join(dir, fmt.Sprintf("%d_kernel_trace.csv", trainingPID))
	return eachDispatch(path, kernelHeader, "", dispatches, func(w *bufio.Writer, d dispatch) {
		fmt.Fprintf(w, format, trainingPID, d.id, d.kernel+1, d.name(), d.start, d.end, registers(d.kernel))
	})
}

// CounterTable writes rocprofiler-compute's table of so many dispatches with one counter.
func CounterTable(path string, dispatches int, counter string) error {
	head := "Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Workgroup_Size,Start_Timestamp,End_Timestamp," + counter
	return eachDispatch(path, head, "", dispatches, func(w *bufio.Writer, d dispatch) {
		fmt.Fprintf(w, "%d,%s,0,4096,256,%d,%d,%d\n", d.id, d.name(), d.start, d.end, CounterValue)
	})
}

// sdkHead starts a file of rocprofiler-sdk's own tool, up to the key of its buffered records.
const sdkHead = `{"rocprofiler-sdk-json-tool":{"metadata":{"pid":48211},
"agents":[{"id":{"handle":51},"type":2,"node_id":1}],
"callback_records":{"kernel_symbols":[{"payload":{"kernel_id":1,"kernel_name":"_Z3addPf.kd"}}]},
"buffer_records":{`

// sdkArray writes a file of that tool with one array, which has a text for each dispatch.
func sdkArray(path, key string, count int, write func(*bufio.Writer, dispatch)) error {
	return eachDispatch(path, fmt.Sprintf("%s%q:[", sdkHead, key), "]}}}\n", count, func(w *bufio.Writer, d dispatch) {
		if d.id > 1 {
			fmt.Fprintln(w, ",")
		}
		write(w, d)
	})
}

// SDKKernels writes the JSON that rocprofiler-sdk's own tool makes of so many dispatches.
func SDKKernels(path string, dispatches int) error {
	const format = `{"size":184,"correlation_id":{"internal":%d},"start_timestamp":%d,"end_timestamp":%d,` +
		`"dispatch_info":{"agent_id":{"handle":51},"kernel_id":1,"dispatch_id":%[1]d}}`
	return sdkArray(path, "kernel_dispatch", dispatches, func(w *bufio.Writer, d dispatch) {
		fmt.Fprintf(w, format, d.id, d.start, d.end)
	})
}

// SDKMigrations writes that tool's JSON of so many migrations, each as a start and an end.
func SDKMigrations(path string, migrations int) error {
	const (
		format = `{"size":64,"timestamp":%d,"operation":%d,"start_address":%d,"end_address":%d,` +
			`"src_agent":0,"dst_agent":51}`
		byPageFault, ended = 1, 4
		pageBytes, pages   = 4096, 100_000
	)
	return sdkArray(path, "kfd_page_migrate_events", migrations, func(w *bufio.Writer, d dispatch) {
		address := (1 + d.id%pages) * pageBytes
		fmt.Fprintf(w, format+",", d.start, byPageFault, address, address+pageBytes)
		fmt.Fprintf(w, format, d.end, ended, address, address+pageBytes)
	})
}
