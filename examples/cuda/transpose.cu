// One ordinary optimisation, to try a causal prediction on:
//
//   nvcc -O2 -arch=native -o transpose transpose.cu
//   kernspan record -o before.pftrace -- ./transpose naive
//   kernspan record -o after.pftrace -- ./transpose tiled
//
// Each step transposes and smooths a matrix while the next input is uploaded on a
// second stream, and then reads a sample back. "tiled" goes through shared memory,
// so that its writes are coalesced too.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int n = 8192, tile = 32, rows = 8, steps = 40;
constexpr size_t matrix_bytes = sizeof(float) * n * n, upload_bytes = 24 << 20;

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

__global__ void transpose_naive(float *out, const float *in) {
  int x = blockIdx.x * tile + threadIdx.x, y = blockIdx.y * tile + threadIdx.y;
  for (int j = 0; j < tile; j += rows) out[x * n + y + j] = in[(y + j) * n + x];
}

__global__ void transpose_tiled(float *out, const float *in) {
  __shared__ float part[tile][tile + 1];
  int x = blockIdx.x * tile + threadIdx.x, y = blockIdx.y * tile + threadIdx.y;
  for (int j = 0; j < tile; j += rows) part[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
  __syncthreads();
  x = blockIdx.y * tile + threadIdx.x, y = blockIdx.x * tile + threadIdx.y;
  for (int j = 0; j < tile; j += rows) out[(y + j) * n + x] = part[threadIdx.x][threadIdx.y + j];
}

__global__ void smooth(float *out, const float *in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = (in[max(i - 1, 0)] + in[i] + in[min(i + 1, n * n - 1)]) / 3;
}

int main(int argc, char **argv) {
  bool tiled = argc > 1 && !strcmp(argv[1], "tiled");
  float *a, *b, *next, *host;
  check(cudaMalloc(&a, matrix_bytes));
  check(cudaMalloc(&b, matrix_bytes));
  check(cudaMalloc(&next, upload_bytes));
  check(cudaMallocHost(&host, upload_bytes));
  check(cudaMemset(a, 0, matrix_bytes));
  memset(host, 0, upload_bytes);
  cudaStream_t compute, upload;
  cudaEvent_t uploaded;
  check(cudaStreamCreate(&compute));
  check(cudaStreamCreate(&upload));
  check(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));

  for (int i = 0; i < steps; i++) {
    nvtxRangePushA("step");
    check(cudaMemcpyAsync(next, host, upload_bytes, cudaMemcpyHostToDevice, upload));
    check(cudaEventRecord(uploaded, upload));
    (tiled ? transpose_tiled : transpose_naive)<<<dim3(n / tile, n / tile), dim3(tile, rows), 0, compute>>>(b, a);
    smooth<<<n * n / 256, 256, 0, compute>>>(a, b);
    check(cudaGetLastError());
    check(cudaStreamWaitEvent(compute, uploaded));
    check(cudaMemcpyAsync(a, next, upload_bytes, cudaMemcpyDeviceToDevice, compute));
    check(cudaMemcpyAsync(host, a, 4096, cudaMemcpyDeviceToHost, compute));
    check(cudaStreamSynchronize(compute));
    nvtxRangePop();
  }
}
