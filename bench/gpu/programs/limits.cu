// A kernel for each verdict of `kernspan lucky`, under names that tools spell
// differently, among many short kernels that it should leave alone.

#include <cstdio>

constexpr int kItems = 64 << 20, kBlock = 256, kSteps = 20, kShortKernels = 50;

namespace demo {
namespace {

enum class Sign { kPlus, kMinus };

// Its instances differ only in their template arguments.
template <int kRounds, bool kSquare, Sign kSign>
__global__ void churn(float4 *out, const float4 *in) {
  size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  float4 v = in[i];
  float by = kSign == Sign::kPlus ? 1.f : -1.f;
#pragma unroll 64
  for (int n = 0; n < kRounds; n++) {
    v.x = v.x * (kSquare ? v.x : .5f) + by;
    v.y = v.y * (kSquare ? v.y : .5f) + by;
    v.z = v.z * (kSquare ? v.z : .5f) + by;
    v.w = v.w * (kSquare ? v.w : .5f) + by;
  }
  out[i] = v;
}

}  // namespace

__device__ void wait(unsigned rounds) {
  for (unsigned n = 0; n < rounds; n++) __nanosleep(1000);
}

extern "C" __global__ void lonely(unsigned rounds) { wait(rounds); }
__global__ void thin(unsigned rounds) { wait(rounds); }
extern "C" __global__ void stalled(unsigned rounds) { wait(rounds); }

}  // namespace demo

extern "C" __global__ void brief(float4 *x) { x->x++; }

int main() {
  using demo::Sign;
  constexpr int kBlocks = kItems / 4 / kBlock, kMuchShared = 48 << 10;
  float4 *in, *out;
  cudaMalloc(&in, kItems * sizeof(float));
  cudaMalloc(&out, kItems * sizeof(float));
  cudaMemset(in, 0, kItems * sizeof(float));
  for (int step = 0; step < kSteps; step++) {
    demo::churn<1, false, Sign::kPlus><<<kBlocks, kBlock>>>(out, in);
    demo::churn<512, true, Sign::kMinus><<<kBlocks, kBlock>>>(out, in);
    demo::churn<2, false, Sign::kPlus><<<1, kBlock>>>(out, in);
    for (int n = 0; n < kShortKernels; n++) brief<<<1, 1>>>(out);
    demo::lonely<<<2, kBlock>>>(300);
    demo::thin<<<4096, 32, kMuchShared>>>(30);
    demo::stalled<<<4096, kBlock>>>(100);
  }
  cudaError_t status = cudaDeviceSynchronize();
  puts(cudaGetErrorString(status));
  return status != cudaSuccess;
}
