package synthetic

import (
	"bufio"
	"fmt"
)

// A Shape is a kind of PyTorch trace in which much waits for much. It writes so many kernels.
type Shape func(t *torchTrace, kernels int)

// Write writes a trace of the shape.
func (s Shape) Write(path string, kernels int) error {
	return create(path, func(w *bufio.Writer) {
		fmt.Fprint(w, `{"schemaVersion":1,"traceEvents":[{"ph":"M","name":"process_name","pid":1,"args":{"name":"a"}}`)
		s(&torchTrace{w: w, now: 1000, thread: 1}, kernels)
		fmt.Fprintln(w, "]}")
	})
}

// A torchTrace writes records as PyTorch's profiler does. Its times are microseconds.
type torchTrace struct {
	w           *bufio.Writer
	now, thread int
	lastID      int
}

// call adds a call that starts now and returns at the given time.
func (t *torchTrace) call(name string, end int) {
	t.lastID++
	fmt.Fprintf(t.w, `,
{"ph":"X","cat":"cuda_runtime","name":%q,"pid":1,"tid":%d,"ts":%d,"dur":%d,"args":{"correlation":%d}}`,
		name, t.thread, t.now, end-t.now, t.lastID)
	t.now = end + 1
}

// kernel adds a kernel of the last call, and returns its end. The nth is one of five.
func (t *torchTrace) kernel(n, stream, start int) int {
	duration := 10 + n%len(shortNames)*5
	fmt.Fprintf(t.w, `,
{"ph":"X","cat":"kernel","name":%q,"pid":0,"tid":%d,"ts":%d,"dur":%d,"args":{"stream":%[2]d,"correlation":%[5]d}}`,
		shortName(n), stream, start, duration, t.lastID)
	return start + duration
}

// Graphs is the shape of replays of a graph with ten layers, each of which has a kernel on
// every stream. The kernels of a layer run side by side, or else one after another.
func Graphs(streams int, sideBySide bool) Shape {
	return func(t *torchTrace, kernels int) {
		for made := 0; made < kernels; {
			t.call("cudaGraphLaunch", t.now+5)
			var start int
			end := t.now
			for n := range min(10*streams, kernels-made) {
				if !sideBySide || n%streams == 0 {
					start = end + 3
				}
				end = max(end, t.kernel(n, n%streams, start))
				made++
			}
			t.call("cudaDeviceSynchronize", end+4)
		}
	}
}

// Waits is the shape in which each kernel has a stream of its own, and is followed by the
// given calls. The last of them returns when the kernel has ended.
func Waits(calls ...string) Shape {
	return func(t *torchTrace, kernels int) {
		for n := range kernels {
			t.launchAndWait(n, calls...)
		}
	}
}

// Threads is the shape in which each kernel has a stream and a thread of its own.
func Threads(t *torchTrace, kernels int) {
	for n := range kernels {
		t.thread++
		t.launchAndWait(n, "cudaDeviceSynchronize")
	}
}

func (t *torchTrace) launchAndWait(n int, calls ...string) {
	t.call("cudaLaunchKernel", t.now+3)
	end := t.kernel(n, n, t.now+3)
	last := len(calls) - 1
	for _, name := range calls[:last] {
		t.call(name, t.now+1)
	}
	t.call(calls[last], end+2)
}
