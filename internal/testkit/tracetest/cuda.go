package tracetest

import "testing"

// MockCUDA builds a program that loads kernspan's library as CUDA's driver would,
// and feeds it from a mock CUPTI. It returns the program and what to add to its
// environment; with that in its own, kernspan finds a driver too. Any flags go to
// the C compiler.
//
// With that environment a Python program can "import mockcuda", whose functions launch kernels
// on a simulated stream. MOCK_CUDA_FOLDER has that module, for a test that sets PYTHONPATH itself.
//
// The program does what its arguments say, from left to right:
//
//	steps=N      N ranges, each around a getter and launches of "scale(float*, int)"
//	range=TEXT   the text of later steps' ranges, at first "step"
//	launches=N   launches in each later step, at first 1
//	requests=N   each later step is a request, with others inside it to a depth of N; they are
//	             numbered from 1, and a request's number is its trace id and its kernels' grid x
//	batch=N      a launch in a range that names N more requests; or batch=N,wide or batch=N,domain
//	pause=MS     the sleep after each later step
//	captured     each later step waits until capture is on, as one launched during the switch lacks its calls
//	threads=N    how many threads each run all of the later steps
//	elsewhere    the next argument runs in a thread of its own
//	kernel=US    how long later kernels run, one after the other
//	name=TEXT    the name of later steps' kernels
//	stream=N     later kernels run on this stream, which is idle; with follow=N it waits for the last one
//	graph        a graph of three kernels, of which the second has that name and duration
//	everything   a record of every sort, with 4 kernels, 2 copies and a memset
//	distinct=N   up to 20000 kernels, each with a name of its own
//	push=TEXT    begin a range, without starting CUDA; pop ends it
//	levels=CALLS push (p) and pop (o), in capitals in a second domain, and print each result
//	init         start CUDA
//	await=on     wait until capture is on; or await=off
//	await=attached  wait until attaching CUPTI has begun
//	await=detached  synchronise until CUPTI has been detached
//	attached=1   exit with 72 unless CUPTI is attached; or attached=0
//	sync         wait for the thread's kernels
//	graph=begin  begin a stream capture; or graph=end
//	nodes=N      launches that go into that capture
//	stream=TEXT  name the stream
//	takeover     have another profiler take CUPTI over
//	fork         a child does the rest, and then the parent does
//	load=PATH    load a shared library
//	sleep=MS
//	say=TEXT     print a line
//	read         wait for a line, or the end of the input
//	kill         raise SIGKILL; or kill=SIGNAL, by number
//	exit=CODE
func MockCUDA(tb testing.TB, flags ...string) (program string, env []string) {
	tb.Helper()
	b := newMockBuild(tb, "cuda", flags)
	driver := b.library("libcuda.so.1", "driver.c", "-Wl,-soname,libcuda.so.1")
	b.library("libcupti.so.13", "cupti.c", driver)
	b.library("libnvidia-ml.so.1", "nvml.c")
	runtime := b.library("libmockruntime.so", "runtime.c", "python.c", "-Wl,-Bsymbolic-functions", driver)
	b.copy("mockcuda.py")
	return b.program("mockcuda", runtime, driver), append(b.env(), "MOCK_CUDA_FOLDER="+b.folder)
}
