// A launch storm: empty kernels, as fast as one thread can issue them.
//
//   storm LAUNCHES                  launches that many
//   storm --turns ORDERS REPLIES    works in turns, as turns.py describes
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// Long enough for the wait at its end not to count, short enough to end a turn on time.
constexpr long kBurst = 5000;

__global__ void empty() {}

static cudaStream_t stream;

static void check(cudaError_t err) {
  if (err == cudaSuccess) return;
  fprintf(stderr, "storm: %s\n", cudaGetErrorString(err));
  exit(1);
}

static double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static void launch(long n) {
  for (long i = 0; i < n; i++) empty<<<1, 32, 0, stream>>>();
  check(cudaGetLastError());
  check(cudaStreamSynchronize(stream));
}

// Launches for that long, and returns the mean seconds of a launch.
static double launchFor(double seconds) {
  const double start = now();
  long n = 0;
  do {
    launch(kBurst);
    n += kBurst;
  } while (now() - start < seconds);
  return (now() - start) / n;
}

static int takeTurns(const char *ordersPath, const char *repliesPath) {
  FILE *orders = fopen(ordersPath, "r"), *replies = fopen(repliesPath, "w");
  if (!orders || !replies) {
    perror("storm");
    return 1;
  }
  for (double lead, timed; fscanf(orders, "%lf %lf", &lead, &timed) == 2;) {
    launchFor(lead);
    fprintf(replies, "%.6e\n", launchFor(timed));
    fflush(replies);
  }
  return 0;
}

int main(int argc, char **argv) {
  const bool turns = argc == 4 && strcmp(argv[1], "--turns") == 0;
  const long n = argc == 2 ? atol(argv[1]) : 0;
  if (!turns && n <= 0) {
    fprintf(stderr, "usage: storm LAUNCHES | storm --turns ORDERS REPLIES\n");
    return 2;
  }
  check(cudaStreamCreate(&stream));
  if (turns) return takeTurns(argv[2], argv[3]);
  const double start = now();
  launch(n);
  printf("%.2f us a launch\n", (now() - start) / n * 1e6);
}
