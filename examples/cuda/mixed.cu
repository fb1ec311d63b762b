// A CUDA program whose trace is known by construction:
//
//   nvcc -arch=native -o mixed mixed.cu
//   kernspan record -o mixed.pftrace -- ./mixed
//
//                                       kernels  copies  memsets  ranges  marks
//   2 threads x 50 "step" ranges            300     200      100     100
//   "replay": a 4-kernel graph, 10 times     40                        1
//   "managed": 16 MiB, CPU to GPU and back    1                        1
//   "done"                                                                    1
//   total                                   341     200      100     102      1
//
// By name the kernels are scale 100, shift 100, accumulate 100, tick 40 and
// increment 1. Threads worker-0 and worker-1 each own two streams, upload-N and
// compute-N, and every step joins them with one event wait. How many page
// migrations move the managed memory is up to the driver.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

constexpr int kWorkers = 2, kSteps = 50;
constexpr int kGraphKernels = 4, kReplays = 10;
constexpr int kBlock = 256;              // threads in a block
constexpr int kItems = 1 << 16;          // ints in a worker's buffer
constexpr int kManagedItems = 4 << 20;   // 16 MiB of ints

#define CHECK(call) check((call), #call, __LINE__)

static void check(cudaError_t err, const char *call, int line) {
  if (err == cudaSuccess) return;
  fprintf(stderr, "mixed.cu:%d: %s: %s\n", line, call, cudaGetErrorString(err));
  exit(1);
}

static void expect(bool ok, const char *what) {
  if (ok) return;
  fprintf(stderr, "mixed: wrong result from %s\n", what);
  exit(1);
}

// An NVTX range that lasts as long as its scope.
struct Range {
  explicit Range(const char *name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

__device__ int item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale(int *x, int by) { x[item()] *= by; }
__global__ void shift(int *x, int by) { x[item()] += by; }
__global__ void accumulate(int *sum, const int *x) { sum[item()] += x[item()]; }
__global__ void tick(int *count) { ++*count; }
__global__ void increment(int *x) { x[item()]++; }

static cudaStream_t namedStream(const std::string &name) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  nvtxNameCudaStreamA(stream, name.c_str());
  return stream;
}

// Each step uploads and scales on one stream, then shifts, sums and downloads on the other.
static void work(int worker) {
  const std::string id = std::to_string(worker), name = "worker-" + id;
  pthread_setname_np(pthread_self(), name.c_str());
  nvtxNameOsThreadA(syscall(SYS_gettid), name.c_str());
  cudaStream_t upload = namedStream("upload-" + id), compute = namedStream("compute-" + id);
  cudaEvent_t uploaded;
  CHECK(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));

  constexpr size_t bytes = kItems * sizeof(int);
  int *host, *x, *sum;
  CHECK(cudaMallocHost(&host, bytes));
  CHECK(cudaMalloc(&x, bytes));
  CHECK(cudaMalloc(&sum, bytes));

  for (int step = 0; step < kSteps; step++) {
    Range range("step");
    std::fill_n(host, kItems, step);
    CHECK(cudaMemcpyAsync(x, host, bytes, cudaMemcpyHostToDevice, upload));
    scale<<<kItems / kBlock, kBlock, 0, upload>>>(x, 2);
    CHECK(cudaGetLastError());
    CHECK(cudaEventRecord(uploaded, upload));

    CHECK(cudaMemsetAsync(sum, 0, bytes, compute));
    CHECK(cudaStreamWaitEvent(compute, uploaded, 0));
    shift<<<kItems / kBlock, kBlock, 0, compute>>>(x, 1);
    CHECK(cudaGetLastError());
    accumulate<<<kItems / kBlock, kBlock, 0, compute>>>(sum, x);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpyAsync(host, sum, bytes, cudaMemcpyDeviceToHost, compute));
    CHECK(cudaStreamSynchronize(compute));
    expect(host[kItems - 1] == 2 * step + 1, "a step");
  }

  CHECK(cudaFree(sum));
  CHECK(cudaFree(x));
  CHECK(cudaFreeHost(host));
  CHECK(cudaEventDestroy(uploaded));
  CHECK(cudaStreamDestroy(compute));
  CHECK(cudaStreamDestroy(upload));
}

// Captured launches do not run: each kernel belongs to the cudaGraphLaunch that replays it.
static void replayGraph() {
  cudaStream_t stream = namedStream("graph");
  int *count;  // pinned, so that reading it takes no copy
  CHECK(cudaMallocHost(&count, sizeof(int)));
  *count = 0;

  cudaGraph_t graph;
  cudaGraphExec_t exec;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kGraphKernels; i++) {
    tick<<<1, 1, 0, stream>>>(count);
    CHECK(cudaGetLastError());
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
  {
    Range range("replay");
    for (int i = 0; i < kReplays; i++) CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  expect(*count == kGraphKernels * kReplays, "the graph");

  CHECK(cudaGraphExecDestroy(exec));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaFreeHost(count));
  CHECK(cudaStreamDestroy(stream));
}

// Pages follow whoever touches them: the CPU, the GPU, then the CPU again.
static void migratePages() {
  Range range("managed");
  int *x;
  CHECK(cudaMallocManaged(&x, kManagedItems * sizeof(int)));
  std::fill_n(x, kManagedItems, 1);
  increment<<<kManagedItems / kBlock, kBlock>>>(x);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  expect(std::count(x, x + kManagedItems, 2) == kManagedItems, "managed memory");
  CHECK(cudaFree(x));
}

int main() {
  CHECK(cudaSetDevice(0));
  std::vector<std::thread> workers;
  for (int i = 0; i < kWorkers; i++) workers.emplace_back(work, i);
  for (std::thread &worker : workers) worker.join();
  replayGraph();
  migratePages();
  nvtxMarkA("done");

  constexpr int steps = kWorkers * kSteps;
  printf("kernels=%d copies=%d memsets=%d ranges=%d marks=1\n",
         3 * steps + kGraphKernels * kReplays + 1, 2 * steps, steps, steps + 2);
}
